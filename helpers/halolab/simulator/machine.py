"""Run one batch of blocks: schedule diverged threads, and hold them where they must wait."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.simulator import externals, loops, warps
from halolab.simulator.activation import Activation, either
from halolab.simulator.basic_blocks import BasicBlock
from halolab.simulator.decoder import BlockEnd, CallSite, Decoded, Tracking, decode, tracking_for
from halolab.simulator.frame import Context, Frame, Pieces
from halolab.simulator.opcodes import Role
from halolab.simulator.ptx import Function, Instruction, Location, Program, function_address
from halolab.simulator.values import EVERYONE, Array, spread

MAX_CALL_DEPTH = 100
_REPORT_EVERY = 2_000  # steps between calls to `on_progress`


class _Held(NamedTuple):
    state: Activation
    decoded: Decoded
    ending: BlockEnd
    mask: Array

    @property
    def place(self) -> BasicBlock:
        """Where the kernel itself stands."""
        return self.state.frame.place if self.state.caller else self.decoded.block


class Machine:
    def __init__(
        self,
        program: Program,
        context: Context,
        on_progress: Callable[["Machine", Array], None] = lambda machine, mask: None,
    ) -> None:
        self.program = program
        self.context = context
        self.on_progress = on_progress
        self.steps = 0
        self.thread_instructions = 0
        self.most_iterations = 0  # of any loop, in one go
        self._next_report = _REPORT_EVERY
        self._ended: Array = ~EVERYONE

    def run(self, kernel: Function) -> None:
        """Give the batch its shared and local memory, and run it to its end."""
        context = self.context
        context.memory.start_batch(*context.batch.shape)
        with np.errstate(all="ignore"):
            for observer in context.observers:
                observer.on_batch(context.batch)
            self._schedule(self._activate(kernel, EVERYONE, None, 0))
            for observer in context.observers:
                observer.on_batch_end()

    def _schedule(self, root: Activation) -> None:
        while True:
            self._resume(root)
            if any(state.waiting for state in root.within()):  # a polling loop stepped aside
                self._release_other_blocks(root)
                continue
            held = list(self._held(root))
            if not held:
                return
            if meetings := [each for each in held if each.ending.meeting]:
                self._release_warps(meetings)
            else:
                self._release_barriers(held)

    def _activate(
        self, function: Function, mask: Array, caller: Location | None, depth: int
    ) -> Activation:
        follower = self.context.follower
        tracking = Tracking.AFFINE if self.context.is_affine else tracking_for(follower)
        code = decode(self.program, function, tracking)
        frame = Frame(self.context, list(code.operands.blank), caller, depth)
        if follower and function.is_users:
            for name, (location, source) in code.read_before_written.items():
                tag = follower.undefined(location, code.operands.size(name), source)
                code.operands.tag_writer(name)(frame, tag)
        return Activation(code, frame, {0: mask})

    def _resume(self, state: Activation) -> None:
        """Run until no thread in this call, or in the calls that it has made, can go on."""
        for call in list(state.calls):
            self._resume(call)
            self._take_back(state, call)
        while state.waiting:
            rank = min(state.waiting)
            if state.step_aside is not None:
                later = [r for r in state.waiting if r > state.step_aside]
                rank, state.step_aside = min(later, default=rank), None
                if not later and (state.caller or state.calls or state.held):
                    return
            self._run_block(state, state.code.blocks[rank], state.waiting.pop(rank))

    def _run_block(self, state: Activation, decoded: Decoded, mask: Array) -> None:
        frame, block = state.frame, decoded.block
        if state.caller is None:
            frame.place = block
        frame.mask = mask
        state.protect_others()
        for observer in self.context.observers:
            observer.on_block(block, mask, frame.caller)
        registers, tags, protected = frame.registers, frame.tags, frame.protected
        blank = state.code.operands.blank
        for step, dead in decoded.steps:
            step(frame)
            for register in dead:
                if register not in protected:
                    registers[register] = blank[register]
                    if tags:
                        tags.pop(register, None)
        self.steps += len(block.instructions)
        self.thread_instructions += len(block.instructions) * self.context.batch.count(mask)
        if block.loop:
            loops.watch(state, block, block.loop, mask, self.steps)
            self.most_iterations = max(self.most_iterations, state.iterations[block.rank])
        if self.steps >= self._next_report:
            self._next_report = self.steps + _REPORT_EVERY
            self.on_progress(self, mask)
        if decoded.ending:
            self._leave(state, decoded, decoded.ending, mask)
        elif block.successors:
            state.send_on(decoded, mask)
        else:
            self._return(state, mask)

    def _leave(self, state: Activation, decoded: Decoded, ending: BlockEnd, mask: Array) -> None:
        """Send the threads that finished a basic block on to their next ones."""
        successors = decoded.block.successors
        if ending.condition:
            condition = ending.condition(state.frame)
            taken = mask & condition if condition.size > 1 else condition
            if not np.count_nonzero(taken):
                state.send_on(decoded, mask)
                return
            if condition.size > 1 and (skipping := mask & ~condition).any():
                self._split(state, ending, [taken, skipping])
                state.send_on(decoded, skipping)
                mask = taken
        if ending.role is Role.JUMP:
            state.send(successors[0].rank, mask)
        elif ending.role is Role.SWITCH:
            choice = state.code.operands.reader(ending.instruction.operands[0], "u32")(state.frame)
            ways: dict[int, Array] = {}
            for index, target in enumerate(successors):
                if (chosen := mask & (choice == index)).any():
                    ways[target.rank] = either(ways.get(target.rank), chosen)
                    state.send(target.rank, chosen)
            self._split(state, ending, list(ways.values()))
        elif ending.call:
            self._call(state, decoded, ending.call, state.frame.locate(ending.instruction), mask)
        elif ending.role is Role.RETURN:
            self._return(state, mask)
        elif ending.role is Role.EXIT:
            self._ended = self._ended | mask
        elif ending.meeting and self._all_here(warps.Arrival(ending.meeting, state.frame, mask)):
            warps.meet([warps.Arrival(ending.meeting, state.frame, mask)], self._ended)
            state.send_on(decoded, mask)
        else:
            state.hold(decoded.block.rank, mask)

    def _split(self, state: Activation, ending: BlockEnd, ways: list[Array]) -> None:
        for observer in self.context.observers:
            observer.on_split(state.frame.locate(ending.instruction), ways)

    def _return(self, state: Activation, mask: Array) -> None:
        if state.caller:
            state.returned = either(state.returned, mask)
        else:
            self._ended = self._ended | mask

    def _call(
        self, state: Activation, decoded: Decoded, site: CallSite, location: Location, mask: Array
    ) -> None:
        frame = state.frame
        values = [frame.arguments.pop(name, Pieces()) for name in site.arguments]
        if site.callee in externals.FUNCTIONS:
            frame.mask = mask
            result = externals.FUNCTIONS[site.callee](frame, values, location)
            self._deliver(frame, dict.fromkeys(site.results, result), mask)
            state.send_on(decoded, mask)
            return
        for callee, threads in self._callees(state, site, location, mask):
            self._enter(state, decoded, callee, values, location, threads)

    def _callees(
        self, state: Activation, site: CallSite, location: Location, mask: Array
    ) -> Iterator[tuple[Function, Array]]:
        """Each function that a call goes to, with the threads that go there."""
        if site.callee in self.program.functions:
            yield self.program.functions[site.callee], mask
            return
        shape = self.context.batch.shape
        pointers = state.code.operands.reader(site.callee, "u64")(state.frame)
        functions = {function_address(name): f for name, f in self.program.functions.items()}
        for address in np.unique(spread(pointers, shape)[spread(mask, shape)]).tolist():
            if address not in functions:
                raise HalolabError(
                    f"{location}: this call goes through a pointer ({address:#x}) that points to "
                    "no __device__ function. Set it in device code before it is used."
                )
            yield functions[address], mask & (pointers == address)

    def _enter(
        self,
        state: Activation,
        decoded: Decoded,
        callee: Function,
        values: list[Pieces],
        location: Location,
        mask: Array,
    ) -> None:
        callers = [each.code.function for each in state.enclosing()]
        if len(callers) > MAX_CALL_DEPTH:
            raise HalolabError(
                f"{location}: calls are nested more than {MAX_CALL_DEPTH} deep, which is the "
                "simulator's limit. Check the recursion's base case, or use a loop."
            )
        call = self._activate(callee, mask, location, callers.count(callee))
        call.caller, call.site, call.frame.place = state, decoded, state.frame.place
        call.frame.arguments = {p.name: v for p, v in zip(callee.parameters, values, strict=True)}
        state.calls.append(call)
        self._resume(call)
        self._take_back(state, call)

    def _take_back(self, state: Activation, call: Activation) -> None:
        """Let the threads that have returned from a call go on in its caller."""
        assert call.site and call.site.ending and call.site.ending.call
        if call.returned is not None:
            declared = (call.frame.arguments.get(r.name) for r in call.code.function.results)
            results = zip(call.site.ending.call.results, declared, strict=True)
            self._deliver(state.frame, {name: p for name, p in results if p}, call.returned)
            state.send_on(call.site, call.returned)
            call.returned = None
        if not (call.waiting or call.held or call.calls):
            state.calls.remove(call)

    @staticmethod
    def _deliver(frame: Frame, results: dict[str, Pieces], mask: Array) -> None:
        for name, result in results.items():
            target = frame.arguments.setdefault(name, Pieces())  # others may not have read theirs
            for offset, value in result.values.items():
                target.write(offset, value, mask)
                target.write_tag(offset, result.tags.get(offset), mask)

    @staticmethod
    def _held(root: Activation) -> Iterator[_Held]:
        for state in root.within():
            for rank, mask in state.held.items():
                decoded = state.code.blocks[rank]
                assert decoded.ending
                yield _Held(state, decoded, decoded.ending, mask)

    def _all_here(self, arrival: warps.Arrival) -> bool:
        meeting, frame, mask = arrival
        if mask is EVERYONE and meeting.members(frame).size == 1:
            return True
        return not (mask & ~warps.ready([arrival], self._ended)).any()

    def _release_warps(self, held: list[_Held]) -> None:
        """No thread can run, so everyone who will come to a meeting is there."""
        sorts: dict[str, list[tuple[_Held, warps.Arrival]]] = defaultdict(list)
        for each in sorted(held, key=lambda each: each.place.rank):
            assert each.ending.meeting
            arrival = warps.Arrival(each.ending.meeting, each.state.frame, each.mask)
            sorts[arrival.meeting.sort].append((each, arrival))
        groups = list(sorts.values())
        ready = ((g, warps.ready([arrival for _, arrival in g], self._ended)) for g in groups)
        # If masks name lanes that wait elsewhere, the earliest threads go on without them.
        group, going = next((pair for pair in ready if pair[1].any()), (groups[0][:1], EVERYONE))
        arrivals = []
        for (state, decoded, _, mask), arrival in group:
            if (mask & going).any():
                del state.held[decoded.block.rank]
                if (staying := mask & ~going).any():
                    state.hold(decoded.block.rank, staying)
                state.protect_all()
                state.send_on(decoded, mask & going)
                arrivals.append(arrival._replace(mask=mask & going))
        warps.meet(arrivals, self._ended)

    def _release_other_blocks(self, root: Activation) -> None:
        """A block may be polling for another, whose threads have all come to a barrier."""
        held, shape = list(self._held(root)), self.context.batch.shape
        if not held:
            return
        running = [mask for state in root.within() for mask in state.waiting.values()]
        running += [each.mask for each in held if each.ending.meeting]
        idle = np.ones((shape[0], 1), bool)
        for mask in running:
            idle &= ~mask.any(axis=1, keepdims=True)
        going = [each for each in held if (each.mask & idle).any()]
        if not going:
            return
        for each in going:
            each.state.protect_all()
        self._release_barriers([each._replace(mask=each.mask & idle) for each in going])
        for state, decoded, _, mask in going:
            if (staying := mask & ~idle).any():
                state.hold(decoded.block.rank, staying)

    def _release_barriers(self, held: list[_Held]) -> None:
        """Every thread has reached a barrier or ended, so all may go on."""
        arrivals = []
        for each in held:
            state, decoded, ending, mask = each
            frame, operands, barrier = state.frame, state.code.operands, ending.instruction
            if "red" in barrier.modifiers:
                frame.mask = mask
                state.protect_all()
                votes = operands.reader(barrier.operands[-1], "pred")(frame)
                operands.writer(barrier.operands[0])(frame, self._tally(barrier, votes, mask))
            arrivals.append((each.place, frame.locate(barrier), mask))
            del state.held[decoded.block.rank]
            state.send_on(decoded, mask)
        for observer in self.context.observers:
            observer.on_barrier(arrivals)

    def _tally(self, barrier: Instruction, votes: Array, mask: Array) -> Array:
        shape = self.context.batch.shape
        yes: Array = spread(votes & mask, shape).sum(axis=1, keepdims=True, dtype=np.uint32)
        if "and" in barrier.modifiers:
            return np.asarray(yes == spread(mask, shape).sum(axis=1, keepdims=True))
        return yes if "popc" in barrier.modifiers else yes > 0

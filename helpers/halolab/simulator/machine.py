"""Run one batch of blocks: schedule diverged threads, hold them at barriers, stop endless loops."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from halolab.errors import HalolabError
from halolab.simulator import library
from halolab.simulator.decoder import Code, Decoded, decode
from halolab.simulator.events import Fault
from halolab.simulator.flow import Block, Loop, is_barrier
from halolab.simulator.frame import Context, Frame, KernelFaultError, Pieces
from halolab.simulator.ptx import Function, Instruction, Location, Program
from halolab.simulator.values import EVERYONE, Array, spread

MAX_STEPS = 1_000_000  # instructions that one block may execute, loops included
MAX_CALL_DEPTH = 100
_REPORT_EVERY = 2_000  # steps between calls to `on_progress`
_WATCH_EVERY = 16  # loop trips between looks at whether the loop is getting anywhere


@dataclass
class _Activation:
    """Where the threads inside one call stand. Keys are ranks of basic blocks."""

    code: Code
    frame: Frame
    waiting: dict[int, Array]
    at_barrier: dict[int, Array] = field(default_factory=dict)
    trips: dict[int, int] = field(default_factory=dict)
    snapshots: dict[int, list[Array]] = field(default_factory=dict)
    step_aside: int | None = None  # the latch of a polling loop, which lets others go first


def _join(queue: dict[int, Array], rank: int, mask: Array) -> None:
    if rank in queue:
        mask = queue[rank] | mask
        if mask.all():
            mask = EVERYONE
    queue[rank] = mask


class Machine:
    def __init__(
        self, program: Program, context: Context, on_progress: Callable[["Machine", Array], None]
    ) -> None:
        self.program = program
        self.context = context
        self.on_progress = on_progress
        self.steps = 0
        self.thread_instructions = 0
        self._next_report = _REPORT_EVERY
        self._exited: Array | None = None
        self._stack: list[_Activation] = []
        self._kernel_block: Block | None = None

    def run(self, kernel: Function) -> None:
        self._execute(kernel, EVERYONE, {}, None)

    def _execute(
        self, function: Function, mask: Array, arguments: dict[str, Pieces], caller: Location | None
    ) -> Frame:
        code = decode(self.program, function)
        frame = Frame(self.context, list(code.operands.blank), caller)
        frame.arguments = arguments
        state = _Activation(code, frame, {0: mask})
        self._stack.append(state)
        while state.waiting or state.at_barrier:
            if not state.waiting:
                self._release(state)
            rank = min(state.waiting)
            if state.step_aside is not None:
                later = [r for r in state.waiting if r > state.step_aside]
                rank, state.step_aside = min(later, default=rank), None
            self._run_block(state, code.blocks[rank], state.waiting.pop(rank))
        self._stack.pop()
        return frame

    def _run_block(self, state: _Activation, decoded: Decoded, mask: Array) -> None:
        frame, blocks, block = state.frame, state.code.blocks, decoded.block
        if frame.caller is None:
            self._kernel_block = block
        frame.mask = mask
        frame.protected = protected = frozenset().union(
            *[blocks[rank].live_in for rank in state.waiting],
            *[self._needed_at_barrier(state.code, rank) for rank in state.at_barrier],
        )
        for observer in self.context.observers:
            observer.on_block(block, mask, frame.caller)
        registers, blank = frame.registers, state.code.operands.blank
        for step, dead in decoded.steps:
            step(frame)
            for register in dead:
                if register not in protected:
                    registers[register] = blank[register]
        self.steps += len(block.instructions)
        self.thread_instructions += len(block.instructions) * self.context.batch.count(mask)
        if block.loop:
            self._watch_loop(state, block, block.loop, mask)
        if self.steps >= self._next_report:
            self._next_report = self.steps + _REPORT_EVERY
            self.on_progress(self, mask)
        self._leave(state, decoded, mask)

    @staticmethod
    def _needed_at_barrier(code: Code, rank: int) -> frozenset[int]:
        decoded = code.blocks[rank]
        needed = code.blocks[decoded.block.successors[0].rank].live_in
        if decoded.ending and "red" in decoded.ending.modifiers:
            vote = code.operands.numbers.get(decoded.ending.operands[-1].lstrip("!"))
            return needed if vote is None else needed | {vote}
        return needed

    def _leave(self, state: _Activation, decoded: Decoded, mask: Array) -> None:
        """Send the threads that finished a basic block on to their next ones."""
        ending, successors = decoded.ending, decoded.block.successors
        if ending is None:
            if successors:
                _join(state.waiting, successors[0].rank, mask)
            return
        if decoded.condition:
            condition = decoded.condition(state.frame)
            taken = mask & condition
            if not taken.any():
                _join(state.waiting, successors[-1].rank, mask)
                return
            if condition.size > 1 and (skipping := mask & ~condition).any():
                _join(state.waiting, successors[-1].rank, skipping)
                mask = taken
        if ending.opcode == "bra":
            _join(state.waiting, successors[0].rank, mask)
        elif ending.opcode == "brx":
            choice = state.code.operands.reader(ending.operands[0], "u32")(state.frame)
            for index, target in enumerate(successors):
                if (chosen := mask & (choice == index)).any():
                    _join(state.waiting, target.rank, chosen)
        elif decoded.call:
            if (returned := self._call(state.frame, decoded, ending, mask)).any():
                _join(state.waiting, successors[0].rank, returned)
        elif is_barrier(ending):
            _join(state.at_barrier, decoded.block.rank, mask)
        elif ending.opcode == "exit":
            self._exited = mask if self._exited is None else self._exited | mask

    def _call(self, frame: Frame, decoded: Decoded, ending: Instruction, mask: Array) -> Array:
        """Run a device function and return the threads that come back from it."""
        call, location = decoded.call, frame.locate(ending)
        assert call is not None
        values = [frame.arguments.pop(name, Pieces()) for name in call.arguments]
        frame.mask = mask
        if call.callee in library.FUNCTIONS:
            result = library.FUNCTIONS[call.callee](frame, values, location)
            frame.arguments |= dict.fromkeys(call.results, result)
            return mask
        if len(self._stack) > MAX_CALL_DEPTH:
            raise HalolabError(
                f"{location}: calls are nested more than {MAX_CALL_DEPTH} deep, which is the "
                "simulator's limit. Check the recursion's base case, or use a loop."
            )
        callee = self.program.functions[call.callee]
        arguments = {p.name: value for p, value in zip(callee.parameters, values, strict=True)}
        # A recursive call gets local arrays of its own.
        recursive = any(state.code.function is callee for state in self._stack)
        stack = [v.name for v in callee.variables.values() if recursive and v.space == "local"]
        saved = {name: self.context.memory.symbols[name].data.copy() for name in stack}
        finished = self._execute(callee, mask, arguments, location)
        for name, data in saved.items():
            self.context.memory.symbols[name].data = data
        for name, declared in zip(call.results, callee.results, strict=True):
            returned = finished.arguments.get(declared.name, Pieces())
            for offset, earlier in frame.arguments.get(name, Pieces()).items():
                if mask is not EVERYONE and offset in returned:  # others have not read theirs yet
                    new = returned[offset]
                    returned[offset] = np.where(mask, new, earlier.view(new.dtype))
            frame.arguments[name] = returned
        return mask if self._exited is None else mask & ~self._exited

    def _release(self, state: _Activation) -> None:
        """Every thread has reached a barrier or ended, so all may go on."""
        arrivals = []
        frame, operands = state.frame, state.code.operands
        for rank, mask in state.at_barrier.items():
            decoded = state.code.blocks[rank]
            barrier = decoded.ending
            assert barrier is not None and self._kernel_block is not None
            if "red" in barrier.modifiers:
                frame.mask, frame.protected = mask, frozenset(operands.numbers.values())
                votes = operands.reader(barrier.operands[-1], "pred")(frame)
                operands.writer(barrier.operands[0])(frame, self._tally(barrier, votes, mask))
            place = decoded.block if frame.caller is None else self._kernel_block
            arrivals.append((place, frame.locate(barrier), mask))
            _join(state.waiting, decoded.block.successors[0].rank, mask)
        state.at_barrier.clear()
        for observer in self.context.observers:
            observer.on_barrier(arrivals)

    def _tally(self, barrier: Instruction, votes: Array, mask: Array) -> Array:
        shape = self.context.batch.shape
        yes: Array = spread(votes & mask, shape).sum(axis=1, keepdims=True, dtype=np.uint32)
        if "and" in barrier.modifiers:
            return np.asarray(yes == spread(mask, shape).sum(axis=1, keepdims=True))
        return yes if "popc" in barrier.modifiers else yes > 0

    def _watch_loop(self, state: _Activation, latch: Block, loop: Loop, mask: Array) -> None:
        trips = state.trips[latch.rank] = state.trips.get(latch.rank, 0) + 1
        for inner in range(latch.successors[0].rank, latch.rank) if len(state.trips) > 1 else ():
            if state.trips.pop(inner, None):  # inner loops start afresh
                state.snapshots.pop(inner, None)
        if loop.polls and trips % _WATCH_EVERY == 0:
            state.step_aside = latch.rank
        # Threads held at a barrier may be in another trip of an outer loop than they seem.
        if loop.control is not None and trips % _WATCH_EVERY < 2 and not state.at_barrier:
            self._compare_trips(state, latch, loop, mask)
        # Blame a loop that has run long without a break, not one that merely lies inside it.
        if self.steps > MAX_STEPS and (trips > _WATCH_EVERY**2 or self.steps > 1.1 * MAX_STEPS):
            self._stop_endless(
                state.frame.locate(loop.instruction),
                mask,
                f"is still in this loop after {MAX_STEPS:,} instructions, the simulator's limit",
                "Check that the counter moves towards its bound and cannot step over it. If the "
                "loop really is that long, use a smaller input.",
            )

    def _compare_trips(self, state: _Activation, latch: Block, loop: Loop, mask: Array) -> None:
        """A thread whose exit test sees the same values on two trips running will never leave."""
        live = latch.live_in
        numbers = state.code.operands.numbers
        now = [mask, *(state.frame.registers[numbers[r]] for r in loop.control or () if r in live)]
        before = state.snapshots.pop(latch.rank, None)
        if state.trips[latch.rank] % _WATCH_EVERY == 0:
            state.snapshots[latch.rank] = now
            return
        if before is None:
            return
        stuck = mask & before[0]
        for old, new in zip(before[1:], now[1:], strict=True):
            stuck = stuck & (old.view(new.dtype) == new)
        if stuck.any():
            self._stop_endless(
                state.frame.locate(loop.instruction),
                stuck,
                "can never leave this loop: nothing that its exit depends on changes",
                "Check the step: it may be zero after an integer division, or change another "
                "variable than the one that is tested.",
            )

    def _stop_endless(self, location: Location, mask: Array, what: str, cause: str) -> None:
        batch = self.context.batch
        block, thread = batch.who(batch.thread_ids[batch.first_of(mask)])
        raise KernelFaultError(
            Fault("endless-loop", location, block, thread, what, cause, instances=batch.count(mask))
        )

"""What chose a value without being a part of it: the arithmetic of indices, and branches."""

import heapq
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from halolab.debugging.dependence import How, Source, bits_of, made, operand
from halolab.debugging.history import Run, Value
from halolab.simulator.basic_blocks import BasicBlock
from halolab.simulator.flow import blocks_of
from halolab.simulator.ptx import Function, Instruction, Location, Program
from halolab.simulator.values import is_literal, spread

_MOST_INGREDIENTS = 1500
_MOST_SLOPES = 4
_NEAR = 40  # instructions
_CARRIERS = ("ld", "st", "cvt", "cvta", "mov")


class Ingredient(NamedTuple):
    """A value that went into an address or a condition."""

    value: Value
    slopes: frozenset[int]  # by how many bytes the address moves for each 1 that it gains
    distance: int  # in lines of the source


def address_of(access: Value, is_load: bool) -> Value | None:
    places = [i for i, name in enumerate(access.entry.sources) if name.startswith("[")]
    return access.given(places[-1 if is_load else 0]) if places else None


def ingredients(start: Value | None) -> list[Ingredient]:
    """Those that a line works out, and does not only hand on. The nearest come first."""
    if start is None:
        return []
    known = {start: Ingredient(start, frozenset([1]), 0)}
    lines = {start: start.location}  # of the latest that worked something out, on the way there
    pending, found = [(-start.time, 0, start)], list[Ingredient]()
    while pending and len(known) < _MOST_INGREDIENTS:
        value, slopes, distance = here = known[heapq.heappop(pending)[2]]
        if _works_out(value):
            found.append(here)
        for source, slope in _sources(value):
            if not isinstance(source, Value) or source.run is not value.run:
                continue
            line = source.location if _works_out(source) else lines[value]
            further = distance + (line != lines[value])
            lines.setdefault(source, line)
            scaled = frozenset(each * slope for each in slopes)
            if old := known.get(source):
                scaled = old.slopes | scaled if len(old.slopes) < _MOST_SLOPES else old.slopes
                further = min(further, old.distance)
            else:
                heapq.heappush(pending, (-source.time, len(known), source))
            known[source] = Ingredient(source, scaled, further)
    return found


def _works_out(value: Value) -> bool:
    entry = value.entry
    if entry.instruction.opcode == "mov":  # from a number, or from such as threadIdx.x
        return is_literal(entry.sources[0]) or bool(special_register(value))
    return entry.instruction.opcode not in _CARRIERS


def _sources(value: Value) -> Iterator[tuple[Source, int]]:
    """Each with the factor by which it counts. That is 1 unless it is multiplied."""
    entry = value.entry
    opcode = entry.instruction.opcode
    if opcode in _CARRIERS and opcode != "cvt" and (sources := made(value)).how is How.COPY:
        yield from ((each, 1) for each in sources.sources)
        if entry.instruction.name == "mov.pred" and is_literal(entry.sources[0]):
            yield from ((each, 1) for each in _short_circuit(value))
        return
    given = [operand(value, i) for i in range(len(entry.sources))]
    slopes = [1] * len(given)
    if opcode in ("mul", "mad"):
        slopes[:2] = (_magnitude(each) for each in given[1::-1])
    elif opcode == "shl":
        slopes[0] = 1 << min(_magnitude(given[1]), 63)
    for source, slope in zip(given, slopes, strict=True):  # blockIdx.x * TILE is along one axis
        yield source, 1 if slope != 1 and _is_a_place(source) else slope


def _is_a_place(source: Source) -> bool:
    """Whether it is a copy of a special register."""
    while isinstance(source, Value) and not special_register(source):
        if (
            source.entry.instruction.opcode not in _CARRIERS
            or len(sources := made(source).sources) != 1
        ):
            return False
        source = sources[0]
    return isinstance(source, Value)


def special_register(value: Value) -> str:
    """Such as "%tid.x", if the value is read from one."""
    entry = value.entry
    is_read = entry.instruction.opcode == "mov" and entry.given[0] is None
    return entry.sources[0] if is_read and entry.sources[0].startswith("%") else ""


def _magnitude(source: Source) -> int:
    bits = bits_of(source) or 0
    return min(bits, (1 << 8 * source.size) - bits)


def _short_circuit(constant: Value) -> list[Source]:
    """`a && b` is a constant if `a` decides it. That is set just before the branch, or after it."""
    entries, now, function = constant.run.tape.entries, constant.time, constant.entry.function
    assert function
    following = function.instructions[function.instructions.index(constant.entry.instruction) :]
    is_before = next((bool(each.guard) for each in following if each.opcode == "bra"), False)
    for time in range(now, now + _NEAR) if is_before else range(now, now - _NEAR, -1):
        if 0 <= time < len(entries) and entries[time].rows is constant.entry.rows:
            branch = constant._replace(time=time)
            if entries[time].instruction.opcode == "bra" and branch.own(branch.entry.mask):
                return [operand(branch, 0)]
    return []


class _Ways(NamedTuple):
    """What runs only on one way from a branch, before the two ways meet again."""

    if_taken: frozenset[Instruction]
    if_not: frozenset[Instruction]
    ends_a_loop: bool


@lru_cache(maxsize=64)
def _ways(program: Program, function: Function) -> dict[Instruction, _Ways]:
    import networkx as nx

    blocks, end = blocks_of(function), BasicBlock([])
    backwards: nx.DiGraph[BasicBlock] = nx.DiGraph()
    backwards.add_node(end)
    backwards.add_edges_from((after, b) for b in blocks for after in b.successors or [end])
    meetings = nx.immediate_dominators(backwards, end)

    def until(meeting: BasicBlock | None, start: BasicBlock) -> set[Instruction]:
        seen, pending = {meeting}, [start]
        code: set[Instruction] = set()
        while pending:
            if (block := pending.pop()) not in seen:
                seen.add(block)
                pending += block.successors
                code.update(block.instructions)
        named = {name for each in code if each.opcode == "call" for name in each.operands}
        callees = (program.reachable(program.functions[n])[0] for n in named & {*program.functions})
        return code.union(*(each.instructions for functions in callees for each in functions))

    ways = {}
    for block in blocks:
        if len(block.successors) == 2 and (branch := block.instructions[-1]).guard:
            taken, other = (until(meetings.get(block), each) for each in block.successors)
            is_loop = branch in taken or branch in other
            ways[branch] = _Ways(frozenset(taken - other), frozenset(other - taken), is_loop)
    return ways


def heads_a_loop(value: Value) -> bool:
    """Whether its line has the test that ends a loop."""
    function = value.entry.function
    return function is not None and value.location in _loop_lines(function)


@lru_cache(maxsize=64)
def _loop_lines(function: Function) -> set[Location]:
    loops = (block.loop for block in blocks_of(function) if block.loop)
    return {loop.instruction.location for loop in loops}


class Decision(NamedTuple):
    """One thread at a branch."""

    branch: Value
    ends_a_loop: bool

    @property
    def condition(self) -> Value | None:
        return self.branch.given(0)


def decisions(
    run: Run,
    code: Collection[Instruction],
    towards: bool,
    block: int | None = None,
    thread: int | None = None,
) -> Iterator[Decision]:
    """Each time that a thread went towards some code, or else away from it, in order.

    If no thread is given, the first that did stands for all.
    """
    program, relevant = run.job.program, dict[Instruction, tuple[list[bool], bool]]()
    for function in program.reachable(run.job.kernel)[0]:
        for branch, ways in _ways(program, function).items() if function.is_users else ():
            leads = [not each.isdisjoint(code) for each in (ways.if_not, ways.if_taken)]
            if leads[0] != leads[1]:
                relevant[branch] = [each == towards for each in leads], ways.ends_a_loop
    for time, entry in enumerate(run.tape.entries):
        if entry.instruction not in relevant or block not in (None, *entry.rows.of_block):
            continue
        (_, if_taken), is_loop = relevant[entry.instruction]
        if block is not None and thread is not None:
            value = Value(run, time, block, thread, 0, 0, 1)
            if value.own(entry.mask) and value.own(entry.results[0]) == if_taken:
                yield Decision(value, is_loop)
            continue
        numbers = list(entry.rows.of_block)
        shape = len(numbers), entry.rows.batch.threads
        went = spread(entry.mask & (entry.results[0] == if_taken), shape)
        if block is not None:
            went = went & (np.array(numbers)[:, None] == block)
        if went.any():
            row, column = divmod(int(went.argmax()), shape[1])
            yield Decision(Value(run, time, numbers[row], column, 0, 0, 1), is_loop)

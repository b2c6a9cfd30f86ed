"""The lines that went into an index or a test, each with what is odd about it in this run."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from halolab.checking.account.evidence import Evidence
from halolab.checking.account.ranking import Lead, Sign, lead, when
from halolab.debugging import steering
from halolab.debugging.dependence import Literal, Source, bits_of, fetched_by, leaves, operand
from halolab.debugging.history import Cell, Run, Value
from halolab.debugging.steering import Decision, Ingredient, address_of, decisions, ingredients
from halolab.simulator.ptx import Instruction


class Hop(NamedTuple):
    """An access on a value's way."""

    value: Value
    is_load: bool
    cell: Cell
    subscript: list[Ingredient]

    @classmethod
    def of(cls, value: Value, is_load: bool) -> "Hop":
        giver, offset = fetched_by(value) if is_load else (value, value.start)
        cell = giver.place(giver.accesses(is_load)[0])
        cell = cell._replace(offset=cell.offset + offset, size=value.size)
        return cls(value, is_load, cell, ingredients(address_of(giver, is_load)))

    @property
    def space(self) -> str:
        return self.cell.region.space if self.cell.region else ""

    def along(self, strides: Collection[int] | None) -> set[Instruction]:
        """What moves it by one of some strides, in bytes. None stands for any."""
        moving = (e for e in self.subscript if strides is None or not e.slopes.isdisjoint(strides))
        return code_of(moving)


def code_of(found: Iterable[Ingredient]) -> set[Instruction]:
    return {each.value.entry.instruction for each in found}


def instructions(run: Run) -> Iterator[Instruction]:
    return (i for f in run.job.program.reachable(run.job.kernel)[0] for i in f.instructions)


def access(
    evidence: Evidence,
    hop: Hop,
    did: str,
    index: str,
    *signs: Sign,
    strides: Collection[int] | None = None,
    shared: Collection[Instruction] = (),
) -> Iterator[Lead]:
    """The line that `did` it, and those that go into its `index`.

    `strides` are of the axes on which that is wrong. `shared` code goes into other indices too.
    """
    yield lead(hop.value, did, Sign.ACCESSES, *signs)
    along = hop.along(strides) or hop.along(None)  # if the stride is missing, any line may lack it
    crossed, axes = _crossed(hop), evidence.axes_of(hop.cell)
    for value, slopes, distance in hop.subscript:
        code, sides = value.entry.instruction, [side for stride, side in axes if stride in slopes]
        if steering.special_register(value) in crossed:
            own = [Sign.CROSSED]
        elif _clamps(value) and bits_of(value) in sides:
            own = [Sign.AT_BOUND]
        else:
            own = _habits(value) + when(Sign.OTHER_AXIS, code not in along)
        own += when(Sign.MOVES_BOTH, code in shared)
        role = did if value.location == hop.value.location else f"goes into {index}"
        yield lead(value, role, Sign.INDEXES, *signs, *own, distance=distance)
    if axes:
        yield from _odd_sizes(evidence, hop, *signs)


def _habits(value: Value) -> list[Sign]:
    """What tells for or against an ingredient, whatever it goes into."""
    if register := steering.special_register(value):
        family, _, axis = register.partition(".")
        return when(
            Sign.CROSSED, family == "%tid" and value.run.launch.block["xyz".index(axis)] == 1
        )
    if steering.heads_a_loop(value):
        is_one = value.entry.instruction.name in ("mov.b32", "mov.u32") and bits_of(value) == 1
        return [Sign.STARTS_LATE if is_one else Sign.COUNTS]
    return when(Sign.COUNTS, _clamps(value))


def _clamps(value: Value) -> bool:
    """Whether it is a `min` or a `max`, or in a function that does little else."""
    function, limits = value.entry.function, {"min", "max"}
    code = {each.opcode for each in function.instructions} if function else set()
    is_a_helper = (
        function and not function.is_kernel and code.isdisjoint({"mul", "mad", "div", "rem", "add"})
    )
    return value.entry.instruction.opcode in limits or bool(is_a_helper)


def _crossed(hop: Hop) -> set[str]:
    """Axes of threadIdx and blockIdx that seem to stand in an index in the place of another."""
    registers = {
        e.value.entry.instruction: steering.special_register(e.value) for e in hop.subscript
    }
    reads, launch, found = Counter(registers.values()), hop.value.run.launch, set[str]()
    for family, extent in (("%tid", launch.block), ("%ctaid", launch.grid)):
        sides = {f"{family}.{axis}": side for axis, side in zip("xyz", extent, strict=True)}
        one_is_unread = any(side > 1 and not reads[name] for name, side in sides.items())
        for name, side in sides.items():
            is_twice = reads[name] > 1 and (one_is_unread or family == "%ctaid")
            if is_twice or (side == 1 and one_is_unread):
                found.add(name)
    return found


def _odd_sizes(evidence: Evidence, hop: Hop, *signs: Sign) -> Iterator[Lead]:
    """A factor that is the same in all threads should be a side, and make one stride of another."""
    assert hop.cell.region
    axes, used = evidence.axes_of(hop.cell), {slope for e in hop.subscript for slope in e.slopes}
    strides = {stride for stride, _ in axes}
    lacking = {stride for stride, side in axes if side > 1 and stride not in used}
    # If several lack, the index runs over those axes as one, as a GEMM's does in steps of a tile.
    below_lacking = {lower for (upper, _), (lower, _) in pairwise(axes) if lacking == {upper}}
    odd = frozenset([Sign.INDEXES, Sign.ODD_SIZE, *signs]) - {Sign.CLEARED}
    for value, slopes, _ in {e.value.entry.instruction: e for e in hop.subscript}.values():
        size, number = _scaling(value)
        if number < 2:
            continue
        divides, line = value.entry.instruction.opcode in ("div", "rem"), value.location
        is_odd = size is not None and number not in evidence.sizes
        if not divides and lacking and not slopes.isdisjoint(strides if size else below_lacking):
            is_odd |= strides.isdisjoint(slope * number for slope in slopes)
        if not is_odd:
            continue
        verb = "divides" if divides else "multiplies"
        if lacking:
            yield Lead(
                line, f"{verb} an index of {hop.cell.region.name} by {number}", odd, 0, value
            )
        role = f"the {number} by which line {line.line} {verb} an index"
        if worked_out := ingredients(size):
            yield Lead(worked_out[0].value.location, f"works out {role}", odd, 0, value)
        elif size and lacking and (sites := evidence.trial.host.launches):
            yield Lead(sites[value.run.number], f"passes {role}", odd, 1)


def _scaling(value: Value) -> tuple[Value | None, int]:
    """The size by which it multiplies or divides an index, and its number. That is 0 if none.

    A constant counts only beside a loop's counter: beside a thread's place it is a tile's side.
    """
    opcode = value.entry.instruction.opcode
    orders = {"mul": (0, 1), "mad": (0, 1), "div": (1,), "rem": (1,), "shl": (1,)}.get(opcode, ())
    for index, by in ((operand(value, 1 - i), operand(value, i)) for i in orders):
        if not isinstance(index, Value) or _is_a_size(index):
            continue
        parts, number = [each.value for each in ingredients(index)], bits_of(by) or 0
        counts = any(map(steering.heads_a_loop, parts))
        if _is_a_size(by) or (
            isinstance(by, Literal) and counts and not any(map(steering.special_register, parts))
        ):
            number = 1 << number % 64 if opcode == "shl" else number
            return by if isinstance(by, Value) else None, number
    return None, 0


def _is_a_size(source: Source) -> bool:
    """Whether it is made from a kernel's arguments, and depends on no thread and no loop."""
    if not isinstance(source, Value):
        return False
    parts = [each.value for each in ingredients(source)]
    if any(steering.special_register(each) or steering.heads_a_loop(each) for each in parts):
        return False
    cells = [each.region for each in leaves([source]) if isinstance(each, Cell)]
    return bool(cells) and all(region and region.space == "param" for region in cells)


def test(decision: Decision, effect: str, *signs: Sign, further: int = 0) -> Iterator[Lead]:
    """The comparisons behind a branch, and what went into them."""
    role = f"has a test that {effect}"
    yield lead(decision.branch, role, Sign.TESTS, *signs, distance=further + 3)
    for value, _, distance in ingredients(decision.condition):
        if _compares(value):
            yield lead(value, role, Sign.TESTS, *signs, distance=further)
        else:
            own = *signs, *_habits(value)
            yield lead(
                value,
                f"goes into a test that {effect}",
                Sign.IS_TESTED,
                *own,
                distance=further + distance,
            )


def _compares(value: Value) -> bool:
    """A `bool` is tested by comparing it with a constant, which is no comparison of the source."""
    instruction = value.entry.instruction
    return instruction.opcode == "setp" and instruction.modifiers[-1][1:] != "16"


def last_of_each(found: Iterable[Decision]) -> list[Decision]:
    return list({each.branch.entry.instruction: each for each in found}.values())


def ends_of_each(found: Iterable[Decision]) -> list[Decision]:
    """The first and the last at each branch, which different parts of its test may decide."""
    every = list(found)
    return list(dict.fromkeys([*last_of_each(every), *last_of_each(reversed(every))]))


def passed(step: Value, effect: str, *signs: Sign, beside: Value | None = None) -> Iterator[Lead]:
    """The tests on a thread's way to an step. One that also guards `beside` is cleared."""

    def guards(of: Value) -> list[Decision]:
        every = decisions(step.run, [of.entry.instruction], True, step.block, step.thread)
        return last_of_each(each for each in every if each.branch.time < step.time)

    general = {each.branch for each in guards(beside)} if beside else set()
    for further, each in enumerate(sorted(guards(step), key=lambda each: -each.branch.time)):
        # Many loops rightly end on `<=`, so that counts only if nothing points elsewhere.
        if _is_at_its_bound(each) and not (each.ends_a_loop and Sign.ASIDE in signs):
            own = [Sign.AT_BOUND]
        else:
            own = when(Sign.CLEARED, each.branch in general) or when(Sign.COUNTS, each.ends_a_loop)
        yield from test(each, effect, *signs, *own, further=further)


def _is_at_its_bound(decision: Decision) -> bool:
    """Whether the two sides of a comparison were equal, and not zero."""
    for value in (each.value for each in ingredients(decision.condition) if _compares(each.value)):
        left, right = operand(value, 0), operand(value, 1)
        code = value.run.launch.compiled.source.line(*value.location)
        is_as_written = (
            isinstance(right, Value) or "<=" in code or ">" in code
        )  # or `< 5` is `<= 4`
        if is_as_written and bits_of(left) == bits_of(right) != 0:
            return True
    return False


def strides_between(shape: Sequence[int], item: int, a: int, b: int | None) -> set[int] | None:
    """In bytes, of the axes on which two elements differ."""
    if b is None or not 0 <= a < math.prod(shape):
        return None
    strides = ((math.prod(shape[axis + 1 :]), side) for axis, side in enumerate(shape))
    return {item * stride for stride, side in strides if a // stride % side != b // stride % side}

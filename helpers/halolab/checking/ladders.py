"""From a problem's small cases, work out larger ones at which the usual shortcuts fail.

A ladder grows one size and keeps the others small. What holds of a size in all the given cases is
taken to be a promise, and is kept: that it is fixed, odd, a multiple or a power of two, or that it
is another size or half of one.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import NamedTuple

from halolab.base.errors import HalolabError
from halolab.problems.core import Problem

Sizes = Mapping[str, int]

# A rung takes the first of its values that can be afforded. From 41 on, each is the first prime
# past a power of two for which n * (1.0f / n) is less than 1.
_VALUES = ((3,), (7,), (41, 17, 9), (1171, 293, 227), (66949, 33521, 4231))
_LONG = 100
_MOST_TERMS, _MOST_FLOPS, _MOST_BYTES = 2200, 3 * 10**7, 10 << 20


class RungCase(NamedTuple):
    value: int  # of the size that grows
    problem: Problem


Ladder = list[list[RungCase]]  # rungs from the bottom; the choices for each, from the largest


def sizes_of(problem: Problem) -> dict[str, int]:
    """What `resized` can change. A pair counts as one size if its two numbers are equal."""
    values = {
        name: value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value
        for name, value in vars(problem).items()
    }
    counts = {name: value for name, value in values.items() if not isinstance(value, bool)}
    return {name: int(value) for name, value in counts.items() if isinstance(value, Integral)}


def above(examples: Sequence[Sizes], make: Callable[[Sizes], Problem | None]) -> list[Ladder]:
    """`make` gives None, or raises a HalolabError, for sizes that the problem does not have."""
    family = _Family(examples, make)
    groups = [[name] for name in family.free]
    if len(family.extents) > 1:
        groups.append(family.extents)
    return [ladder for names in groups if (ladder := family.ladder(names))]


def _axes(problem: Problem, of_filter: bool) -> list[int]:
    arrays = [*zip(problem.input_names, problem.input_shapes, strict=True)]
    arrays.append(("out", problem.output_shape))
    return [n for name, shape in arrays if (name == "filter") == of_filter for n in shape]


class _Family:
    def __init__(self, examples: Sequence[Sizes], make: Callable[[Sizes], Problem | None]) -> None:
        self.make = make
        names = [name for name in examples[0] if all(name in each for each in examples)]
        self.given = {name: tuple(each[name] for each in examples) for name in names}
        varying = [name for name in names if len(set(self.given[name])) > 1]
        self.ties: dict[str, tuple[str, int]] = {}  # another size, and what to divide it by
        self.free: list[str] = []
        for name in sorted(varying, key=lambda name: -max(self.given[name])):
            ties = ((other, by) for other in self.free for by in (1, 2))
            if tie := next((tie for tie in ties if self._is_tied(name, *tie)), None):
                self.ties[name] = tie
            else:
                self.free.append(name)
        self.free.sort(key=names.index)

        # An extent is a side of the data. The other sizes, such as a radius, describe a window.
        problems = list(filter(None, map(self._made, examples)))
        sides, filter_sides = (
            set(zip(*(_axes(each, of_filter) for each in problems), strict=False))
            for of_filter in (False, True)
        )
        self.extents = [name for name in self.free if self.given[name] in sides]
        self.spanned = [name for name in self.extents if self.given[name] not in filter_sides]
        self.windows = [name for name in self.free if name not in self.extents]
        ordered = sorted(examples, key=lambda each: [each[name] for name in self.windows])
        self.plainest, self.typical = ordered[0], ordered[len(ordered) // 2]

    def _is_tied(self, name: str, other: str, divisor: int) -> bool:
        return self.given[name] == tuple(value // divisor for value in self.given[other])

    def _made(self, sizes: Sizes) -> Problem | None:
        with suppress(HalolabError):
            return self.make(sizes)
        return None

    def _rounded_up(self, name: str, value: int) -> int:
        given = self.given[name]
        if all(n.bit_count() == 1 for n in given):
            return 1 << (value - 1).bit_length()
        unit = math.gcd(*given)
        count = -(-value // unit)
        return unit * (count | 1 if unit == 1 and all(n % 2 for n in given) else count)

    def ladder(self, names: Sequence[str]) -> Ladder:
        rungs: Ladder = []
        for values in _VALUES:
            # The plainest window is cheapest, and leaves the output's sides those of the input.
            wants_halo = values is _VALUES[-1] or names[0] in self.windows
            bases = [self.typical, self.plainest] if wants_halo else [self.plainest]
            rung = []
            for value in values:
                grown = {n: self._rounded_up(n, value + 2 * i) for i, n in enumerate(names)}
                is_higher = not rungs or grown[names[0]] > rungs[-1][0].value
                if is_higher and (problem := next(self._cases(bases, grown), None)):
                    rung.append(RungCase(grown[names[0]], problem))
            rungs += [rung] if rung else []
        return rungs

    def _cases(self, bases: Sequence[Sizes], grown: Sizes) -> Iterator[Problem]:
        for base in bases:
            sizes = {name: base[name] for name in self.given} | dict(grown)
            widest = max((sizes[n] for n in sizes if n not in self.extents), default=0)
            is_window = grown.keys() <= set(self.windows)
            # Sides of 2 make a product of sizes as hard to divide by as the one that is grown.
            spans = [widest + 3] if is_window else [2, widest + 1]
            if not is_window and max(grown.values()) > _LONG:
                spans.insert(0, 2 * widest + 3)  # so that some windows meet no edge
            for span in spans:
                for name in self.extents:
                    least = span if name in self.spanned else 2
                    sizes[name] = max(grown.get(name, 0), self._rounded_up(name, least))
                sizes |= {name: sizes[other] // by for name, (other, by) in self.ties.items()}
                if (problem := self._made(sizes)) and _is_cheap(problem):
                    yield problem


def _is_cheap(problem: Problem) -> bool:
    return (
        problem.flops <= 2 * _MOST_TERMS * problem.outputs
        and problem.flops <= _MOST_FLOPS
        and problem.bytes <= _MOST_BYTES
    )

"""Tags travel with values through a kernel, and say where each came from.

A follower is the observer that hands them out and receives them. The sanitizer's follows values
that were never set, and a trace's follows inputs on their way into shared memory.
"""

from enum import Enum, auto
from functools import reduce
from typing import NamedTuple

import numpy as np

from halolab.simulator.events import Observer, Part
from halolab.simulator.ptx import Location
from halolab.simulator.values import UNSIGNED, Array


class Undefined(Enum):
    VARIABLE = auto()  # a register that was never written
    RESULT = auto()  # of a function that reached its end with no `return`
    LANE = auto()  # of a shuffle from a lane that took no part


class Tag(NamedTuple):
    bits: Array  # which bits of each thread's value are tagged: unsigned, or bool for a predicate
    origin: Array  # int64, with the follower's own meaning; 0 where no bit is tagged

    @property
    def threads(self) -> Array:
        tagged: Array = self.origin != 0
        return tagged


def tag_bits(bits: Array, origin: Array) -> Tag | None:
    """None stands for a value that is untagged in every thread, which nearly all are."""
    if bits.dtype != bool:
        bits = bits.view(UNSIGNED[bits.itemsize])
    return Tag(bits, np.where(bits, origin, 0)) if np.count_nonzero(bits) else None


def tag_whole(origin: Array, size: int) -> Tag | None:
    """Tag every bit of a value of `size` bytes, in the threads that have an origin."""
    bits = -(origin != 0).astype(UNSIGNED[size])
    return Tag(bits, origin) if bits.any() else None


def choose(mask: Array, new: Tag | None, old: Tag | None) -> Tag | None:
    """`new` for the threads of the mask, and `old` for the others."""
    if (either := new or old) is None:
        return None
    blank = Tag(np.zeros((1, 1), either.bits.dtype), np.zeros((1, 1), np.int64))
    new, old = new or blank, old or blank
    return tag_bits(np.where(mask, new.bits, old.bits), np.where(mask, new.origin, old.origin))


class Follower(Observer):
    is_following = True  # the batch that is running

    def join(self, a: Array, b: Array) -> Array:
        """The origin of a value that is made from two others."""
        return np.maximum(a, b)

    def origin_of(self, tags: list[Tag | None]) -> Array:
        """The origin of a value that is made from any number of others."""
        return reduce(self.join, (tag.origin for tag in tags if tag), np.zeros((1, 1), np.int64))

    def undefined(self, location: Location, size: int, source: Undefined) -> Tag | None:
        """The tag of a value that may be used here, though nothing has produced it."""
        return None

    def loaded(self, location: Location, part: Part, unit: int, count: int) -> list[Tag | None]:
        """The tags of the `count` values of `unit` bytes that each thread has loaded."""
        return [None] * count

    def stored(self, location: Location, part: Part, unit: int, tags: list[Tag | None]) -> None:
        """Each thread has stored values of `unit` bytes that have these tags."""

    def used(self, location: Location, purpose: str, tag: Tag, mask: Array) -> None:
        """A tagged value serves a purpose: "an address", "a branch" or "printf"."""

    def declared(self, location: Location, part: Part, name: str, size: int, item: int) -> None:
        """Threads declare a local variable with no value. `item` is 0 unless it is an array."""

"""Choose the few lines to name, among all that had a part in a difference.

What a line did, and each sign for or against it, is read from the run. Only the points are a guess.
"""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from halolab.debugging.history import Value
from halolab.simulator.ptx import Location

MOST_LINES = 3
_FARTHEST = 4  # a lead loses a point for each line between it and its use, up to this many
_WORTH_NAMING = 12  # points behind the best line


class Sign(Enum):
    """A lead has one of the first group, and any of the others."""

    # What the line did
    MAKES = 15, "it makes the very thing that is wrong, such as a number that is no input"
    ACCESSES = 5, "it loads or stores the value, or one near a cell that was never stored"
    HANDS_ON = 3, "it copies the value, or does arithmetic on it"
    INDEXES = 8, "it goes into the index of such an access"
    TESTS = 9, "it has a test that let the wrong thing happen, or kept the right one from it"
    IS_TESTED = 2, "it goes into such a test"
    SIZES = 9, "it sets the size of a grid, an array or a copy that may be too small"

    # Against it
    OTHER_FACTOR = -7, "it serves the factor that was right"
    OTHER_AXIS = -4, "it works along an axis on which the index was right"
    CLEARED = -5, "the same step has served a right product"
    MOVES_BOTH = -8, "it goes into another index too, which would then be as wrong"
    ASIDE = -7, "the symptom is more like that of another kind of mistake"
    RELAYS = -3, "it is a later access on the way, such as one to a tile"
    LOCAL = -1, "and that is to an array of the thread's own"
    COUNTS = -6, "it only counts a loop, or clamps"
    DEFINES = -5, "it only defines a name that such a line uses"
    PLAIN = -8, "and it defines that as a plain number"

    # For it
    CROSSED = 12, "it reads an axis of those that is idle or is read twice, while one goes unread"
    STARTS_LATE = 15, "it starts a loop at 1"
    AT_BOUND = 11, "its test passed with both sides equal, or it clamps to just outside an axis"
    ODD_SIZE = 8, "it gives a size or a factor of an index that fits no side or stride"
    SKIPS_BARRIER = 9, "it led a thread past a barrier too"
    STORES_AGAIN = 8, "it stores to a cell that is stored more often than most"
    AT_FAULT = 12, "it is wrong in itself, as is a launch with no blocks"
    PARTS_WAYS = 4, "up to it, the value served a right product too"
    CARRIES = 8, "the wrong products go through it, and few right ones do"

    @property
    def points(self) -> int:
        return int(self.value[0])


class Lead(NamedTuple):
    location: Location
    role: str  # what the line did, in words
    signs: frozenset[Sign]
    distance: int = 0
    value: Value | None = None

    @property
    def points(self) -> int:
        return sum(sign.points for sign in self.signs) - min(self.distance, _FARTHEST)


def lead(value: Value, role: str, *signs: Sign, distance: int = 0) -> Lead:
    return Lead(value.location, role, frozenset(signs), distance, value)


def when(sign: Sign, holds: object) -> list[Sign]:
    return [sign] if holds else []


def _is_a_heading(lead: Lead) -> bool:
    """A compiler credits a function's heading with its parameters, and with some constants."""
    function = lead.value.entry.function if lead.value else None
    code = function.instructions if function and function.parameters else None
    return bool(code and lead.location == code[0].location != code[-1].location)


def best(leads: Iterable[Lead]) -> list[Lead]:
    """The lines with most points, each in its best role."""
    lines: dict[Location, Lead] = {}
    for each in sorted(leads, key=lambda each: (-each.points, each.distance, each.location)):
        if each.location.line and not _is_a_heading(each):
            lines.setdefault(each.location, each)
    ranked = list(lines.values())[:MOST_LINES]
    return [each for each in ranked if each.points >= ranked[0].points - _WORTH_NAMING]

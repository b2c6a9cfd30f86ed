"""What one memory instruction asks of the hardware, from the addresses of its warps' lanes."""

from typing import NamedTuple

import numpy as np

from halolab.simulator.counters import BANKS, SECTOR_BYTES, wavefronts
from halolab.simulator.values import Array

ABSENT = -1  # the address of a lane that takes no part
LINE_BYTES = 128
SECTORS_PER_LINE = LINE_BYTES // SECTOR_BYTES


class Cost(NamedTuple):
    """Totals over the warps that made a request."""

    requests: float = 0
    passes: float = 0  # through L1's banks, or through the constant cache
    lines: float = 0
    sectors: float = 0
    lanes: float = 0
    turns: float = 0  # of an atomic: the most lanes of a warp that meet at one address


def firsts(keys: Array) -> tuple[Array, Array]:
    """Sort each row, and mark the first of each value that is present."""
    keys = np.sort(keys, axis=-1)
    first = keys != ABSENT
    first[..., 1:] &= keys[..., 1:] != keys[..., :-1]
    return keys, first


def _distinct(keys: Array) -> Array:
    return firsts(keys)[1].sum(axis=-1)


def _most_alike(keys: Array) -> Array:
    """For each row, how often its commonest value occurs."""
    keys, first = firsts(keys)
    place = np.arange(keys.shape[1])
    run = place - np.maximum.accumulate(np.where(first, place, 0), axis=1) + 1
    return np.where(keys == ABSENT, 0, run).max(axis=1)


def of_constant(lanes: Array) -> Cost:
    """The constant cache serves one address at a time."""
    return Cost(len(lanes), passes=_distinct(lanes).sum())


def of_shared(lanes: Array, width: int, kind: str) -> Cost:
    lanes = np.where(lanes == ABSENT, ABSENT, lanes & -width)
    passes = wavefronts(lanes, width, kind == "load").sum()
    if kind != "atomic":
        return Cost(len(lanes), passes)
    banks = np.where(lanes == ABSENT, ABSENT, lanes // 4 % BANKS)
    return Cost(len(lanes), passes, lanes=_most_alike(banks).sum(), turns=_most_alike(lanes).sum())


def of_global(lanes: Array, width: int, kind: str) -> Cost:
    """L1 looks up a request's lines, then reads their words from banks, like shared memory."""
    return Cost(
        len(lanes),
        passes=wavefronts(lanes, width, kind == "load").sum(),
        lines=_distinct(lanes // LINE_BYTES).sum(),
        sectors=_distinct(lanes // SECTOR_BYTES).sum(),
        lanes=(lanes != ABSENT).sum(),
        turns=_most_alike(lanes).sum() if kind == "atomic" else 0,
    )

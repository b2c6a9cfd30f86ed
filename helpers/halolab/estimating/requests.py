"""What one memory instruction asks of the hardware, from the addresses of its threads.

Addresses come with a row for each warp that takes part.
"""

from typing import NamedTuple

import numpy as np

from halolab.simulator.counters import ABSENT, BANKS, SECTOR_BYTES, firsts, wavefronts
from halolab.simulator.values import Array

LINE_BYTES = 128
SECTORS_PER_LINE = LINE_BYTES // SECTOR_BYTES
TAG_BANKS = 4  # L1 looks up one line a cycle in each


class Cost(NamedTuple):
    """Totals over the warps that made a request."""

    requests: float = 0
    passes: float = 0  # through the banks of L1 and shared memory, or through the constant cache
    lines: float = 0
    sectors: float = 0
    partial_sectors: float = 0  # that a store fills only in part
    turns: float = 0  # of an atomic, whose lanes queue for each bank or for each address
    queue: float = 0  # the same, counting the lanes of the block's other warps


def repeats(keys: Array, first: Array) -> Array:
    """How often each marked value occurs in its sorted row."""
    return np.bincount(np.cumsum(first)[keys.ravel() != ABSENT] - 1)


def _distinct(keys: Array) -> Array:
    return firsts(keys)[1].sum(axis=-1)


def _most_alike(keys: Array) -> Array:
    """For each row that is not empty, how often its commonest value occurs."""
    keys, first = firsts(keys)
    rows = np.nonzero(first)[0]
    return np.maximum.reduceat(repeats(keys, first), np.flatnonzero(np.diff(rows, prepend=-1)))


def _tag_bank(lines: Array) -> Array:
    """A hash that, like the real one, spreads lines evenly if they are a power of two apart."""
    for shift in (16, 8, 4, 2):
        lines = lines ^ lines >> shift
    return lines % TAG_BANKS


def of_constant(lanes: Array) -> Cost:
    """The constant cache serves one address at a time."""
    return Cost(len(lanes), passes=_distinct(lanes).sum())


def of_shared(lanes: Array, width: int, kind: str, by_block: Array) -> Cost:
    lanes = np.where(lanes == ABSENT, ABSENT, lanes & -width)
    passes = wavefronts(lanes, width, kind == "load").sum()
    if kind != "atomic":
        return Cost(len(lanes), passes)
    turns = _most_alike(np.where(lanes == ABSENT, ABSENT, lanes // 4 % BANKS)).sum()
    rivals = _most_alike(by_block).mean() / _most_alike(lanes).mean()  # warps at one address
    return Cost(len(lanes), passes, turns=turns, queue=turns * rivals)


def of_global(lanes: Array, width: int, kind: str) -> Cost:
    """L1 looks up a request's lines, then reads their words from banks, like shared memory."""
    addresses, is_new_address = firsts(lanes)
    lines, is_new_line = firsts(addresses // LINE_BYTES)
    look_ups = _most_alike(np.where(is_new_line, _tag_bank(lines), ABSENT))
    passes = np.maximum(wavefronts(lanes, width, False), look_ups)
    is_new_sector = firsts(addresses // SECTOR_BYTES)[1]
    cost = Cost(len(lanes), passes.sum(), is_new_line.sum(), is_new_sector.sum())
    if kind == "load":
        return cost
    starts = np.flatnonzero(is_new_sector[is_new_address])  # of each sector, among the addresses
    if kind == "store":
        filled = width * np.diff(starts, append=is_new_address.sum())
        return cost._replace(partial_sectors=(filled < SECTOR_BYTES).sum())
    queues = np.maximum.reduceat(repeats(addresses, is_new_address), starts)
    return cost._replace(turns=queues.sum())

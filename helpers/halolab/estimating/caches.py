"""Which of the sectors that a block reaches are already in a cache."""

from dataclasses import dataclass

import numpy as np

from halolab.estimating.requests import LINE_BYTES, SECTORS_PER_LINE
from halolab.estimating.sample import Touch
from halolab.simulator.values import Array

_MOST_VISITS = 1_500_000  # beyond this, fewer blocks are studied
_BLOCK_BITS = 4


@dataclass
class Visits:
    """Every visit of a block to a sector, sorted by sector, then block, then time."""

    blocks: int  # how many blocks are covered
    sector: Array  # different arrays have different sectors
    block: Array
    touch: Array  # the position of the visit's touch in the sample
    weight: Array  # how many visits of an average block this one stands for
    is_first: Array  # the block has not been here before
    between: Array  # bytes of lines that the block has reached since it last was
    sharers: Array  # how many of the blocks come to this sector at some time


def visits(touches: list[Touch], weights: Array, blocks: int) -> Visits:
    total = sum(len(touch.sectors) for touch in touches)
    studied = int(np.clip(blocks * _MOST_VISITS // max(total, 1), min(2, blocks), blocks))
    bases: dict[object, int] = {}
    keys = [np.zeros(0, np.int64)]
    for each in touches:
        base = bases.setdefault(each.array, len(bases) << 40) + each.first_sector
        end = np.searchsorted(each.blocks, studied)
        keys.append((each.sectors[:end] + base) << _BLOCK_BITS | each.blocks[:end])
    touch = np.repeat(np.arange(len(touches)), [len(each) for each in keys[1:]])
    key = np.concatenate(keys)
    clock = np.cumsum(weights)
    working_set = _working_set(key, touch, weights / studied, clock)
    key, touch, absence = _absences(key, touch, clock)
    is_first = np.isinf(absence)
    sector = key >> _BLOCK_BITS
    group = np.cumsum(np.diff(sector, prepend=-1) != 0) - 1
    return Visits(
        studied,
        sector,
        key & (1 << _BLOCK_BITS) - 1,
        touch,
        weights[touch] / studied,
        is_first,
        np.interp(absence, *working_set),
        np.bincount(group, is_first)[group],
    )


def _absences(key: Array, touch: Array, clock: Array) -> tuple[Array, Array, Array]:
    """Sort visits by key, and give each the time since the last with that key."""
    order = np.argsort(key, kind="stable")
    key, touch = key[order], touch[order]
    is_repeat = np.diff(key, prepend=-1) == 0
    return key, touch, np.where(is_repeat, np.diff(clock[touch], prepend=0), np.inf)


def _working_set(key: Array, touch: Array, weights: Array, clock: Array) -> tuple[Array, Array]:
    """Spans of time, and the bytes of distinct lines that a block reaches in each (Denning).

    A visit keeps its line in the set until the span has passed or the line is visited again.
    """
    block_mask = (1 << _BLOCK_BITS) - 1
    line = (key >> _BLOCK_BITS) // SECTORS_PER_LINE << _BLOCK_BITS | key & block_mask
    is_another = (np.diff(line, prepend=-1) != 0) | (np.diff(touch, prepend=-1) != 0)
    _, touch, absence = _absences(line[is_another], touch[is_another], clock)
    duration = clock[-1] if len(clock) else 1
    spans, weight = np.geomspace(1, duration, 16), weights[touch]
    lines = [(weight * np.minimum(absence, span)).sum() / duration for span in spans]
    return spans, np.array(lines) * LINE_BYTES


def chance_evicted(needed: Array | float, keeps: tuple[float, float]) -> Array:
    """A cache keeps everything up to one size and nothing beyond another."""
    return np.asarray(np.interp(needed, keeps, (0, 1)))

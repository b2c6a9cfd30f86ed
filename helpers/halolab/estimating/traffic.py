"""What passes between L1, L2 and DRAM."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from halolab.estimating import caches, h100
from halolab.estimating.caches import Visits, chance_evicted
from halolab.estimating.occupancy import Occupancy
from halolab.estimating.sample import Sample
from halolab.simulator.counters import SECTOR_BYTES
from halolab.simulator.events import Dim3
from halolab.simulator.memory import Region
from halolab.simulator.ptx import Instruction
from halolab.simulator.values import Array


class Misses(NamedTuple):
    """How far a load has to go."""

    share: float = 0  # of its sectors that L1 lacks
    chance: float = 0  # that some warp of the block finds one missing
    from_dram: float = 0  # the share of those that L2 lacks too


@dataclass
class Traffic:
    misses: dict[Instruction, Misses] = field(default_factory=dict)
    dram_read: float = 0  # bytes, for the whole launch
    dram_written: float = 0
    footprint: float = 0  # bytes that the launch reaches
    hottest_line: dict[Instruction, float] = field(default_factory=dict)


def follow(sample: Sample, grid: Dim3, occupancy: Occupancy, resident: int) -> Traffic:
    if not sample.touches:
        return Traffic()
    blocks = math.prod(grid)
    seen = caches.visits(sample.touches, sample.weights, sample.blocks)
    is_load = np.array([touch.kind == "load" for touch in sample.touches])[seen.touch]
    arrays = list(dict.fromkeys(touch.array for touch in sample.touches))
    array_of = np.array([arrays.index(touch.array) for touch in sample.touches])
    missed = _missed_in_l1(seen, blocks, occupancy, resident)
    uses = {
        array: _use(array, seen, array_of[seen.touch] == i, is_load, missed, blocks, resident)
        for i, array in enumerate(arrays)
    }
    traffic = Traffic(footprint=sum(use.size for use in uses.values()))
    cold = float(chance_evicted(traffic.footprint, h100.L2_KEEPS_BYTES))
    from_dram = {}
    for array, use in uses.items():
        passes = _passes(array, sample, grid, traffic.footprint, resident)
        read = cold * (use.read * passes + use.read_again)
        traffic.dram_read += read
        traffic.dram_written += cold * use.written * passes
        from_dram[array] = min(1, read / max(use.asked, 1))
    traffic.misses = _by_instruction(sample, seen, missed, from_dram)
    return traffic


def _missed_in_l1(seen: Visits, blocks: int, occupancy: Occupancy, resident: int) -> Array:
    """For each visit, the chance that L1 lacks the sector."""
    room = h100.L1_AND_SHARED_BYTES - resident * (occupancy.shared_bytes + 1024)
    keeps = (0.7 * room, 1.3 * room)
    # What all blocks read, such as a filter, is fetched by the first on each multiprocessor.
    is_common = (seen.sharers > seen.blocks / 2) & (seen.sharers > 1)
    common_bytes = seen.weight[is_common & seen.is_first].sum() * SECTOR_BYTES
    evicted = float(chance_evicted(common_bytes, keeps))
    lacks_common = max(1 / math.ceil(blocks / h100.MULTIPROCESSORS), evicted / resident)
    on_first_visit = np.where(is_common, lacks_common, 1)
    on_return = chance_evicted(seen.between * resident, keeps) * on_first_visit
    return np.where(seen.is_first, on_first_visit, on_return)


class _Use(NamedTuple):
    """Bytes of one array, for the whole launch."""

    size: float = 0
    read: float = 0
    read_again: float = 0  # by a block that comes back after L2 has dropped them
    written: float = 0
    asked: float = 0  # of L2


def _use(
    array: Region,
    seen: Visits,
    chosen: Array,
    is_load: Array,
    missed: Array,
    blocks: int,
    resident: int,
) -> _Use:
    def all_blocks(share: Array) -> float:
        return float((seen.weight * share)[chosen].sum()) * SECTOR_BYTES * blocks

    asked = all_blocks(missed * is_load)
    if array.space != "global":
        return _Use(asked=asked)
    size = min(array.size, all_blocks(seen.is_first))
    read = min(array.size, all_blocks(seen.is_first & is_load))
    written = min(size, all_blocks(~is_load))
    running = min(blocks, resident * h100.MULTIPROCESSORS)
    dropped = chance_evicted(seen.between * running, h100.L2_KEEPS_BYTES)
    again = all_blocks(dropped * missed * (is_load & ~seen.is_first))
    again *= size / max(all_blocks(seen.is_first), 1)
    return _Use(size, read, again, written, asked)


def _passes(array: Region, sample: Sample, grid: Dim3, footprint: float, resident: int) -> float:
    return 1


def _by_instruction(
    sample: Sample, seen: Visits, missed: Array, from_dram: dict[Region, float]
) -> dict[Instruction, Misses]:
    count = len(sample.touches)
    lacking = np.bincount(seen.touch, missed, count)
    in_each_block = np.bincount(seen.touch * seen.blocks + seen.block, missed, count * seen.blocks)
    visited = np.bincount(seen.touch * seen.blocks + seen.block, None, count * seen.blocks)
    waiting = np.minimum(in_each_block, 1).reshape(count, -1).sum(axis=1)
    present = np.minimum(visited, 1).reshape(count, -1).sum(axis=1)
    reached = np.bincount(seen.touch, None, count)
    sums: dict[Instruction, Array] = defaultdict(lambda: np.zeros(5))
    for i, touch in enumerate(sample.touches):
        if touch.kind == "load" and reached[i]:
            row = (
                lacking[i],
                reached[i],
                waiting[i],
                present[i],
                lacking[i] * from_dram[touch.array],
            )
            sums[touch.instruction] += sample.weights[i] * np.array(row)
    return {
        instruction: Misses(lacks / reaches, waits / runs, far / lacks if lacks else 0)
        for instruction, (lacks, reaches, waits, runs, far) in sums.items()
    }

"""How long one block would take with the GPU to itself: the time of its slowest warp."""

from typing import NamedTuple

from halolab.estimating import h100
from halolab.estimating.h100 import Fitted
from halolab.estimating.operations import MEMORY_KINDS, OpKind
from halolab.estimating.work import MemoryWork, Work


class _Flag(NamedTuple):
    ready_at: float = 0
    runs: float = 0  # of the instruction that raised it


def of_block(work: Work, fitted: Fitted) -> float:
    """Cycles. Walks through the code once, and counts each pause as often as it happens."""
    warps = work.spread.occupancy.warps_per_block
    barrier = h100.BARRIER_LATENCY + h100.BARRIER_LATENCY_A_WARP * warps
    holds_up = {OpKind.BRANCH: fitted.branch, OpKind.BARRIER: barrier}
    accesses = {access.instruction: access for access in work.accesses}
    flags: dict[int, _Flag] = {}
    now = l1_free_at = total = 0.0
    for operation, runs in work.code:
        awaited = max((flags.get(flag, _Flag()) for flag in operation.awaits), default=_Flag())
        if awaited.ready_at > now:
            total += (awaited.ready_at - now) * min(runs.longest, awaited.runs)
            now = awaited.ready_at
        ready_at = now + h100.LATENCY.get(operation.kind, h100.SPECIAL_LATENCY)
        if operation.kind in MEMORY_KINDS and operation.origin in accesses:
            access = accesses[operation.origin]
            l1_free_at = max(now, l1_free_at) + _cycles_in_l1(access)
            ready_at += l1_free_at - now + _beyond_l1(access)
        if operation.raises is not None:
            earlier = flags.get(operation.raises, _Flag())
            flags[operation.raises] = max(earlier, _Flag(ready_at, runs.longest))
        pause = operation.stall + holds_up.get(operation.kind, 0)
        now += pause
        total += pause * runs.longest
    return total


def _cycles_in_l1(access: MemoryWork) -> float:
    """For one request."""
    cost = access.cost
    if access.kind is OpKind.STORE:
        return h100.LINK_STORE.of(cost.sectors, cost.lines) / cost.requests
    if access.kind is OpKind.SHARED_RETRY:
        return h100.LATENCY[access.kind] * cost.queue / cost.requests
    return cost.passes / cost.requests


def _beyond_l1(access: MemoryWork) -> float:
    """The extra wait of a load for L2 or DRAM."""
    misses = access.misses
    far = h100.L2_LATENCY + misses.from_dram * (h100.DRAM_LATENCY - h100.L2_LATENCY)
    # The slowest warp meets more misses than an average one, but not every miss of the block.
    chance = (misses.share + misses.chance) / 2
    return chance * (far - h100.LATENCY[OpKind.LOAD])

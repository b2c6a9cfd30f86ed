"""How long one block would take with the GPU to itself: the time of its slowest warp."""

from halolab.estimating import h100
from halolab.estimating.operations import Kind, Operation
from halolab.estimating.schedule import Scheduled
from halolab.estimating.traffic import Misses, Traffic


def of_block(code: list[Scheduled], traffic: Traffic) -> float:
    """Cycles. Walks through the code once, and counts each pause as often as it happens."""
    now = total = 0.0
    lowered_at: dict[int, float] = {}  # by flag
    for operation, runs in code:
        ready = max((lowered_at.get(flag, 0) for flag in operation.awaits), default=0)
        pause = max(0, ready - now)
        if operation.raises is not None:
            done = now + pause + _delay(operation, traffic)
            lowered_at[operation.raises] = max(done, lowered_at.get(operation.raises, 0))
        pause += operation.stall
        if operation.kind in (Kind.BARRIER, Kind.BRANCH):
            pause += h100.LATENCY[operation.kind]
        now += pause
        total += pause * runs.longest
    return total


def _delay(operation: Operation, traffic: Traffic) -> float:
    near = h100.LATENCY.get(operation.kind, h100.OTHER_LATENCY)
    if operation.kind is not Kind.LOAD or operation.origin is None:
        return near
    misses = traffic.misses.get(operation.origin, Misses())
    far = h100.L2_LATENCY + misses.from_dram * (h100.DRAM_LATENCY - h100.L2_LATENCY)
    return near + misses.chance * (far - near)

"""The time that each unit of the H100 needs for a launch, if it never has to wait for another."""

import math
from dataclasses import dataclass

from halolab.estimating import h100, latency
from halolab.estimating.cards import SCHEDULERS
from halolab.estimating.operations import Kind
from halolab.estimating.sample import Sample
from halolab.estimating.schedule import Scheduled
from halolab.estimating.traffic import Misses, Traffic


@dataclass
class Work:
    blocks: int
    resident: int
    sample: Sample
    code: list[Scheduled]
    traffic: Traffic

    def issued(self, kind: Kind) -> float:
        return sum(runs.warps for operation, runs in self.code if operation.kind is kind)


def times(work: Work) -> dict[str, float]:
    """Microseconds."""
    in_turn = math.ceil(work.blocks / h100.MULTIPROCESSORS)
    kept = {operation.origin for operation, _ in work.code}
    l1, l2, constant = work.issued(Kind.SHUFFLE), 0.0, 0.0
    for instruction, cost in work.sample.costs.items():
        if instruction not in kept:
            continue
        if work.sample.spaces[instruction] in ("const", "param"):
            constant += (cost.passes - cost.requests) * h100.CONSTANT_CYCLES
            continue
        l1 += max(cost.passes, cost.lines / h100.LINES_PER_CYCLE)
        if instruction.opcode == "ld":
            share = work.traffic.misses.get(instruction, Misses()).share
            per_sector, per_line = h100.L2_LOAD_CYCLES
        else:
            share, (per_sector, per_line) = 1, h100.L2_STORE_CYCLES
        l2 += share * max(cost.sectors * per_sector, cost.lines * per_line)
    cycles = {
        "L2": l2,
        "L1 and shared memory": l1,
        "constant cache": constant,
        "issue": sum(runs.warps for _, runs in work.code) / SCHEDULERS,
        "arithmetic": max(
            sum(work.issued(kind) * each for kind, each in pipe.items())
            for pipe in h100.PIPES.values()
        ),
    }
    life = latency.of_block(work.code, work.traffic) + h100.BLOCK_TURNOVER_CYCLES
    waves = math.ceil(in_turn / work.resident)
    return {
        "DRAM": (work.traffic.dram_read + work.traffic.dram_written) / h100.DRAM_BYTES_PER_US,
        **{unit: in_turn * each / h100.CYCLES_PER_US for unit, each in cycles.items()},
        "latency": max(waves * life, in_turn * h100.BLOCK_START_CYCLES) / h100.CYCLES_PER_US,
    }

"""Everything that is counted about a launch, before any of it is turned into time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from halolab.estimating import guessed_code, machine_code, sample, traffic
from halolab.estimating.atomics import longest_queue
from halolab.estimating.occupancy import assembled, occupancy_of
from halolab.estimating.operations import MEMORY_KINDS, OpKind
from halolab.estimating.requests import Cost
from halolab.estimating.sample import Sample
from halolab.estimating.schedule import Scheduled, schedule
from halolab.estimating.spread import Spread
from halolab.estimating.traffic import CacheTraffic, Misses
from halolab.runtime import cards, limits
from halolab.runtime.launch import Launch
from halolab.simulator.counters import SECTOR_BYTES
from halolab.simulator.ptx import Instruction


class MemoryWork(NamedTuple):
    """What one load, store or atomic costs an average block."""

    instruction: Instruction
    kind: OpKind
    width: int
    cost: Cost
    misses: Misses


@dataclass
class Work:
    spread: Spread
    sample: Sample
    code: list[Scheduled]
    traffic: CacheTraffic
    code_is_guessed: bool

    @cached_property
    def issued(self) -> dict[OpKind, float]:
        """Machine instructions that the warps of an average block issue."""
        counts = dict.fromkeys(OpKind, 0.0)
        for operation, runs in self.code:
            counts[operation.kind] += runs.warps
        return counts

    @cached_property
    def accesses(self) -> list[MemoryWork]:
        """The accesses that are left once the assembler has dropped some and merged others."""
        kept: dict[Instruction, list[Scheduled]] = {}
        for each in self.code:
            if each.operation.kind in MEMORY_KINDS and each.operation.origin in self.sample.costs:
                kept.setdefault(each.operation.origin, []).append(each)
        voted = {operation.origin for operation, _ in self.code if operation.kind is OpKind.VOTE}
        accesses = []
        for instruction, copies in kept.items():
            cost, operation = self.sample.costs[instruction], copies[-1].operation
            left = min(1, sum(runs.warps for _, runs in copies) / cost.requests)
            cost = Cost(*(left * amount for amount in cost))
            if instruction in voted:  # the warp combines its lanes' values, and makes one atomic
                cost = cost._replace(turns=cost.requests)
            misses = self.traffic.misses.get(instruction, Misses())
            accesses.append(MemoryWork(instruction, operation.kind, operation.width, cost, misses))
        return accesses

    @cached_property
    def constant_replays(self) -> dict[Instruction, float]:
        """Addresses beyond the first that an average block's warps ask the constant cache for."""
        return {
            instruction: cost.passes - cost.requests
            for instruction, cost in self.sample.costs.items()
            if self.sample.spaces[instruction] in ("const", "param")
        }

    @cached_property
    def constant_bytes(self) -> int:
        """How much constant memory the sampled blocks read."""
        sectors = {
            (touch.array, touch.start // SECTOR_BYTES + sector)
            for touch in self.sample.touches
            if touch.array.space == "const"
            for sector in touch.sectors.tolist()
        }
        return SECTOR_BYTES * len(sectors)

    @cached_property
    def atomic_queue(self) -> float:
        """Cycles that the whole launch's atomics spend at the place in L2 where most of them go."""
        turns = {a.instruction: a.cost.turns for a in self.accesses if a.kind is OpKind.ATOMIC}
        return self.spread.blocks * longest_queue(self.sample, turns)


def count(launch: Launch) -> Work:
    compiled, entry = launch.compiled, launch.entry
    occupancy = occupancy_of(compiled, entry, launch.block, launch.shared_mem, cards.H100.name)
    if occupancy.registers:
        limits.check_registers(occupancy.registers, launch.block)
    built = assembled(compiled, entry, cards.H100)
    real_code = machine_code.read(built, entry.program) if built else None
    stretches = real_code or guessed_code.guess(entry.program, entry.function)
    widths = {
        each.origin: each.width
        for stretch in stretches
        for each in stretch.operations
        if each.kind is OpKind.SHARED and each.origin and each.origin.opcode in ("ld", "st")
    }
    spread, taken = Spread(launch.grid, occupancy), sample.take(launch, widths)
    code = schedule(stretches, entry.program.reachable(entry.function)[0], taken.runs)
    return Work(spread, taken, code, traffic.follow(taken, spread), real_code is None)

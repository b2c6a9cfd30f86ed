"""A launch's estimated time on an H100."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from halolab.errors import HalolabError
from halolab.estimating import cards, guessed_code, h100, machine_code, sample, traffic, units
from halolab.estimating.occupancy import assembled, occupancy_of
from halolab.estimating.operations import Kind
from halolab.estimating.schedule import schedule
from halolab.runtime import limits
from halolab.runtime.launch import Launch


@dataclass(frozen=True, repr=False)
class Estimate:
    """The time of one or more launches on an H100, from a model. It is not a measurement."""

    us: float
    limits: dict[str, float]  # microseconds that each unit needs; they overlap, so do not add them
    explanation: str  # what limits it, and which lesson addresses that
    caveats: tuple[str, ...] = ()  # what the model could not know
    launches: int = 1
    gpu = "H100"

    @property
    def limit(self) -> str:
        """The busiest unit."""
        return max(self.limits, key=self.limits.__getitem__)

    def __repr__(self) -> str:
        time = f"{self.us:,.0f}" if self.us >= 100 else f"{self.us:.3g}"
        launches = f", for {self.launches:,} launches" if self.launches > 1 else ""
        headline = f"Estimated, not measured: {time} µs on an {self.gpu}{launches}."
        return "\n".join([headline, self.explanation, *self.caveats])


def study(launch: Launch) -> units.Work:
    entry, blocks = launch.entry, math.prod(launch.grid)
    occupancy = occupancy_of(launch.compiled, entry, launch.block, launch.shared_mem, "H100")
    if occupancy.registers:
        limits.check_registers(occupancy.registers, launch.block)
    built = assembled(launch.compiled, entry, cards.H100)
    real_code = machine_code.read(built, entry.program) if built else None
    code = real_code or guessed_code.guess(entry.program, entry.function)
    widths = {
        each.origin: each.width
        for stretch in code
        for each in stretch
        if each.origin and each.kind is Kind.SHARED and each.origin.opcode in ("ld", "st")
    }
    taken = sample.take(launch, widths)
    resident = min(occupancy.blocks, math.ceil(blocks / h100.MULTIPROCESSORS))
    moved = traffic.follow(taken, launch.grid, occupancy, resident)
    return units.Work(blocks, resident, taken, schedule(code, taken), moved)


def estimate_launch(launch: Launch) -> Estimate:
    times = units.times(study(launch))
    busy = sum(time**h100.OVERLAP for time in times.values()) ** (1 / h100.OVERLAP)
    return Estimate(
        h100.LAUNCH_US + busy, times, f"Limited by {max(times, key=times.__getitem__)}."
    )


def estimate_launches(launches: Iterable[Launch]) -> Estimate:
    """Launches that run one after another."""
    return total(map(estimate_launch, launches))


def total(estimates: Iterable[Estimate]) -> Estimate:
    """Add up the estimates of launches that run one after another."""
    if not (parts := list(estimates)):
        raise HalolabError("Nothing was launched, so there is no time to estimate.")
    times = {unit: sum(part.limits[unit] for part in parts) for unit in parts[0].limits}
    busiest = max(times, key=times.__getitem__)
    return Estimate(
        sum(part.us for part in parts),
        times,
        max(parts, key=lambda part: part.limits[busiest]).explanation,
        tuple(dict.fromkeys(caveat for part in parts for caveat in part.caveats)),
        sum(part.launches for part in parts),
    )

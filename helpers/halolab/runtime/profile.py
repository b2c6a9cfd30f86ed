"""The counters of one simulated launch."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property

from halolab.runtime.nvrtc import Resources
from halolab.runtime.source import Source
from halolab.simulator.counters import Counters, Counts
from halolab.simulator.ptx import Location


@dataclass(frozen=True, kw_only=True)
class Profile(Counts):
    """Totals as attributes, and the same counts for each source line in `lines`."""

    kernel: str
    shared_bytes: int  # per block, static and dynamic
    by_location: dict[Location, Counts] = field(repr=False)  # headers' lines too
    source: Source = field(repr=False)
    _assemble: Callable[[], Resources | None] = field(repr=False, compare=False)

    @cached_property
    def lines(self) -> dict[int, Counts]:
        """Counts by line number of the .cu file."""
        return {at.line: c for at, c in self.by_location.items() if at.file == self.source.name}

    @property
    def registers(self) -> int | None:
        """Registers per thread on compute capability 9.0; None if the compiler cannot say."""
        resources = self._assemble()
        return resources.registers if resources else None

    @property
    def spills(self) -> int | None:
        """Bytes per thread that did not fit in registers; None if the compiler cannot say."""
        resources = self._assemble()
        return resources.spill_bytes if resources else None

    def __repr__(self) -> str:
        counts = {entry.name: getattr(self, entry.name) for entry in fields(Counts)}
        rows = (f"  {name:<24}{count:>14,}" for name, count in counts.items() if count)
        return "\n".join([f"Profile of {self.kernel}, counted on the simulator", *rows])


def summarize(
    counters: Counters,
    kernel: str,
    shared_bytes: int,
    source: Source,
    assemble: Callable[[], Resources | None],
) -> Profile:
    lines = counters.by_line()
    return Profile(
        **sum(lines.values(), Counter[str]()),
        kernel=kernel,
        shared_bytes=shared_bytes,
        by_location={where: Counts(**counts) for where, counts in lines.items()},
        source=source,
        _assemble=assemble,
    )

"""The counters of one simulated launch."""

from collections import Counter
from dataclasses import dataclass, field, fields
from functools import cached_property

from halolab.compiling.compiler import Compiled, resources
from halolab.compiling.signature import Entry
from halolab.compiling.source import Source
from halolab.runtime import on_simulator
from halolab.runtime.launch import Launch
from halolab.simulator.counters import Counters, Counts
from halolab.simulator.ptx import Location


@dataclass(frozen=True, kw_only=True)
class Profile(Counts):
    """Totals as attributes, and the same counts for each source line in `lines`."""

    kernel: str
    shared_bytes: int  # per block, static and dynamic
    loads: dict[str, int]  # elements that threads loaded from each array argument, in order
    by_location: dict[Location, Counts] = field(repr=False)  # headers' lines too
    _compiled: Compiled = field(repr=False, compare=False)
    _entry: Entry = field(repr=False, compare=False)

    @property
    def source(self) -> Source:
        return self._compiled.source

    @cached_property
    def lines(self) -> dict[int, Counts]:
        """Counts by line number of the .cu file."""
        return {at.line: c for at, c in self.by_location.items() if at.file == self.source.name}

    @property
    def registers(self) -> int | None:
        """Registers per thread on compute capability 9.0; None if the compiler cannot say."""
        found = resources(self._compiled.text, self.kernel)
        return found.registers if found else None

    @property
    def spills(self) -> int | None:
        """Bytes per thread that did not fit in registers; None if the compiler cannot say."""
        found = resources(self._compiled.text, self.kernel)
        return found.spill_bytes if found else None

    def __repr__(self) -> str:
        counts = {entry.name: getattr(self, entry.name) for entry in fields(Counts)}
        rows = (f"  {name:<24}{count:>14,}" for name, count in counts.items() if count)
        return "\n".join([f"Profile of {self.kernel}, counted on the simulator", *rows])


def measure(launch: Launch) -> Profile:
    counters = Counters()
    on_simulator.observe(launch, counters)
    lines = counters.by_line()
    return Profile(
        **sum(lines.values(), Counter[str]()),
        kernel=launch.entry.name,
        shared_bytes=launch.entry.static_shared + launch.shared_mem,
        loads={a.name: counters.loaded[a.name] // a.value.dtype.itemsize for a in launch.arrays},
        by_location={where: Counts(**counts) for where, counts in lines.items()},
        _compiled=launch.compiled,
        _entry=launch.entry,
    )

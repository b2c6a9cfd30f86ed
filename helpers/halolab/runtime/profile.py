"""The counters of one simulated launch."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from halolab.compiling import toolchain
from halolab.compiling.compiler import Compiled
from halolab.compiling.signature import Entry
from halolab.compiling.source import Source
from halolab.runtime import on_simulator
from halolab.runtime.launch import Launch
from halolab.simulator.counters import Chains, Counters, Counts
from halolab.simulator.ptx import Location


@dataclass(frozen=True, kw_only=True)
class Profile(Counts):
    """Totals as attributes, and the same counts for each source line in `lines`."""

    kernel: str
    outputs: int  # elements in the arrays that it wrote to
    shared_bytes: int  # per block, static and dynamic
    longest_chain: int  # the most PTX instructions that one thread executes
    loads: dict[str, int]  # elements that threads loaded from each array argument, in order
    by_location: dict[Location, Counts] = field(repr=False)  # headers' lines too
    left_out: tuple[str, ...] = ()  # the kernels that its plan also launches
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
        found = toolchain.resources(self._compiled.text, self._entry.expression)
        return found.registers if found else None

    @property
    def spills(self) -> int | None:
        """Bytes per thread that did not fit in registers; None if the compiler cannot say."""
        found = toolchain.resources(self._compiled.text, self._entry.expression)
        return found.spill_bytes if found else None

    @property
    def caveat(self) -> str:
        others = " and ".join(self.left_out)
        return others and f"Not counted: the plan also launches {others}."

    def __repr__(self) -> str:
        counts = {entry.name: getattr(self, entry.name) for entry in fields(Counts)}
        counts["longest_chain"] = self.longest_chain
        rows = (f"  {name:<24}{count:>14,}" for name, count in counts.items() if count)
        title = f"Profile of {self.kernel}, counted on the simulator"
        return "\n".join([title, *rows, self.caveat]).rstrip()


def measure(launch: Launch) -> Profile:
    counters, chains = Counters(), Chains()
    written = on_simulator.observe(launch, counters, chains).buffers
    lines = counters.by_line()
    totals: dict[str, Any] = sum(lines.values(), Counter[str]())
    return Profile(
        **totals,
        kernel=launch.entry.name,
        outputs=sum(buffer.value.size for buffer in written),
        shared_bytes=launch.entry.static_shared + launch.shared_mem,
        longest_chain=chains.longest,
        loads={a.name: counters.loaded[a.name] // a.value.dtype.itemsize for a in launch.arrays},
        by_location={where: Counts(**counts) for where, counts in lines.items()},
        _compiled=launch.compiled,
        _entry=launch.entry,
    )


def total(profiles: list[Profile], main: int) -> Profile:
    """The counts of several launches added up. The rest is that of the main one."""
    lines: dict[Location, Counter[str]] = defaultdict(Counter)
    loads: Counter[str] = Counter()
    for each in profiles:
        loads.update(each.loads)
        for where, counts in each.by_location.items():
            lines[where].update(asdict(counts))
    totals: dict[str, Any] = sum(lines.values(), Counter[str]())
    return replace(
        profiles[main],
        **totals,
        kernel=" + ".join(each.kernel for each in profiles),
        longest_chain=sum(each.longest_chain for each in profiles),
        loads=dict(loads),
        by_location={where: Counts(**counts) for where, counts in lines.items()},
    )

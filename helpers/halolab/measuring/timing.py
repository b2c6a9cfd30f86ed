"""Measured times: live on a GPU, otherwise from a recording."""

import datetime
import platform
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from halolab.base.errors import HalolabError
from halolab.compiling import nvrtc
from halolab.estimating import Estimate
from halolab.library import ahead, tuning
from halolab.library.shortlist import runnable
from halolab.measuring import peers, recording
from halolab.measuring.network_work import NetworkWork
from halolab.measuring.peers import Peer
from halolab.measuring.recording import Measurement, Recording
from halolab.measuring.workbench import Workbench
from halolab.plans.plan import Plan
from halolab.runtime import backend, capability, cards, on_gpu, stopwatch
from halolab.runtime.launch import Launch

Contestant = Plan | Peer
ESTIMATED = f"estimated for an {Estimate.gpu}"
_WATCHDOG_US = 2e6
_SLOWEST_PROCESSOR = 3  # a margin for an SM that is older than an H100's

# While `halolab record` runs, every live time is added here, and each is measured only once.
being_recorded: Recording | None = None
# While this is set, nothing is measured. What the recording lacks is noted here, by key: a
# contestant for a time, and a `Subject` for a reading.
found_missing: dict[str, Any] | None = None


@dataclass(frozen=True)
class Timing:
    contestant: Contestant
    entry: Measurement | None  # None if it can be neither measured nor found
    source: str  # "live", when it was recorded, or that it is an estimate
    live: bool
    estimate: Estimate | None = None  # beside the measurement, or for want of one
    is_outdated: bool = False  # recorded with other versions of the library's kernels
    processor: str = ""  # on which it was measured

    @property
    def origin(self) -> str:
        return f"{self.processor}, {self.source}" if self.processor else self.source

    @property
    def estimated(self) -> bool:
        """Whether `us` is an estimate."""
        return self.entry is None and self.estimate is not None

    @property
    def is_known(self) -> bool:
        return self.entry is not None or self.estimate is not None

    @property
    def us(self) -> float:
        """The measured median, else the estimate, else NaN."""
        if self.entry:
            return self.entry.median_us
        return self.estimate.us if self.estimate else float("nan")


def describe(contestant: Contestant) -> str:
    if isinstance(contestant, Peer):
        return f"{contestant.name} on {contestant.problem}"
    main = contestant.launches[contestant.main]
    defines = (f"{k}={v}" for k, v in main.defines.items() if k not in ("SIZES", "REAL"))
    return " ".join([main.file, *defines, "on", repr(contestant.problem)])


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def blank_recording() -> Recording:
    """A recording that describes this machine and holds no times yet."""
    import cupy

    driver = cupy.cuda.runtime.driverGetVersion()
    versions = {
        "CuPy": cupy.__version__,
        "compiler": nvrtc.describe(),
        "driver": f"CUDA {driver // 1000}.{driver % 1000 // 10}",
    }
    today = datetime.date.today().isoformat()
    return Recording(on_gpu.device_name(), cpu_name(), today, versions, stopwatch.METHOD)


def _may_meet_watchdog(contestants: list[Contestant]) -> bool:
    """Going by the H100's times, scaled to this GPU. If so, the user is told."""
    if not (processors := on_gpu.processors_under_watchdog()):
        return False
    entries = recording.load(recording.SHIPPED).entries
    slowdown = _SLOWEST_PROCESSOR * cards.H100.processors / processors
    for contestant in contestants:
        on_cpu = isinstance(contestant, Peer) and contestant.on_cpu
        is_one_call = not (on_cpu or isinstance(contestant.problem, NetworkWork))
        entry = entries.get(contestant.key())
        if entry and is_one_call and entry.median_us * slowdown > _WATCHDOG_US:
            warnings.warn(
                f"This GPU drives a display, whose watchdog ends a kernel after two seconds. "
                f"{entry.what} may take that long here, so these times are recorded ones.",
                stacklevel=5,
            )
            return True
    return False


def can_run_here(contestants: list[Contestant]) -> bool:
    """Whether there is a GPU that can run them all. Times from two GPUs must not be compared."""
    plans = (each for each in contestants if isinstance(each, Plan))
    launches = (launch for plan in plans for launch in plan.rehearse().launches())
    consequence = "these times are recorded or estimated ones"
    return backend.choose() == "gpu" and not capability.is_too_old(launches, consequence)


def may_be_measured(contestant: Contestant) -> bool:
    return can_run_here([contestant]) and not _may_meet_watchdog([contestant])


def time_all(contestants: Iterable[Contestant], recorded: bool = False) -> list[Timing]:
    contestants = list(contestants)
    if found_missing is not None:
        source = being_recorded or recording.load()
        found_missing.update({c.key(): c for c in contestants if c.key() not in source.entries})
        return [_timing(contestant, source, live=False) for contestant in contestants]
    live = not recorded and backend.choose() == "gpu" and not _may_meet_watchdog(contestants)
    source = (being_recorded or blank_recording()) if live else recording.load()
    if live:
        for bench, rivals in benches([c for c in contestants if c.key() not in source.entries]):
            prepare(rivals)
            for contestant in rivals:
                measure(contestant, bench, source)
    return [_timing(contestant, source, live) for contestant in contestants]


def _timing(contestant: Contestant, times: Recording, live: bool) -> Timing:
    on_cpu = isinstance(contestant, Peer) and contestant.on_cpu
    processor = f"one core of {times.cpu}" if on_cpu else times.gpu
    source = "live" if live else f"recorded {times.date}"
    entry = times.entries.get(contestant.key())
    found = Timing(contestant, entry, source, live, processor=processor)
    if not (entry or live or isinstance(contestant, Plan)):
        for key in filter(contestant.is_other_version, reversed(times.entries)):
            source += " with earlier kernels"
            return replace(found, entry=times.entries[key], source=source, is_outdated=True)
    return found


def prepare(contestants: list[Contestant]) -> None:
    """Compile side by side, and before any timing, which loading a kernel would disturb."""
    jobs: tuning.Compilations = {}
    if solved := [p for each in contestants if isinstance(each, Peer) for p in each.solves]:
        ahead.prepare(solved, on_gpu.current_device())
    for contestant in contestants:
        with suppress(HalolabError):  # it is reported when it is measured
            jobs |= _compilations(contestant)
            if isinstance(contestant, Peer):
                contestant.get_ready()
    tuning.compile_side_by_side(jobs.values())


def _compilations(contestant: Contestant) -> tuning.Compilations:
    device = on_gpu.current_device()
    if isinstance(contestant, Peer):
        every = (tuning.compilations(runnable(p, [device]), device) for p in contestant.solves)
        return {work: job for jobs in every for work, job in jobs.items()}
    noted = contestant.rehearse()
    return {
        (each.source.fingerprint(), each.function): partial(_load, launch, device)
        for each, launch in zip(noted.planned, noted.preparers, strict=True)
    }


def _load(launch: Callable[[], Launch], device: int) -> None:
    import cupy

    with cupy.cuda.Device(device):
        on_gpu.LoadedLaunch(launch())


def benches(contestants: list[Contestant]) -> Iterator[tuple[Workbench, list[Contestant]]]:
    """One problem at a time, with its contestants. Its memory is freed before the next."""
    import cupy

    for problem in dict.fromkeys(contestant.problem for contestant in contestants):
        bench = Workbench(problem)
        yield bench, [c for c in contestants if c.problem == problem]
        bench.clear()
        cupy.get_default_memory_pool().free_all_blocks()


def measure(contestant: Contestant, bench: Workbench, into: Recording) -> None:
    if isinstance(contestant, Peer) and contestant.needs_pytorch:
        if not (versions := peers.pytorch_versions()):
            return
        into.versions = versions | into.versions
    with on_gpu.explained_errors():
        if isinstance(contestant, Peer):
            measured = contestant.measure(bench)
        else:
            measured = bench.time_plan(contestant)
    into.entries[contestant.key()] = replace(measured, what=describe(contestant))

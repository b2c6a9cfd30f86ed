"""Run the course to find the times and readings that it shows, and record or list them."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from halolab.base.errors import HalolabError
from halolab.base.workers import StoppedError, Worker
from halolab.course.recording import recorded_parts
from halolab.course.recording.recorded_parts import CoursePart
from halolab.course.recording.recording_worker import Instalment, PartRecorder
from halolab.measuring import bench, ncu, networks, peers, profiling, timing, workloads
from halolab.measuring.comparison import Comparison
from halolab.measuring.profiling import ProfilerJob
from halolab.measuring.recording import Recording
from halolab.runtime import backend, on_gpu, routing

Say = Callable[[str], None]
PartWorker = Worker[Recording, Instalment]

_OVERBOOKING = 1.5
_WORKER_BYTES = 2 << 30  # of the GPU's memory, which also leaves room for the one that measures


def record(
    say: Say,
    earlier: Recording | None = None,
    names: Sequence[str] = (),
    save: Callable[[Recording], None] = lambda so_far: None,
    again: bool = False,
) -> Recording:
    """Measure the named parts on this GPU, except, unless `again`, what an earlier recording has.

    `save` is called whenever there are new times. Failures are raised once all else is measured.
    """
    parts = recorded_parts.find(names)
    _require_a_gpu()
    blank = timing.blank_recording()
    made = _continuing(earlier, blank) if earlier else blank
    failed = _measure(parts, made, say, save, again)
    if "cuDNN" not in made.versions:
        say(f"No time of cuDNN's is recorded. {peers.NO_PYTORCH}")
    if failed:
        raise HalolabError(
            f"These failed, as said above: {', '.join(failed)}. All other times are kept. Add the "
            "rest with `halolab record --missing`."
        )
    is_same = earlier and (made.entries, made.readings) == (earlier.entries, earlier.readings)
    return earlier if earlier and is_same else made


def race(say: Say, names: list[str]) -> tuple[Comparison, list[str]]:
    """The benchmark on this GPU, and the parts that failed.

    All but the forward workloads are measured as for a recording, since that is many times quicker.
    """
    chosen, made = workloads.named(names), timing.blank_recording()
    slow = [name for name in chosen if name not in workloads.WORKLOADS]
    failed = _measure(recorded_parts.find(slow), made, say, lambda so_far: None) if slow else []
    for label, row in bench.contestants(slow).items():
        if label != bench.CUDNN or "cuDNN" in made.versions:
            chosen = [name for name in chosen if name not in row or row[name].key() in made.entries]
    if not chosen:
        raise HalolabError("Nothing was measured, for the reasons above.")
    timing.being_recorded = made
    try:
        return bench.race(chosen), failed
    finally:
        timing.being_recorded = None


def _measure(
    parts: list[CoursePart],
    made: Recording,
    say: Say,
    save: Callable[[Recording], None],
    again: bool = False,
) -> list[str]:
    """Adds to `made`, and returns what failed."""
    if any(part.is_a_network for part in parts):
        if lack := networks.lack():
            say(f"The networks and the first pass are left out: {lack}.")
            parts = [part for part in parts if not part.is_a_network]
        else:
            say("Compiling whole networks takes minutes, and the first times come after that.")
    known = replace(made, entries={}, readings={}) if again else _copy(made)
    jobs: dict[str, ProfilerJob] = {}
    failed, began = [], time.monotonic()
    for part, worker in _ready_workers(parts, known):
        before, turn, failures = len(known.entries), time.monotonic(), None
        while failures is None:
            try:
                grown, failures, unread = worker.ask(known)
            except StoppedError as stop:
                failures = [f"{part.name}: its process ended with status {stop.status}."]
            else:
                jobs |= unread or {}
                known.entries |= grown.entries
                made.entries |= grown.entries
                made.versions = grown.versions | made.versions
                if len(known.entries) > before:
                    save(made)
        new, now = len(known.entries) - before, time.monotonic()
        say(f"{part.name}: {new} new times in {now - turn:.1f} s ({now - began:.0f} s in all)")
        for failure in failures:
            say(failure)
        failed += [part.name] if failures else []
    if jobs:
        failed += _add_readings(made, jobs, say, save)
    return failed


def _add_readings(
    made: Recording, jobs: dict[str, ProfilerJob], say: Say, save: Callable[[Recording], None]
) -> list[str]:
    """Returns what failed. A machine that cannot profile has not failed."""
    began, taken, failed = time.monotonic(), {}, []
    try:
        for key, reading in profiling.take(jobs):
            taken[key] = reading
    except ncu.NoProfilerError as error:
        say(f"{len(jobs)} readings of Nsight Compute are not recorded: {error}")
        return []
    except HalolabError as error:
        say(str(error))
        failed = ["Nsight Compute"]
    if taken:
        made.readings |= taken
        version = ncu.version()
        made.versions["Nsight Compute"] = _both(
            made.versions.get("Nsight Compute", version), version
        )
        save(made)
    say(f"Nsight Compute: {len(taken)} new readings in {time.monotonic() - began:.1f} s")
    return failed


def _copy(made: Recording) -> Recording:
    return replace(made, entries=dict(made.entries), readings=dict(made.readings))


def _both(old: str, new: str) -> str:
    return old if new in old.split(" or ") else f"{old} or {new}"


def _require_a_gpu() -> None:
    if backend.choose() != "gpu":
        gpu = backend.gpu_availability()
        why = (
            "HALOLAB_BACKEND chooses the simulator."
            if gpu.usable
            else f"{gpu.reason}. {gpu.remedy}"
        )
        raise HalolabError(f"Times come only from a real GPU, and {why}")


def _ready_workers(
    parts: list[CoursePart], known: Recording
) -> Iterator[tuple[CoursePart, PartWorker]]:
    """Each is given while no other is busy. None ends sooner, since that would disturb the GPU."""
    for together in _rounds(parts):
        with contextlib.ExitStack() as running:
            workers: list[PartWorker] = []
            for part in together:
                prepare = partial(PartRecorder, part, known)
                workers.append(Worker(prepare, settings=part.settings, quiet=False))
                running.callback(workers[-1].close)
            for worker in workers:
                with contextlib.suppress(StoppedError):  # which asking it raises again
                    worker.wait_until_ready()
            yield from zip(together, workers, strict=True)


def _rounds(parts: list[CoursePart]) -> Iterator[list[CoursePart]]:
    """As many at a time as keep the cores busy. More would only delay the first times."""
    cores = _OVERBOOKING * (os.cpu_count() or 1)
    most = on_gpu.free_bytes() // _WORKER_BYTES
    together: list[CoursePart] = []
    for part in parts:
        together.append(part)
        if len(together) >= most or sum(each.cores for each in together) >= cores:
            yield together
            together = []
    yield together


def _continuing(earlier: Recording, blank: Recording) -> Recording:
    """A copy whose heading is true of its own times and of those that this machine will add."""
    if earlier.gpu != blank.gpu:
        raise HalolabError(
            f"That recording is from {earlier.gpu}, and this GPU is {blank.gpu}. A recording "
            "holds one GPU's times: record into another file."
        )
    first_day = earlier.date.partition(" to ")[0]
    return replace(
        _copy(earlier),
        cpu=_both(earlier.cpu, blank.cpu),
        date=first_day if first_day == blank.date else f"{first_day} to {blank.date}",
        versions=earlier.versions
        | {k: _both(earlier.versions.get(k, v), v) for k, v in blank.versions.items()},
    )


def missing(names: Sequence[str] = ()) -> list[str]:
    """What the recording in use has no time or no reading for. This needs no GPU."""
    found: dict[str, str] = {}
    with routing.routed(backend="sim"):
        for part in recorded_parts.find(names):
            lacking, unread, failures = recorded_parts.lacking(part)
            if failures:
                raise HalolabError(failures[0])
            found |= {key: timing.describe(contestant) for key, contestant in lacking.items()}
            found |= {key: f"Nsight Compute: {each.describe()}" for key, each in unread.items()}
    return list(found.values())

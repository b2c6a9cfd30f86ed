"""Find every time that the course shows, by running it: to record them, or to list missing ones."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from halolab import exercise_times, notebook
from halolab.checking.exercises import EXERCISES
from halolab.course import lessons
from halolab.errors import HalolabError
from halolab.measuring import bench, comparison, timing
from halolab.measuring.recording import Recording
from halolab.runtime import backend
from halolab.runtime.planning import setting

Say = Callable[[str], None]


def record(say: Say, earlier: Recording | None = None) -> Recording:
    """Measure every time on this GPU, except those that an earlier recording has."""
    if backend.choose() != "gpu":
        gpu = backend.gpu_availability()
        why = (
            "HALOLAB_BACKEND chooses the simulator."
            if gpu.usable
            else f"{gpu.reason}. {gpu.remedy}"
        )
        raise HalolabError(f"Times come only from a real GPU, and {why}")
    blank = timing.blank_recording()
    made = timing.being_recorded = _continuing(earlier, blank) if earlier else blank
    try:
        results = _run_everything(lambda name: say(f"{name}: {len(made.entries)} times so far"))
    finally:
        timing.being_recorded = None
    for note in bench.omissions(results):
        say(note)
    return earlier if earlier and made.entries == earlier.entries else made


def _continuing(earlier: Recording, blank: Recording) -> Recording:
    """A copy whose heading is true of its own times and of those that this machine will add."""
    if earlier.gpu != blank.gpu:
        raise HalolabError(
            f"That recording is from {earlier.gpu}, and this GPU is {blank.gpu}. A recording "
            "holds one GPU's times: record into another file."
        )

    def both(old: str, new: str) -> str:
        return old if new in old.split(" or ") else f"{old} or {new}"

    first_day = earlier.date.partition(" to ")[0]
    return replace(
        earlier,
        cpu=both(earlier.cpu, blank.cpu),
        date=first_day if first_day == blank.date else f"{first_day} to {blank.date}",
        versions=earlier.versions
        | {k: both(earlier.versions.get(k, v), v) for k, v in blank.versions.items()},
        entries=dict(earlier.entries),
    )


def missing() -> list[str]:
    """What the recording in use has no time for. This needs no GPU."""
    found = timing.found_missing = {}
    try:
        with setting(backend.preferred, "sim"):
            _run_everything(lambda name: None)
    finally:
        timing.found_missing = None
    return list(found.values())


def _run_everything(done: Say) -> comparison.Comparison:
    """Returns the benchmark's results."""
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.utils.capture import capture_output

    shell: Any = InteractiveShell.instance()
    notebook.install(shell)
    shell.display_formatter.active_types = ["text/plain"]
    for path in lessons.find():
        shell.reset(new_session=False)
        for cell in (cell for cell in lessons.read(path).cells if cell.cell_type == "code"):
            with contextlib.chdir(path.parent), capture_output():
                result = shell.run_cell(cell.source)
            if not result.success:
                error = result.error_before_exec or result.error_in_exec
                raise HalolabError(
                    f"{path.name} failed with {error!r} in this cell:\n{cell.source}"
                )
        done(path.stem)
    for name in EXERCISES:
        comparison.compare(exercise_times.rivals(name))
    done("exercises")
    return bench.race()

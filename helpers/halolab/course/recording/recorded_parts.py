"""The parts of the course that show times: lessons, exercises and the benchmark's rows."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from halolab.base import workers
from halolab.base.errors import HalolabError
from halolab.course import lessons, notebook
from halolab.exercises.catalogue import EXERCISES
from halolab.measuring import bench, comparison, timing, workloads
from halolab.measuring.readings import Subject
from halolab.measuring.timing import Contestant
from halolab.measuring.workloads import EVERY, GRADIENTS, GROUPS, NETWORKS, STARTS, WORKLOADS
from halolab.problems.layer import Layer


class CoursePart(NamedTuple):
    name: str
    run: Callable[[], list[str]]  # asks for each of its times, and returns what went wrong
    is_a_lesson: bool = False
    cores: int = 1  # about how many it keeps busy while it compiles
    settings: dict[str, str] | None = None  # for its process
    is_a_network: bool = False


class Lacking(NamedTuple):
    times: dict[str, Contestant]  # by key
    readings: dict[str, Subject]
    failures: list[str]


def find(names: Sequence[str] = ()) -> list[CoursePart]:
    # Together, since a process takes seconds to load cuDNN's kernels.
    peers = CoursePart("peers", partial(_race, list(WORKLOADS), ours=False, theirs=True))
    groups: dict[str, Callable[[], list[CoursePart]]] = {
        "lessons": lambda: [*map(_lesson, lessons.find()), *_exercises()],
        "bench": lambda: find(list(GROUPS)),
        "forward": lambda: [*map(_row, WORKLOADS), peers],
        "peers": lambda: [peers],
        "exercises": _exercises,
    }
    found: list[CoursePart] = []
    for name in names or ("lessons", "bench"):
        if name in groups:
            found += groups[name]()
        elif name in WORKLOADS:
            found.append(_row(name, theirs=True))
        elif name not in EVERY and name not in GROUPS:
            try:
                found += map(_lesson, lessons.find([name]))
            except HalolabError as error:
                others = f"Or give {', '.join(groups | GROUPS)}, or a workload such as resnet-56."
                raise HalolabError(f"{error} {others}") from None
    found += _slow_rows(workloads.named(name for name in names if name in EVERY or name in GROUPS))
    return list({part.name: part for part in found}.values())


def lacking(part: CoursePart) -> Lacking:
    """Run it without measuring, to find what has no time or no reading."""
    found = timing.found_missing = {}
    try:
        failures = part.run()
    finally:
        timing.found_missing = None
    unread = {key: each for key, each in found.items() if isinstance(each, Subject)}
    return Lacking({key: found[key] for key in found if key not in unread}, unread, failures)


def _lesson(path: Path) -> CoursePart:
    return CoursePart(path.stem, partial(_run_lesson, path.resolve()), is_a_lesson=True)


def _exercises() -> list[CoursePart]:
    """Those that are timed on one problem stay together, since they share its reference."""
    alike: dict[str, list[str]] = {}
    for name in EXERCISES:
        try:
            if problem := EXERCISES[name].timed_on:
                alike.setdefault(repr(problem), []).append(name)
        except HalolabError:  # its part reports that
            alike[name] = [name]
    return [CoursePart(", ".join(each), partial(_time_exercises, each)) for each in alike.values()]


def _row(name: str, theirs: bool = False) -> CoursePart:
    cores = 3 if isinstance(WORKLOADS[name], Layer) else 1
    return CoursePart(name, partial(_race, [name], ours=True, theirs=theirs), cores=cores)


def _slow_rows(names: list[str]) -> list[CoursePart]:
    """A network's two sides compile in a process each. Gradients share one, which starts more."""
    cores, parts = workers.cores(), []
    shared = {workers.CORES: str(max(2, cores // 2)), "TORCHINDUCTOR_COMPILE_THREADS": "4"}
    for name in (name for name in names if name in NETWORKS):
        for ours, label in (True, name), (False, f"{name}'s peers"):
            race = partial(_race, [name], ours=ours, theirs=not ours)
            parts.append(CoursePart(label, race, settings=shared, is_a_network=True))
    for group in GRADIENTS, STARTS:
        if members := [name for name in names if name in group]:
            race = partial(_race, members, ours=True, theirs=True)
            label, settings = workloads.briefly(members), {workers.CORES: str(cores)}
            parts.append(CoursePart(label, race, settings=settings, is_a_network=group is STARTS))
    return parts


@contextlib.contextmanager
def noting(failures: list[str], what: str) -> Iterator[None]:
    """A failure is noted, so that the times after it are not lost."""
    try:
        yield
    except Exception as error:
        failures.append(f"{what}: {error if isinstance(error, HalolabError) else repr(error)}")


def _run_lesson(path: Path) -> list[str]:
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.utils.capture import capture_output

    shell: Any = InteractiveShell.instance()
    notebook.install(shell)
    shell.display_formatter.active_types = ["text/plain"]
    shell.reset(new_session=False)
    failures = []
    for cell in (cell for cell in lessons.read(path).cells if cell.cell_type == "code"):
        with contextlib.chdir(path.parent), capture_output():
            result = shell.run_cell(cell.source)
        if not result.success:
            error = result.error_before_exec or result.error_in_exec
            if isinstance(error, KeyboardInterrupt):
                raise error
            failures.append(f"{path.name} failed with {error!r} in this cell:\n{cell.source}")
    return failures[:1]  # the others may only follow from it


def _time_exercises(names: list[str]) -> list[str]:
    failures: list[str] = []
    for name in names:
        with noting(failures, name):
            if rivals := EXERCISES[name].rivals():
                comparison.compare(rivals)
    return failures


def _race(names: list[str], ours: bool, theirs: bool) -> list[str]:
    failures: list[str] = []
    for name in names:
        with noting(failures, name):
            comparison.compare(bench.contestants([name], ours=ours, theirs=theirs))
    return failures

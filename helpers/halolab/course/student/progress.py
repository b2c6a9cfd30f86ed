"""How far a student is: the status of everything that the lessons ask, and what is next."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.base.installation import command
from halolab.base.workers import Allowance
from halolab.course import places, syllabus, workspace
from halolab.course.marker import Marker
from halolab.course.student import statuses
from halolab.course.syllabus import Lesson
from halolab.exercises.exercise import Exercise
from halolab.exercises.verdict import Status

ALLOWANCE = Allowance(seconds=120, idle_seconds=60)  # for one file
Announce = Callable[[str], None]


@dataclass(frozen=True)
class Progress:
    lessons: list[Lesson]
    status: dict[str, Status]
    unbegun: dict[str, str]  # each stage that is the next of its project, and what it builds on

    def next(self) -> tuple[Lesson, Exercise] | None:
        """The first thing left to do. Stretch exercises come after all the others."""
        left = [(lesson, item) for lesson in self.lessons for item in lesson.items]
        left = [(lesson, item) for lesson, item in left if not self.status[item.name].passed]
        return min(left, key=lambda pair: pair[1].stretch, default=None)

    def score(self) -> str:
        done = sum(status.passed for status in self.status.values())
        return f"{done} of {len(self.status)} done."

    def lines(self) -> list[str]:
        width = max(map(len, self.status), default=0)
        notes = {
            name: f"; `{command(f'begin {name}')}` starts it from {earlier}"
            for name, earlier in self.unbegun.items()
        }
        lines = [
            f"{name:{width}}  {status}{notes.get(name, '')}" for name, status in self.status.items()
        ]
        if following := self.next():
            lesson, item = following
            return [*lines, "", f"{self.score()} Next: {item.name}, in {lesson.file or item.file}"]
        return [*lines, "", self.score()]


def _status_of_a_cell(folder: Path, item: Exercise, printed: str) -> Status:
    """A notebook that was run elsewhere has no record of a status but its cell's saved heading."""
    found = [statuses.find(folder, item, "") or Status.NOT_STARTED]
    for line in [line for line in printed.splitlines() if line.startswith(f"{item.name}: ")][-1:]:
        fitting = (status for status in Status if line.startswith(item.verdict(status).heading))
        found.append(next(fitting, Status.WRONG))  # whose heading may have the answer in it
    return min(found, key=lambda status: status.rank)


def _without_withheld(folder: Path, lesson: Lesson, originals: dict[str, bytes]) -> Lesson:
    """A lesson may pose an exercise that the instructor has held back."""
    given = [
        item
        for item in lesson.items
        if item.file is None or item.file in originals or (folder / item.file).is_file()
    ]
    return replace(lesson, items=given)


def of(folder: Path, marking: Announce | None = lambda name: None) -> Progress:
    """`marking` is told of each changed file before it is marked. With None, none is."""
    folder = folder.resolve()
    lessons = syllabus.lessons_of(folder)
    originals = places.originals(folder)
    if material.is_handout(folder):
        lessons = [_without_withheld(folder, lesson, originals) for lesson in lessons]

    def status_of(item: Exercise, lesson: Lesson) -> Status:
        if item.file is None:
            return _status_of_a_cell(folder, item, lesson.printed[item.name])
        if not (folder / item.file).is_file():
            return Status.MISSING
        if workspace.is_as_given(folder, item.file, originals):
            return Status.NOT_STARTED
        key = statuses.key_of(folder, item)
        status = statuses.find(folder, item, key)
        if status is None and marking:
            marking(item.name)
            # If the marker fails, the file's cell says why. A read-only folder is only slower.
            with suppress(HalolabError, OSError):
                status = marker.mark(item, folder / item.file).status
                statuses.store(folder, item, status, key)
        return status or Status.UNMARKED

    with closing(Marker(folder, ALLOWANCE)) as marker:
        found = {item.name: status_of(item, each) for each in lessons for item in each.items}
    unbegun = {
        item.name: item.earlier[0]
        for lesson in lessons
        for item in lesson.items
        if item.earlier
        and found.get(item.earlier[0]) not in (None, Status.NOT_STARTED, Status.MISSING)
        and workspace.is_as_given(folder, str(item.file), originals)
    }
    return Progress(lessons, found, unbegun)

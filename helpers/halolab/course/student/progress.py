"""How far a student is: the status of everything that the lessons ask, and what is next."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from halolab.base import material
from halolab.course import places, syllabus, workspace
from halolab.course.student import marker, statuses
from halolab.course.syllabus import Item, Lesson
from halolab.exercises.marking import FIXED, NOT_STARTED, OVER_BUDGET, SOLVED, WRONG

MISSING, UNMARKED = "missing", "changed, not marked yet"
Announce = Callable[[str], None]


@dataclass(frozen=True)
class Progress:
    lessons: list[Lesson]
    status: dict[str, str]

    def is_done(self, item: Item) -> bool:
        return self.status[item.name] in (SOLVED, FIXED)

    def next(self) -> tuple[Lesson, Item] | None:
        """The first thing left to do. Stretch exercises come after all the others."""
        left = [(lesson, item) for lesson in self.lessons for item in lesson.items]
        left = [(lesson, item) for lesson, item in left if not self.is_done(item)]
        return min(left, key=lambda pair: pair[1].stretch, default=None)

    def score(self) -> str:
        done = [item for lesson in self.lessons for item in lesson.items if self.is_done(item)]
        return f"{len(done)} of {len(self.status)} done."

    def lines(self) -> list[str]:
        width = max(map(len, self.status), default=0)
        lines = [f"{name:{width}}  {status}" for name, status in self.status.items()]
        if following := self.next():
            lesson, item = following
            return [*lines, "", f"{self.score()} Next: {item.name}, in {lesson.file or item.file}"]
        return [*lines, "", self.score()]


def status_in(printed: str, name: str) -> str | None:
    """What a cell's line `NAME: ...` says of an answer. None if it says that there is none."""
    verdicts = re.findall(rf"^{re.escape(name)}: (.*)", printed, re.M)
    if not verdicts or verdicts[-1].startswith((NOT_STARTED, "not answered")):
        return None
    if verdicts[-1].startswith(OVER_BUDGET):
        return OVER_BUDGET
    return SOLVED if verdicts[-1].startswith((SOLVED, "right")) else WRONG


def _status_of_a_cell(folder: Path, item: Item) -> str:
    found = statuses.find(folder, item, ""), status_in(item.saved_output, item.name)
    return next((status for status in (SOLVED, OVER_BUDGET, WRONG) if status in found), NOT_STARTED)


def _status(folder: Path, item: Item, originals: dict[str, bytes], marking: Announce | None) -> str:
    if item.file is None:
        return _status_of_a_cell(folder, item)
    if not (folder / item.file).is_file():
        return MISSING
    if workspace.is_as_given(folder, item.file, originals):
        return NOT_STARTED
    key = statuses.key_of(folder, item)
    if stored := statuses.find(folder, item, key):
        return stored
    if marking is None:
        return UNMARKED
    marking(item.name)
    if not (status := marker.status_of(folder, item.file)):
        return UNMARKED
    with suppress(OSError):  # a folder that cannot be written is only slower
        statuses.store(folder, item, status, key)
    return status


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
    originals, status = places.originals(folder), {}
    if material.is_handout(folder):
        lessons = [_without_withheld(folder, lesson, originals) for lesson in lessons]
    for lesson in lessons:
        for item in lesson.items:
            status[item.name] = _status(folder, item, originals, marking)
    return Progress(lessons, status)

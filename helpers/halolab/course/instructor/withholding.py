"""Choose what of an instructor's course folder goes to students, and in what form.

Nothing here looks for answers. A file goes as the package has it, or as it was last handed out,
unless the instructor has named it or the change to it cannot be code.
"""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from halolab.base import digests, material
from halolab.compiling.text import decode
from halolab.course import files, handout, manifest
from halolab.course.grading import entries, results
from halolab.course.instructor import blanking, harmless
from halolab.course.manifest import version_of
from halolab.course.student import contents
from halolab.exercises import verifying
from halolab.exercises.catalogue import FOLDER, Catalog
from halolab.measuring import recording

LAST = ".halolab/handed-out"  # the instructor's lessons and kernels, as students last got them
PARTS = (*files.PARTS, recording.FILE_NAME)
_MAX_BYTES = 100 << 20  # of one file
_LESSON = re.compile(r"notebooks/\d[^/]*\.ipynb")
_REASONS = {  # for which a file must be named itself, and not only its folder
    r"(?<![a-z])(solutions?|solns?|solved|answers)(?![a-z])": "its name says that it is a solution",
    r"(~|#|\.(old(-\d+)?|bak|backup|orig|swp|tmp))$": "it is a backup",
    r"[ _-]copy ?\d*\.|(^|/)backups?/": "it is a copy",
    entries.ARCHIVE.pattern: "an archive may hold anything",
    r"(^|/)(grades(-[\w-]+)?|ranking)\.csv$": "it holds marks",
    rf"(^|/)({results.REPORT}$|{results.FEEDBACK}/)": "it holds marks",
    r"\.(html?|pdf|rtf|docx?|pptx?|od[tp])$": "a document may show code or saved outputs",
}


@dataclass
class Selection:
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what was left out or put back, and why
    held: list[str] = field(default_factory=list)  # files that have more to give if they are named
    own: list[str] = field(default_factory=list)  # the files that are not the package's
    older: list[str] = field(default_factory=list)  # unchanged files of an earlier package
    obstacles: list[str] = field(default_factory=list)  # each would give an answer away


def select(
    course: Path, added: Sequence[str], without: Sequence[str], shipped: Mapping[str, bytes]
) -> Selection:
    """`added` and `without` are paths within the course. `shipped` has the package's files."""
    selector, parts = _Selector(course, added, shipped), [*PARTS, *added]
    for name in dict.fromkeys(name for part in parts for name in selector.walk(course / part)):
        if not any(map(PurePosixPath(name).is_relative_to, without)):
            selector.consider(name)
    known = {Path(part).parts[0] for part in (*parts, *without, contents.FILE, material.HANDOUT)}
    if others := sorted(n for n in os.listdir(course) if n not in known and not n.startswith(".")):
        selector.leave_out(", ".join(others), "name with --add what is for students")
    return selector.chosen


def remember(course: Path, chosen: Selection) -> None:
    """What was released once need not be named again, and later edits give way to it."""
    for name, data in chosen.files.items():
        if name in chosen.own and any(map(PurePosixPath(name).is_relative_to, PARTS)):
            files.write(course / LAST, {name: data})
        elif (course / LAST / name).is_file():
            (course / LAST / name).unlink()


class _Selector:
    def __init__(self, course: Path, added: Sequence[str], shipped: Mapping[str, bytes]) -> None:
        self.course, self.added, self.shipped = course, added, shipped
        self.catalog = Catalog(course)
        self.exercises = set(self.catalog.names("exercise"))
        self.given = manifest.read(course)
        lessons = (name for name in shipped if name.endswith(".ipynb"))
        self.questions = {q for name in lessons for q in blanking.questions_in(name, shipped[name])}
        self.chosen = Selection()

    def leave_out(self, name: str, why: str) -> None:
        self.chosen.notes.append(f"Left out {name}: {why}.")

    def walk(self, path: Path) -> Iterator[str]:
        name = path.relative_to(self.course).as_posix()
        if files.is_hidden(name) or files.is_withheld(path, self.course):
            return
        if path.is_dir() and path.is_symlink() and name not in PARTS:
            self.leave_out(name, "it is a link to a folder")
        elif path.is_dir():
            for child in sorted(path.iterdir()):
                yield from self.walk(child)
        elif path.is_file():
            yield name

    def is_of_an_exercise(self, name: str, suffix: str) -> bool:
        path = Path(name)
        has_a_skeleton = (self.course / path).with_suffix(".cu").is_file()
        is_of_one = path.parent == FOLDER and path.stem in self.exercises and has_a_skeleton
        return is_of_one and path.suffix == suffix

    def is_named(self, name: str, data: bytes) -> bool:
        """A folder's name stands for its new files that hold no kernel code."""
        if name in self.added:
            return True
        is_inside = any(map(PurePosixPath(name).is_relative_to, self.added))
        is_new = name not in self.shipped and Path(name).parent != FOLDER
        return is_inside and is_new and not harmless.has_kernel_code(name, decode(data))

    def last(self, name: str) -> bytes | None:
        copy = self.course / LAST / unicodedata.normalize("NFC", name)
        return copy.read_bytes() if copy.is_file() else None

    def reason_to_leave_out(self, name: str) -> str | None:
        if not handout.is_portable(name):
            return "its name would not work on every system"
        if (self.course / name).stat().st_size > _MAX_BYTES:
            return f"it is larger than {_MAX_BYTES >> 20} MB"
        is_posed = any(self.is_of_an_exercise(name, suffix) for suffix in (".cu", ".py"))
        if is_posed or name in self.shipped or name in self.added or self.last(name) is not None:
            return None
        if Path(name).parent == FOLDER and name.endswith(".cu"):
            return "no specification makes it an exercise"
        return next((why for odd, why in _REASONS.items() if re.search(odd, name, re.I)), None)

    def consider(self, name: str) -> None:
        if why := self.reason_to_leave_out(name):
            return self.leave_out(name, why)
        data = (self.course / name).read_bytes()
        if name.lower().endswith(".ipynb"):
            self.notebook(name, data)
        elif self.is_of_an_exercise(name, ".cu"):
            self.skeleton(name, data)
        elif self.is_of_an_exercise(name, ".py") and f"{name[:-3]}.cu" not in self.chosen.files:
            self.leave_out(name, "its skeleton is not handed out")
        else:
            self.file(name, data, self.last(name) or self.shipped.get(name))

    def take(self, name: str, data: bytes) -> None:
        name = unicodedata.normalize("NFC", name)
        self.chosen.files[name] = data
        if not self.is_ours(name, data):
            (self.chosen.older if self.is_as_given(name, data) else self.chosen.own).append(name)

    def is_ours(self, name: str, data: bytes) -> bool:
        if name.endswith(".ipynb") or name not in self.shipped:
            return data == self.shipped.get(name)
        return version_of(name, data).is_among([version_of(name, self.shipped[name])])

    def is_as_given(self, name: str, data: bytes) -> bool:
        """Whether it is unchanged from an older package."""
        given = manifest.earlier(self.given, name)
        return self.is_older(name) and version_of(name, data).is_among(given)

    def is_older(self, name: str) -> bool:
        """Whether the package has another version than the one that this folder was given."""
        if not (given := manifest.earlier(self.given, name)):
            return False
        return name not in self.shipped or not version_of(name, self.shipped[name]).is_among(given)

    def may_go(self, name: str, data: bytes, earlier: bytes | None) -> bool:
        if self.is_named(name, data) or self.is_ours(name, data) or self.is_as_given(name, data):
            return True
        text = decode(data).replace("\r\n", "\n")
        before = decode(earlier or b"").replace("\r\n", "\n")
        if name == recording.FILE_NAME:
            return data == earlier or "__global__" not in text
        if self.is_of_an_exercise(name, ".py") and name not in self.shipped:
            return harmless.in_specification(text, before)  # students need it to mark
        if earlier is None:
            return False
        if name.endswith((".cu", ".cuh")):
            return harmless.in_cuda(text, before)
        if name.endswith(".md"):
            return harmless.in_markdown(text, before)
        return data == earlier

    def file(self, name: str, data: bytes, earlier: bytes | None) -> None:
        if self.may_go(name, data, earlier):
            return self.take(name, data)
        self.chosen.held.append(name)
        if earlier is not None:
            self.take(name, earlier)

    def notebook(self, name: str, data: bytes) -> None:
        ours, last, is_named = self.shipped.get(name), self.last(name), self.is_named(name, data)
        blanker = blanking.Blanker(name, data, ours, last)
        if not self.is_as_given(name, data):
            blanker.hold_back(is_named, self.questions)
        is_new = not (ours or last or is_named or self.is_as_given(name, data))
        if is_new and (blanker.needs_naming or not _LESSON.fullmatch(name)):
            return self.chosen.held.append(name)  # all of it: half a lesson would not run
        if blanker.needs_naming:
            self.chosen.held.append(name)
        if blanker.needs_naming and ours and not last and self.is_older(name):
            self.chosen.notes.append(
                f"{name} is from an older halolab, so each cell counts as changed that differs "
                "from today's."
            )
        for number, why in blanker.held.items():
            self.chosen.notes.append(f"Held back cell {number} of {name}: {why}.")
        self.take(name, blanker.result(is_named, self.is_older(name)))

    def skeleton(self, name: str, data: bytes) -> None:
        file, earlier = self.course / name, self.last(name) or self.shipped.get(name)
        if digests.is_listed(name, data) or version_of(name, data).is_among(
            manifest.released(name)
        ):
            return self.take(name, data)
        if earlier is None and harmless.is_empty(decode(data)):
            earlier = data
        would_go = earlier is None or self.may_go(name, data, earlier)
        if would_go and verifying.as_handed_in(file.stem, file, self.catalog).passed:
            self.chosen.obstacles.append(f"{name}: it passes. Take the answer out of it.")
        self.file(name, data, earlier)

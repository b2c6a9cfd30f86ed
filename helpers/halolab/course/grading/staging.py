"""Copy one submission's source files to a scratch folder. Nothing else of it is ever written.

The marker is then confined to that folder, so no student's file can include another's.
"""

import hashlib
import itertools
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from halolab.base.errors import HalolabError
from halolab.compiling.text import MAX_FILE_BYTES, decode
from halolab.course.grading import entries, names, solutions
from halolab.course.grading.entries import READ_ERRORS, Member
from halolab.course.grading.exports import Submission
from halolab.exercises.catalogue import BUILT_IN

MAX_BYTES = 64 << 20  # of source files in one submission
MAX_ARCHIVE_BYTES = 1 << 30  # of its archives, which may hold data or a whole environment too
MAX_FILES = 5000  # source files and archives in one submission
MAX_DEPTH = 3  # archives within archives
_LONGEST_PART, _LONGEST_PATH = 240, 250 if os.name == "nt" else 1000  # in bytes
_HEADER = re.compile(r".*\.(cuh|h|hh|hpp|hxx|inc|inl|c|cc|cpp)", re.I)
_INCLUDE = re.compile(r'#\s*include\s*[<"]([^>"\n]+)')
_COPY_NUMBER = re.compile(r"(-\d+| ?\(\d+\))(?=\.\w+$)")
_UNPORTABLE = re.compile(r'[<>:"/\\|?*]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)
_UNGRADED_FILES = [name for name, each in BUILT_IN.items() if each.file and each.why_ungraded]


class Note(NamedTuple):
    file: str
    text: str
    matters: bool = False  # it may have cost a mark
    meant_for: str | None = None  # it matters too if this exercise has no attempt


class Answer(NamedTuple):
    entry: Member
    path: Path | None  # None if it is refused
    refusal: str = ""


@dataclass
class Staged:
    folder: Path
    answers: dict[str, list[Answer]] = field(default_factory=dict)  # the likeliest first
    others: dict[Path, Member] = field(default_factory=dict)  # they count only if included
    choices: list[str] = field(default_factory=list)
    ignored: list[Note] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    paths: list[tuple[str, ...]] = field(default_factory=list)
    is_damaged: bool = False  # part of it is absent or cannot be read
    is_cut_short: bool = False  # a limit of ours kept part of it from being read


class _PastLimitError(Exception):
    """Nothing more of this submission is read."""


def machine_fault(what: object) -> HalolabError:
    return HalolabError(
        f"Grading stopped at a fault of this machine ({what}). Nobody was marked, and earlier "
        "results are as they were."
    )


def portable(name: str) -> str:
    """A name that is one part of a path, on every system."""
    name = _UNPORTABLE.sub("_", name)
    try:
        return os.fsdecode(os.fsencode(name))
    except UnicodeError:  # the locale lacks a letter
        return os.fsdecode(name.encode())


def stage(
    submission: Submission, folder: Path, exercises: Collection[str], solved: Collection[str]
) -> Staged:
    """`solved` has the digests of the course's solutions."""
    folder.mkdir()
    staged = Staged(folder, problems=list(submission.problems), is_damaged=submission.is_absent)
    stager = _Stager(staged, exercises)
    # Archives come last, so that one which is too large hides no plain file.
    for entry in sorted(submission.entries, key=lambda entry: entry.is_archive):
        try:
            stager.add(entry, depth=0)
        except _PastLimitError as limit:
            staged.problems.append(f"{entry.shown} was not read to its end: {limit}")
            staged.is_cut_short = True
    stager.sort_out(solved)
    for name, answers in staged.answers.items():
        answers.sort(key=lambda answer: names.preference(answer.entry.parts, name))
    _restore_header_names(staged)
    return staged


def included_by(file: Path) -> set[str]:
    return {Path(name).name for name in _INCLUDE.findall(decode(file.read_bytes()))}


def _restore_header_names(staged: Staged) -> None:
    """Canvas calls a header tile-1.cuh when it is handed in again, which breaks its include."""
    numbered = [path for path in staged.others if _COPY_NUMBER.search(path.name)]
    if not numbered:
        return
    answers = [answer.path for each in staged.answers.values() for answer in each if answer.path]
    included = {name for file in (*answers, *staged.others) for name in included_by(file)}
    for path in sorted(numbered, key=lambda path: (len(path.name), path.name), reverse=True):
        plain = path.with_name(_COPY_NUMBER.sub("", path.name))
        if plain.name in included and path.name not in included and not plain.exists():
            entry = staged.others[path.rename(plain)] = staged.others.pop(path)
            staged.choices.append(f"{entry.shown} for the header {plain.name}")


def _link_refusal(entry: Member) -> str:
    if entry.on_disk is None or not entry.on_disk.is_symlink():
        return ""
    root = Path(os.path.realpath(entry.on_disk.parents[len(entry.parts) - 1]))
    target, link = Path(os.path.realpath(entry.on_disk)), f"The link {entry.parts[-1]}"
    is_among_others = entry.on_disk.name != entry.parts[-1]  # in a flat export
    if is_among_others or not target.is_relative_to(root):
        return f"{link} leads outside the submission."
    if "solutions" in map(str.lower, target.relative_to(root).parts[:-1]):
        return f"{link} leads into solutions/, which does not count as an answer."
    return ""


class _Stager:
    def __init__(self, staged: Staged, exercises: Collection[str]) -> None:
        self.staged, self.exercises = staged, exercises
        self.files = self.size = self.archive_size = 0
        self.written: dict[Path, Member] = {}

    def ignore(
        self, entry: Member, why: str, matters: bool = False, meant_for: str | None = None
    ) -> None:
        self.staged.ignored.append(Note(entry.shown, why, matters, meant_for))

    def add(self, entry: Member, depth: int) -> None:
        if entry.is_folder:
            return
        file = entry.parts[-1]
        meant_for = None
        if not names.is_a_lessons(entry.parts):
            meant_for = names.nearly_for(file, self.exercises)
        if tool := entry.tool_part:
            return self.ignore(entry, f"{tool} is made by a program")
        if ("kernels", solutions.NAME) in itertools.pairwise(map(str.lower, entry.parts[:-1])):
            why = "files in kernels/solutions/ do not count as answers"
            return self.ignore(entry, why, meant_for=next(iter(self.answered(entry)), None))
        self.staged.paths.append(entry.parts)
        if (ungraded := names.exercises_of(file, _UNGRADED_FILES)) and not self.answered(entry):
            return self.ignore(entry, f"it is {BUILT_IN[ungraded[0]].why_ungraded}")
        if file.lower().endswith((".py", ".ipynb")):
            return self.ignore(entry, "it is Python, which the grader never runs", False, meant_for)
        if refusal := _link_refusal(entry):
            if self.answered(entry):
                return self.keep(Answer(entry, None, refusal))
            return self.ignore(entry, refusal.rstrip("."), matters=True)
        if not (entry.is_archive or names.is_cuda(file) or _HEADER.fullmatch(file)):
            why = entry.refusal or "it is not a .cu file or a header"
            return self.ignore(entry, why, bool(entry.refusal), meant_for)
        try:
            self.read(entry, depth)
        except READ_ERRORS as error:
            why = getattr(error, "strerror", None) or str(error)
            if entries.is_the_machines(error):
                raise machine_fault(f"cannot read {entry.shown}: {why}") from None
            self.staged.problems.append(f"{entry.shown} cannot be read: {why}")
            self.staged.is_damaged = True

    def answered(self, entry: Member) -> list[str]:
        is_a_lessons = names.is_a_lessons(entry.parts)
        return [] if is_a_lessons else names.exercises_of(entry.parts[-1], self.exercises)

    def keep(self, answer: Answer) -> None:
        for exercise in self.answered(answer.entry):
            self.staged.answers.setdefault(exercise, []).append(answer)

    def sort_out(self, solved: Collection[str]) -> None:
        """Tell answers from other files, and from solutions that came with a course folder."""
        copies = solutions.copies_among(self.written, solved, self.exercises)
        for path, entry in self.written.items():
            answered = self.answered(entry)
            if path in copies:
                path.unlink()  # so that nothing can include it
                why = "it is a solution that comes with the course, and not the exercise's own file"
                self.ignore(entry, why, meant_for=next(iter(answered), None))
            elif answered:
                self.keep(Answer(entry, path))
            else:
                self.staged.others[path] = entry

    def read(self, entry: Member, depth: int) -> None:
        self.files += 1
        if self.files > MAX_FILES:
            raise _PastLimitError(f"a submission may have {MAX_FILES:,} source files")
        if entry.is_archive:
            return self.unpack(entry, depth + 1)
        # The marker refuses a file that is longer than its limit, so one byte more is enough.
        data = entry.read(MAX_FILE_BYTES + 1)
        self.size += len(data)
        if self.size > MAX_BYTES:
            raise _PastLimitError(
                f"a submission may unpack to {MAX_BYTES >> 20} MB of source files"
            )
        path = self.place_for(entry)
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        self.written[path] = entry

    def unpack(self, archive: Member, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _PastLimitError(f"archives may be nested {MAX_DEPTH} deep")
        if archive.open is None:
            raise ValueError(archive.refusal)
        with archive.open() as stream, ExitStack() as copies:
            spool = partial(self.spool, copies)
            for member in entries.of_archive(archive.parts[-1], spool(stream), spool):
                parts, shown = (*archive.parts, *member.parts), f"{archive.shown}/{member.shown}"
                self.add(Member(parts, shown, member.open, member.refusal), depth)

    def spool(self, copies: ExitStack, stream: IO[bytes]) -> IO[bytes]:
        scratch = self.staged.folder.parent
        with _writing(scratch):
            copy = copies.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
        while data := stream.read(1 << 20):
            self.archive_size += len(data)
            if self.archive_size > MAX_ARCHIVE_BYTES:
                most = f"{MAX_ARCHIVE_BYTES >> 20:,} MB"
                raise _PastLimitError(f"a submission may unpack to {most} of archives")
            with _writing(scratch):
                copy.write(data)
                copy.flush()
        copy.seek(0)
        return copy

    def place_for(self, entry: Member) -> Path:
        """Where any system can write it, so that a write which fails is not the student's doing.

        A name that is taken, if only by a change of case, gets a folder of its own.
        """
        # The marker refuses a solutions/ by its name, but `sort_out` goes by what is in it.
        parts = (f"{part}_" if part.lower() == solutions.NAME else part for part in entry.parts)
        inner = Path(*(portable(_shortened(part, _LONGEST_PART)) for part in parts))
        if len(os.fsencode(self.staged.folder / "again-9999" / inner)) > _LONGEST_PATH:
            folder = hashlib.sha256(os.fsencode(inner.parent)).hexdigest()[:12]
            inner = Path(folder, portable(_shortened(entry.parts[-1], 100)))
        spare = (Path(f"again-{number}") / inner for number in itertools.count(2))
        paths = (self.staged.folder / each for each in itertools.chain([inner], spare))
        return next(
            path
            for path in paths
            if not os.path.lexists(path) and not any(map(os.path.isfile, path.parents))
        )


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise machine_fault(f"cannot write to {path}: {error.strerror or error}") from None


def _shortened(name: str, most: int) -> str:
    return name.encode()[-most:].decode(errors="ignore")

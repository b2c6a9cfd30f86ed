"""Tell whose each file is, in a folder of students or an export of Canvas, Moodle or Gradescope."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from halolab.base.errors import HalolabError
from halolab.compiling.text import decode
from halolab.course.grading import canvas, names
from halolab.course.grading.canvas import Reading
from halolab.course.grading.entries import ARCHIVE, READ_ERRORS, Member, readable

FOLDERS = "a folder for each student"
METADATA = "submission_metadata.yml"
_MAX_METADATA_BYTES = 256 << 20  # it holds an autograder's output too
_MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<file>.*)")
_GRADESCOPE = re.compile(r"submission_\d+")
_OF_ONE_STUDENT = re.compile(
    r"kernels|exercises|solutions|src|(my|halolab)-course|.*back-?up.*|old|v\d+", re.I
)


class Student(NamedTuple):
    name: str
    id: str = ""
    email: str = ""


@dataclass
class Submission:
    students: list[Student]  # several for a group
    entries: list[Member] = field(default_factory=list)
    late: bool = False
    problems: list[str] = field(default_factory=list)
    is_absent: bool = False  # the export lists it, and does not hold it
    is_in_doubt: bool = False  # as to whose it is


@dataclass
class Export:
    layout: str
    submissions: list[Submission]
    ignored: list[Member]  # they are nobody's
    warning: str = ""


def _by_top(entries: Iterable[Member]) -> dict[str, list[Member]]:
    tops = defaultdict(list)
    for entry in entries:
        tops[entry.parts[0]].append(entry)
    return tops


def _is_file(entries: Sequence[Member]) -> bool:
    return all(len(entry.parts) == 1 and not entry.is_folder for entry in entries)


def _inside(entries: Iterable[Member]) -> list[Member]:
    return [entry.at(*entry.parts[1:]) for entry in entries if len(entry.parts) > 1]


def _holds_work(entries: Iterable[Member]) -> bool:
    return any(names.is_cuda(e.parts[-1]) or e.is_archive for e in entries if not e.tool_part)


def some(items: Iterable[str]) -> str:
    listed = sorted(items)
    return ", ".join(listed[:3]) + (f" and {len(listed) - 3} more" if len(listed) > 3 else "")


def read(given: Path, entries: list[Member], exercises: Collection[str]) -> Export:
    """Folders that only wrap the class are looked through."""
    ignored: list[Member] = []
    while True:
        tops = _by_top(entries)
        for top in list(tops):
            if all(e.tool_part == top or (e.refusal and _is_file([e])) for e in tops[top]):
                ignored += tops.pop(top)
        if export := _from_a_system(tops, exercises):
            break
        folders = [top for top in tops if not _is_file(tops[top])]
        beside = [entry for top in tops if top not in folders for entry in tops[top]]
        inner = _inside(tops[folders[0]]) if len(folders) == 1 else []
        if _holds_work(beside) or not _is_a_wrapper(inner, exercises, is_zipped=given.is_file()):
            export = _from_folders(given, tops, exercises)
            break
        entries, ignored = inner, ignored + beside
    export.ignored += ignored
    export.submissions.sort(key=lambda submission: submission.students)
    return export


def _is_a_wrapper(inner: list[Member], exercises: Collection[str], is_zipped: bool) -> bool:
    tops = _by_top(entry for entry in inner if not entry.tool_part)
    if METADATA in tops or _system_of(tops, exercises) or any(map(_GRADESCOPE.fullmatch, tops)):
        return True
    folders = [top for top in tops if not _is_file(tops[top])]
    if any(map(names.is_cuda, tops)) or any(map(_OF_ONE_STUDENT.fullmatch, folders)):
        return False
    if is_zipped:  # zipping a folder puts that folder at the top
        return bool(folders) or any(map(ARCHIVE.search, tops))
    return len(folders) == 1 and _is_a_wrapper(_inside(tops[folders[0]]), exercises, is_zipped)


def _in_moodle(name: str) -> list[Reading]:
    match = _MOODLE.fullmatch(name)
    return [Reading(**match.groupdict(default=""))] if match else []


def _system_of(
    tops: dict[str, list[Member]], exercises: Collection[str]
) -> tuple[str, dict[str, list[Reading]]] | None:
    """The one that explains the most names, with what it makes of them."""
    moodle = {top: each for top in tops if (each := _in_moodle(top))}
    files = [top for top in tops if _is_file(tops[top])]
    named = canvas.read(files, exercises)
    has_folders_of_work = any(_holds_work(tops[top]) for top in tops.keys() - files)
    # Beside students' folders, roster_2025_1_final.csv is only a file.
    is_canvas = any(_holds_work(tops[top]) or not has_folders_of_work for top in named)
    if is_canvas and len(named) > len(moodle):
        return "Canvas", named
    return ("Moodle", moodle) if moodle else None


def _from_a_system(tops: dict[str, list[Member]], exercises: Collection[str]) -> Export | None:
    if METADATA in tops:
        return _from_gradescope(tops)
    if not (system := _system_of(tops, exercises)):
        return None
    layout, named = system
    found: dict[Student, Submission] = {}
    for top, (reading, *rivals) in named.items():
        student = Student(reading.name or reading.id, reading.id)
        submission = found.setdefault(student, Submission([student]))
        submission.late |= bool(reading.late)
        submission.is_in_doubt |= bool(rivals)
        submission.problems += [f"{top} may be from {each.name} ({each.id})" for each in rivals]
        for entry in tops.pop(top):
            parts = tuple(filter(None, (reading.file, *entry.parts[1:])))
            submission.entries.append(entry.at(*parts) if parts else entry)
    return _with_strays(layout, list(found.values()), tops)


def _with_strays(layout: str, named: list[Submission], tops: dict[str, list[Member]]) -> Export:
    """Work that is nobody's gets a row of its own, unless it is half of the supposed export."""
    strays = [top for top in tops if _holds_work(tops[top])]
    if strays and len(strays) >= len(named):
        raise HalolabError(
            f"This is an export from {layout}, but it does not say whose these are: "
            f"{some(strays)}. Move them into a student's submission, or out of the export."
        )
    rows = [*named, *(_nameless(top, tops.pop(top)) for top in strays)]
    return Export(layout, rows, [entry for entries in tops.values() for entry in entries])


def _contents(entries: list[Member]) -> list[Member]:
    return entries if _is_file(entries) else _inside(entries)


def _nameless(top: str, entries: list[Member]) -> Submission:
    problem = f"the export does not say whose {top} is"
    return Submission([Student(top)], _contents(entries), problems=[problem], is_in_doubt=True)


def _records(metadata: Member) -> dict[str, Any]:
    try:
        data = metadata.read(_MAX_METADATA_BYTES + 1)
        if len(data) > _MAX_METADATA_BYTES:
            raise ValueError(f"it is larger than {_MAX_METADATA_BYTES >> 20} MB")
        # This loader builds nothing but text, lists and dicts, so an ID keeps its leading zeros.
        records = yaml.load(decode(data), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        if isinstance(records, dict):
            return records
        why = "it does not list the :submitters: of each submission"
    except (yaml.YAMLError, *READ_ERRORS) as error:
        why = " ".join(str(error).split())
    raise HalolabError(f"Cannot read {metadata.shown}: {why}. Export the submissions again.")


def _field(record: Any, key: str) -> Any:
    return record.get(f":{key}", record.get(key)) if isinstance(record, dict) else None


def _submitter(record: Any) -> Student:
    values = (_field(record, key) for key in ("name", "sid", "email"))
    texts = (v if isinstance(v, str) and v not in ("~", "null") else "" for v in values)
    name, sid, email = (readable(text).strip() for text in texts)
    return Student(name or email or sid, sid, email)


def _from_gradescope(tops: dict[str, list[Member]]) -> Export:
    records, submissions = _records(tops.pop(METADATA)[0]), []
    for key in dict.fromkeys([*records, *filter(_GRADESCOPE.fullmatch, tops)]):
        entries, listed = tops.pop(key, []), _field(records.get(key), "submitters")
        people = list(map(_submitter, listed if isinstance(listed, list) else [listed]))
        submission = _nameless(readable(key), entries)
        if students := [each for each in people if each.name]:
            odd = [f"a submitter of {key} has no name"] if students != people else []
            submission = Submission(students, _contents(entries), problems=odd)
        if not entries:
            submission.problems.append(f"{METADATA} lists {key}, which is not in the export")
            submission.is_absent = True
        submissions.append(submission)
    return _with_strays("Gradescope", submissions, tops)


def _from_folders(given: Path, tops: dict[str, list[Member]], exercises: Collection[str]) -> Export:
    if "kernels" in tops and "notebooks" in tops:
        raise HalolabError(
            f"{given} holds one course folder, not a class. Put it in a folder with a subfolder "
            "for each student."
        )
    found: dict[str, Submission] = {}
    loose: list[Member] = []
    for top, entries in tops.items():
        if _is_file(entries) and not entries[0].is_archive:
            loose += entries
            continue
        name = ARCHIVE.sub("", top) if _is_file(entries) else top
        submission = found.setdefault(name, Submission([Student(name)]))
        submission.entries += _contents(entries)
    if not found:
        raise HalolabError(
            f"{given} has no subfolders, and its files are not named as by Canvas or Moodle. It "
            "needs one for each student, holding their .cu files."
        )
    if answers := [e.shown for e in loose if names.exercises_of(e.parts[-1], exercises)]:
        raise HalolabError(
            f"Nothing in {given} says whose these are: {some(answers)}. Move each into its "
            "student's subfolder."
        )
    nameless = all(map(_GRADESCOPE.fullmatch, found))
    warning = f"There is no {METADATA}, so the rows have no students' names." if nameless else ""
    return Export(FOLDERS, list(found.values()), loose, warning)


def refuse_classes_within(
    given: Path, files: dict[str, list[tuple[str, ...]]], exercises: Collection[str]
) -> None:
    """`files` has the paths in each supposed student's folder, those inside archives too."""
    for name, paths in files.items():
        parts = {part for path in paths for part in path}
        people = [each for part in parts for each in _people_named_in(part, exercises)]
        # One student's hw_1_1_a.cu and hw_2_1_a.cu look like Canvas's, but share a name.
        has_several = min(len({p.name for p in people}), len({p.id for p in people})) > 1
        if has_several or (METADATA in parts and any(map(_GRADESCOPE.fullmatch, parts))):
            raise HalolabError(
                f"{name} in {given} is a whole export, not one student's work. Grade it by itself."
            )
    rivals = {name: _rival_folders(paths, exercises) for name, paths in files.items()}
    working = [name for name, found in rivals.items() if found is not None]
    if working and all(rivals[name] for name in working):
        raise HalolabError(
            f"It is unclear who the students in {given} are: in {working[0]}, the same exercise is "
            f"in each of {some(rivals[working[0]] or ())}. If those are students, grade the "
            "folder that holds them. If they are one student's, call them v1, v2 and so on."
        )


def _people_named_in(part: str, exercises: Collection[str]) -> list[Student]:
    """Going by Canvas's pattern alone, run_1_2_out.txt would be somebody's."""
    is_work = names.is_cuda(part) or ARCHIVE.search(part)
    found = _in_moodle(part) or (canvas.readings(part, exercises) if is_work else [])
    return [Student(each.name or each.id, each.id) for each in found[:1]]


def _rival_folders(paths: list[tuple[str, ...]], exercises: Collection[str]) -> set[str] | None:
    """Folders side by side that each have the same exercise. None if there is no answer at all."""
    answers = [(name, path) for path in paths for name in names.exercises_of(path[-1], exercises)]
    if not answers:
        return None
    while all(len(path) > 1 and path[0] == answers[0][1][0] for _, path in answers):
        if _OF_ONE_STUDENT.fullmatch(answers[0][1][0]):
            return set()
        answers = [(name, path[1:]) for name, path in answers]
    holders = defaultdict(set)
    for name, (top, *rest) in answers:
        if not rest or _OF_ONE_STUDENT.fullmatch(top):
            return set()
        holders[name].add(top)
    return next((tops for tops in holders.values() if len(tops) > 1), set())

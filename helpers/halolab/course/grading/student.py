"""Mark one submission. Where it has several files for an exercise, the best one counts."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from halolab.course.grading import names
from halolab.course.grading.exports import Submission
from halolab.course.grading.results import Result
from halolab.course.grading.staging import Answer, Note, Staged, included_by
from halolab.course.marker import Marker
from halolab.exercises.exercise import Exercise
from halolab.exercises.verdict import Status, Verdict

_CUT_SHORT = "Part of the submission was not read. Take out what is no answer, and grade it again."


def mark(
    submission: Submission, staged: Staged, wanted: Sequence[Exercise], marker: Marker
) -> Result:
    result = Result(
        submission, {}, list(staged.choices), list(staged.ignored), list(staged.problems)
    )
    result.folder = staged.folder
    for exercise in wanted:
        verdict = _best(result, exercise, staged, marker)
        if staged.is_cut_short and not verdict.passed:
            verdict = exercise.verdict(Status.STOPPED, _CUT_SHORT)
        result.verdicts[exercise.name] = verdict
    result.ignored = [
        note._replace(matters=note.matters or _may_be_the_answer(note, result))
        for note in (*result.ignored, *_unused(staged, result))
    ]
    if not result.warnings and staged.answers.keys().isdisjoint(result.verdicts):
        result.problems.append("no file answers an exercise that was marked")
    return result


def _may_be_the_answer(note: Note, result: Result) -> bool:
    """A skeleton comes with its specification, so NAME.py beside one is no attempt."""
    verdict = result.verdicts.get(note.meant_for or "")
    if verdict is None or verdict.passed:
        return False
    return verdict.status == Status.MISSING or not note.file.lower().endswith(".py")


def _version(answer: Answer) -> object:
    """Equal for files that must get one verdict. In another folder, a header may be another."""
    if answer.path is None:
        return answer.refusal
    return answer.path.read_bytes(), answer.path.parent if included_by(answer.path) else None


def _verdict(exercise: Exercise, answer: Answer, staged: Staged, marker: Marker) -> Verdict:
    if answer.path is None:
        return exercise.verdict(Status.WRONG, answer.refusal)
    for name in exercise.earlier:  # the marker looks for an earlier stage's answer beside this one
        found = next((each.path for each in staged.answers.get(name, ()) if each.path), None)
        if found and not (beside := answer.path.with_name(f"{name}.cu")).exists():
            shutil.copyfile(found, beside)
    verdict = marker.mark(exercise, answer.path, staged.folder)
    return replace(verdict, details=verdict.details.replace(f"{staged.folder.as_posix()}/", ""))


def _standing(verdict: Verdict) -> tuple[bool, bool, float, int]:
    """Lower is better. A file with no mark may be right, so only what is right comes before it."""
    return not verdict.passed, verdict.status.has_mark, -verdict.points, verdict.status.rank


def _with_headers(files: Sequence[Path], staged: Staged) -> list[Path]:
    reached = list(files)
    for path in reached:  # it grows as we go
        headers = included_by(path)
        reached += [each for each in staged.others if each.name in headers and each not in reached]
    return reached


def _best(result: Result, exercise: Exercise, staged: Staged, marker: Marker) -> Verdict:
    name = exercise.name
    if not (answers := staged.answers.get(name)):
        if staged.is_damaged:
            return exercise.verdict(
                Status.UNREADABLE, f"There is no {name}.cu in what could be read."
            )
        return exercise.verdict(Status.MISSING, f"There is no {name}.cu.")
    versions = list(map(_version, answers))
    tried: dict[object, Verdict] = {}
    for version, answer in zip(versions, answers, strict=True):
        if version not in tried and not any(each.passed for each in tried.values()):
            tried[version] = _verdict(exercise, answer, staged, marker)
    best = min(tried, key=lambda version: _standing(tried[version]))
    if path := answers[versions.index(best)].path:
        result.counted[name] = _with_headers([path], staged)
    listed = [
        f"{answer.entry.shown} ({tried[version].status if version in tried else 'not marked'})"
        for version, answer in zip(versions, answers, strict=True)
    ]
    chosen = f"{listed.pop(versions.index(best))} for {name}"
    if listed:
        result.choices.append(f"{chosen}, over {', '.join(listed)}")
    elif answers[0].entry.parts[-1].lower() != f"{name}.cu".lower():
        result.choices.append(chosen)
    return tried[best]


def _unused(staged: Staged, result: Result) -> list[Note]:
    """Answers that were not asked for, and source files that no answer includes."""
    notes, reached = [], []
    for name, answers in staged.answers.items():
        if name in result.verdicts:
            reached += [answer.path for answer in answers if answer.path]
        else:
            notes += [Note(each.entry.shown, f"{name} was not asked for") for each in answers]
    used = set(_with_headers(reached, staged))
    unused = {path: entry for path, entry in staged.others.items() if path not in used}
    statuses = {verdict.status for verdict in result.verdicts.values()} - {Status.SOLVED}
    for entry in unused.values():
        file = entry.parts[-1]
        why = (
            "its name is not that of an exercise" if names.is_cuda(file) else "it is not a .cu file"
        )
        if is_a_lessons := names.is_a_lessons(entry.parts):
            why = "it is a lesson's file"
        # A whole course folder has skeletons, and may have kernels that the instructor added.
        is_in_a_course = "kernels" in entry.parts and "exercises" not in entry.parts
        lacks_one = Status.MISSING in statuses or (bool(statuses) and not is_in_a_course)
        matters = lacks_one and names.is_cuda(file) and not is_a_lessons
        meant_for = None if is_a_lessons else names.nearly_for(file, result.verdicts)
        notes.append(Note(entry.shown, f"{why}, and no answer includes it", matters, meant_for))
    return notes

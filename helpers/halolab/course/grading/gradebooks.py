"""The files that Canvas and Moodle import.

Both take an empty cell as an order to erase a grade. So a row is whole, or it is left out.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from halolab.course.grading import exports
from halolab.course.grading.exports import Student
from halolab.course.grading.results import Result, as_number
from halolab.exercises.verdict import Status

CANVAS, MOODLE, WORKSHEET = FILES = (
    "grades-canvas.csv",
    "grades-moodle.csv",
    "grades-moodle-worksheet.csv",
)
Columns = Mapping[str, Sequence[str]]  # each title, with the exercises whose points it adds up
_Rows = dict[Student, list[float]]


def tables(
    layout: str, marked: Sequence[Result], worth: Mapping[str, float], assignment: str | None
) -> tuple[dict[str, str], list[str]]:
    """Those that the export says enough for, by name, and what is to be said about them.

    `worth` has the points of each exercise that was asked for. With `assignment` there is one
    column, of totals. So there is in Moodle's worksheet, which belongs to one assignment.
    """
    columns: Columns = {assignment or "Grade": list(worth)}
    said = []
    if not assignment and layout != "Moodle":
        columns = {name: [name] for name in worth if not _is_nobodys_mark(name, marked)}
        if dropped := worth.keys() - columns.keys():
            said.append(f"No column to import, for lack of marks: {exports.some(dropped)}.")
    rows = _rows(layout, marked, columns)
    if not (rows and columns):
        return {}, ["There is no file to import: nobody has a full mark and a certain identity."]
    everyone = {who for result in marked for who in result.submission.students}
    if left_out := [who.name for who in everyone - rows.keys()]:
        why = "for lack of a mark or of a certain identity"
        said.append(f"No row to import, {why}: {exports.some(left_out)}.")
    most = [sum(worth[name] for name in names) for names in columns.values()]
    if layout == "Moodle":
        made = {WORKSHEET: _worksheet(rows, most[0])}
    else:
        made = {CANVAS: _canvas(rows, columns, most, has_own_ids=layout == "Canvas")}
        if layout != "Canvas":
            made[MOODLE] = _moodle(rows, columns)
    return made, [f"To import: {' or '.join(made)}.", *said]


def _is_nobodys_mark(name: str, marked: Sequence[Result]) -> bool:
    """As where host code cannot be run: only those who handed nothing in would have one."""
    statuses = {result.verdicts[name].status for result in marked}
    handed_in = statuses - {Status.MISSING, Status.UNREADABLE}
    return bool(handed_in) and not any(status.has_mark for status in handed_in)


def _rows(layout: str, marked: Sequence[Result], columns: Columns) -> _Rows:
    everyone = Counter(who for result in marked for who in result.submission.students)
    needed = [name for names in columns.values() for name in names]
    rows = {}
    for result in marked:
        statuses = {result.verdicts[name].status for name in needed}
        is_marked = (
            all(status.has_mark for status in statuses) and Status.UNREADABLE not in statuses
        )
        if result.submission.is_in_doubt or not is_marked:
            continue
        earned = [sum(result.points[name] for name in names) for names in columns.values()]
        for who in result.submission.students:
            if everyone[who] == 1 and (who.id.isdecimal() or layout not in ("Canvas", "Moodle")):
                rows[who] = earned
    return rows


def _canvas(rows: _Rows, columns: Columns, most: list[float], has_own_ids: bool) -> str:
    """Canvas looks a student up by each of the IDs in turn, and last by name."""
    lines: list[Sequence[str | float]] = [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *columns],
        ["Points Possible", "", "", "", "", *most],
    ]
    for who, earned in rows.items():
        ids = (who.id, "") if has_own_ids else ("", who.id)
        lines.append([who.name, *ids, who.email, "", *earned])
    return _csv(lines)


def _moodle(rows: _Rows, columns: Columns) -> str:
    """Whoever imports it says which column identifies a user."""
    titles = dict(zip(("Name", "ID number", "Email address"), Student._fields, strict=True))
    known = {t: field for t, field in titles.items() if any(getattr(who, field) for who in rows)}
    lines = ([*(getattr(who, field) for field in known.values()), *rows[who]] for who in rows)
    return _csv([[*known, *columns], *lines])


def _worksheet(rows: _Rows, most: float) -> str:
    """With no date of modification, Moodle replaces a grade only if it is told to."""
    titles = ["Identifier", "Full name", "Grade", "Maximum Grade", "Last modified (grade)"]
    lines: list[Sequence[str | float]] = [titles]
    lines += ([f"Participant {who.id}", who.name, *rows[who], most, "-"] for who in rows)
    return _csv(lines)


def _csv(lines: Iterable[Sequence[str | float]]) -> str:
    """An ID such as 007 must match as it is, so only what would be a formula is changed."""
    writer = csv.writer(text := io.StringIO())
    for line in lines:
        writer.writerow(
            re.sub(r"^(?=\s*[=+@-].)", "'", cell) if isinstance(cell, str) else as_number(cell)
            for cell in line
        )
    return text.getvalue()

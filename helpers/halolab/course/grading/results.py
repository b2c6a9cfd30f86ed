"""What the grader writes: the table, each student's feedback, and the report on the files."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from halolab.course.grading.exports import Student, Submission
from halolab.course.grading.staging import Note, portable
from halolab.exercises.specified import SpecifiedExercise
from halolab.exercises.verdict import Verdict

GRADES, FEEDBACK, REPORT = "grades.csv", "feedback", "grading-report.txt"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NOT_TEXT = re.compile(rf"true|false|({_MONTH})[a-z]*[ ./-]*\d[\d ,./-]*", re.I)
_LONGEST_NAME = 200  # bytes, in a file's name

Exercises = Mapping[str, SpecifiedExercise]


@dataclass
class Result:
    submission: Submission
    verdicts: dict[str, Verdict]  # of the exercises that were asked for
    choices: list[str]
    ignored: list[Note]
    problems: list[str]
    counted: dict[str, list[Path]] = field(default_factory=dict)  # an answer, then its headers
    folder: Path = Path()  # of those files
    twins: list[str] = field(default_factory=list)  # they name others, so no feedback has them

    @property
    def names(self) -> str:
        return ", ".join(map(title, self.submission.students))

    @property
    def warnings(self) -> list[str]:
        """What a person should look at before the marks go out."""
        doubts = [f"{note.file} was ignored: {note.text}" for note in self.ignored if note.matters]
        return [*(why.rstrip(".") for why in self.why_unmarked), *self.problems, *doubts]

    @property
    def unmarked(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if not verdict.status.has_mark]

    @property
    def why_unmarked(self) -> list[str]:
        return [f"No mark for {name}. {self.verdicts[name].details}" for name in self.unmarked]

    @property
    def points(self) -> dict[str, float]:
        """Of the exercises that have a mark."""
        return {name: each.points for name, each in self.verdicts.items() if each.status.has_mark}

    @property
    def total(self) -> float | None:
        return None if self.unmarked else sum(self.points.values())

    def out_of(self, exercises: Exercises) -> float:
        return sum(exercises[name].points for name in self.verdicts)


def title(student: Student) -> str:
    return f"{student.name} ({student.id})" if student.id else student.name


def as_text(name: str) -> str:
    """Keep a spreadsheet from reading a name as a formula, a number or a date."""
    first = name.lstrip()[:1]
    return name if first.isalpha() and not _NOT_TEXT.fullmatch(name.strip()) else f"'{name}"


def as_id(text: str) -> str:
    """A number that a spreadsheet shows as it is stays bare, so that it matches a roster's."""
    return text if re.fullmatch(r"([1-9][0-9]{0,10})?", text) else as_text(text)


def as_number(value: float | None) -> float | str:
    if value is None:
        return ""
    return int(value) if value == int(value) else round(value, 6)


def table(results: Sequence[Result], exercises: Exercises, names: Sequence[str]) -> str:
    """`names` are the whole course's. Those that were not asked for keep empty columns."""
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    marked = [f"{name} points" for name in results[0].verdicts]
    added = ["id", "email", "late", "points", "out of", *marked, "warnings"]
    writer.writerow(["student", "solved", "stretch solved", *names, *added])
    for result in results:
        verdicts, points = result.verdicts, result.points
        solved = [exercises[name].stretch for name, verdict in verdicts.items() if verdict.passed]
        statuses = [verdicts[name].status if name in verdicts else "" for name in names]
        numbers = [result.total, result.out_of(exercises), *map(points.get, verdicts)]
        for student in result.submission.students:
            writer.writerow(
                [
                    *(as_text(student.name), solved.count(False), solved.count(True), *statuses),
                    *(as_id(student.id), student.email and as_text(student.email)),
                    "late" if result.submission.late else "",
                    *map(as_number, numbers),
                    len(result.warnings) + len(result.twins),
                ]
            )
    return text.getvalue()


def on_files(result: Result, ignored: Sequence[Note]) -> list[str]:
    return [
        *(f"Problem: {problem}." for problem in result.problems),
        *(f"Chose {choice}." for choice in result.choices),
        *(f"Ignored {note.file}: {note.text}." for note in ignored),
    ]


def _with_points(verdict: Verdict) -> str:
    if not verdict.status.has_mark:
        return verdict.text
    shares = (f"  {part.name}: {part.earned:g} of {part.out_of:g}" for part in verdict.parts)
    return "\n".join([verdict.text, f"Points for {verdict.name}:", *shares])


def feedback(results: Sequence[Result], exercises: Exercises) -> Iterator[tuple[Path, str]]:
    taken: set[str] = set()
    for result in results:
        points = f"Points: none yet, since there is no mark for {', '.join(result.unmarked)}."
        if (earned := result.total) is not None:
            points = f"Points: {earned:g} of {result.out_of(exercises):g}."
        notes = on_files(result, [note for note in result.ignored if note.matters])
        body = [*map(_with_points, result.verdicts.values()), points]
        for student in result.submission.students:
            stem = title(student).replace("/", "_").encode()[:_LONGEST_NAME].decode(errors="ignore")
            stems = itertools.chain([stem], (f"{stem} {n}" for n in itertools.count(2)))
            stem = next(each for each in stems if portable(each).casefold() not in taken)
            taken.add(portable(stem).casefold())
            text = "\n\n".join(filter(None, [title(student), *body, "\n".join(notes)]))
            yield Path(FEEDBACK, portable(f"{stem}.txt")), f"{text}\n"


def report(heading: Sequence[str], nobodys: Sequence[Note], results: Sequence[Result]) -> str:
    sections = [list(heading), [f"Ignored {note.file}: {note.text}." for note in nobodys]]
    for result in results:
        secrets = [f"{v.name}: {v.withheld}" for v in result.verdicts.values() if v.withheld]
        lines = [*result.why_unmarked, *secrets, *(f"Check: {twin}." for twin in result.twins)]
        if lines := [*lines, *on_files(result, result.ignored)]:
            sections.append([result.names, *(f"  {line}" for line in lines)])
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"

"""Mark a class's submissions. Each is compiled and simulated in a process that can be stopped."""

import csv
import io
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from halolab import material
from halolab.checking import marking
from halolab.checking.exercises import EXERCISES
from halolab.checking.marking import Verdict
from halolab.errors import HalolabError
from halolab.grading import process
from halolab.grading.process import Limits

GRADES, FEEDBACK = "grades.csv", "feedback"
MISSING, STOPPED = "missing", process.STOPPED
# Several times what the simulator needs to call a loop endless, so that no mark is a near thing.
SECONDS = 60.0
MEGABYTES = 1024


def find_files(student: Path) -> dict[str, Path]:
    """Each exercise's file, at any depth, so that a whole course folder may be handed in."""
    found: dict[str, Path] = {}
    for path in sorted(student.rglob("*"), key=lambda path: (len(path.parts), path)):
        folders = path.relative_to(student).parts[:-1]
        skipped = any(name == "solutions" or name.startswith((".", "__")) for name in folders)
        is_answer = path.suffix.lower() == ".cu" and path.stem.lower() in EXERCISES
        if is_answer and not skipped and not path.is_fifo():  # reading a pipe waits for ever
            found.setdefault(path.stem.lower(), path.absolute())
    return found


def grade_student(
    student: Path,
    seconds: float = SECONDS,
    megabytes: int = MEGABYTES,
    cancelled: threading.Event | None = None,
) -> list[Verdict]:
    files, limits = find_files(student), Limits(seconds, megabytes)
    verdicts: dict[str, Verdict] = {}
    while todo := {name: str(path) for name, path in files.items() if name not in verdicts}:
        verdicts |= process.run(student, todo, limits, cancelled or threading.Event())
    return [
        verdicts.get(name, Verdict(name, MISSING, f"There is no {name}.cu.")) for name in EXERCISES
    ]


def as_text(name: str) -> str:
    """Keep a spreadsheet from reading a name as a formula, a number or a date."""
    first = name.lstrip()[:1]
    return name if first.isalpha() and name.upper() not in ("TRUE", "FALSE") else f"'{name}"


def grade(
    folder: Path,
    into: Path,
    say: Callable[[str], None],
    seconds: float = SECONDS,
    megabytes: int = MEGABYTES,
) -> int:
    """Write grades.csv and feedback/ in `into`, and return the number of students."""
    if not folder.is_dir():
        raise HalolabError(
            f"{folder} is not a folder. Give the one that holds a subfolder for each student."
        )
    own_output = (into / FEEDBACK).resolve()
    students = sorted(
        p
        for p in folder.iterdir()
        if p.is_dir() and not p.name.startswith((".", "__")) and p.resolve() != own_output
    )
    if not students:
        raise HalolabError(
            f"{folder} has no subfolders. It needs one for each student, holding their .cu files."
        )
    (into / FEEDBACK).mkdir(exist_ok=True)
    results = _grade_all(students, Limits(seconds, megabytes), say)
    # The table comes first: a spreadsheet that holds it open then stops us before any change.
    files = {into / GRADES: _table(students, results).encode("utf-8-sig")}
    for student, verdicts in zip(students, results, strict=True):
        text = "\n\n".join([student.name, *map(repr, verdicts)])
        text = text.replace(f"{student.absolute().as_posix()}/", "")
        files[into / FEEDBACK / f"{student.name}.txt"] = _readable(f"{text}\n").encode()
    material.write_together(files)
    return len(students)


def _grade_all(
    students: Sequence[Path], limits: Limits, say: Callable[[str], None]
) -> list[list[Verdict]]:
    cancelled = threading.Event()
    workers = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        jobs = {workers.submit(grade_student, each, *limits, cancelled): each for each in students}
        for job in as_completed(jobs):
            solved = [verdict for verdict in job.result() if verdict.passed]
            say(f"{jobs[job].name}: {len(solved)} of {len(EXERCISES)} solved")
        return [job.result() for job in jobs]
    finally:
        cancelled.set()
        workers.shutdown(cancel_futures=True)


def _readable(text: str) -> str:
    """Bytes of a file name that the locale could not decode are taken for UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _table(students: Sequence[Path], results: Sequence[list[Verdict]]) -> str:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["student", "solved", "stretch solved", *EXERCISES])
    for student, verdicts in zip(students, results, strict=True):
        solved = [EXERCISES[v.name].stretch for v in verdicts if v.status == marking.SOLVED]
        writer.writerow(
            [
                as_text(_readable(student.name)),
                solved.count(False),
                solved.count(True),
                *(v.status for v in verdicts),
            ]
        )
    return text.getvalue()

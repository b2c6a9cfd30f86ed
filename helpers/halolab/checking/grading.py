"""Mark a class's submissions. Each is compiled and simulated in a process that can be stopped."""

import csv
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from halolab import material
from halolab.checking import marking
from halolab.checking.exercises import EXERCISES
from halolab.checking.marking import Verdict
from halolab.errors import HalolabError

GRADES, FEEDBACK = "grades.csv", "feedback"
MISSING, STOPPED = "missing", "stopped"
SECONDS, MEGABYTES = 15.0, 1024
_START_SECONDS = 120  # for a worker's imports, which are not the student's time


def find_files(student: Path) -> dict[str, Path]:
    """Each exercise's file, at any depth, so that a whole course folder may be handed in."""
    found: dict[str, Path] = {}
    for path in sorted(student.rglob("*"), key=lambda path: (len(path.parts), path)):
        folders = path.relative_to(student).parts[:-1]
        skipped = any(name == "solutions" or name.startswith((".", "__")) for name in folders)
        if path.suffix.lower() == ".cu" and path.stem.lower() in EXERCISES and not skipped:
            found.setdefault(path.stem.lower(), path.absolute())
    return found


def grade_student(
    student: Path, seconds: float = SECONDS, megabytes: int = MEGABYTES
) -> list[Verdict]:
    files = find_files(student)
    verdicts: dict[str, Verdict] = {}
    while todo := {name: str(path) for name, path in files.items() if name not in verdicts}:
        verdicts |= _run_worker(student, todo, seconds, megabytes)
    return [
        verdicts.get(name, Verdict(name, MISSING, f"There is no {name}.cu.")) for name in EXERCISES
    ]


def _run_worker(
    student: Path, todo: dict[str, str], seconds: float, megabytes: int
) -> dict[str, Verdict]:
    """Verdicts up to and including the exercise, if any, at which the worker was stopped."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "verdicts")
        log.touch()
        command = [
            sys.executable,
            "-P",
            "-m",
            "halolab.checking.grading_worker",
            str(log),
            str(student.absolute()),
            json.dumps(todo),
        ]
        quiet = subprocess.DEVNULL
        worker = psutil.Popen(
            command,
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        try:
            reason = _watch(worker, log, seconds, megabytes)
        finally:
            with suppress(psutil.Error):
                for process in (*worker.children(recursive=True), worker):
                    process.kill()
            worker.wait()
        ready, *lines = log.read_text(encoding="utf-8").split("\n")
    if not ready:
        raise HalolabError(
            "The grader's worker did not start. Run `halolab doctor`, and check the limits."
        )
    verdicts = {fields[0]: Verdict(*fields) for fields in map(json.loads, lines[:-1])}
    if unfinished := next((name for name in todo if name not in verdicts), None):
        verdicts[unfinished] = Verdict(unfinished, STOPPED, reason)
    return verdicts


def _watch(worker: psutil.Popen, log: Path, seconds: float, megabytes: int) -> str:
    """Wait until the worker ends or passes a limit, and say which."""
    written, deadline = 0, time.monotonic() + _START_SECONDS
    while worker.poll() is None:
        if (size := log.stat().st_size) != written:
            written, deadline = size, time.monotonic() + seconds
        if time.monotonic() > deadline:
            return f"It took more than {seconds:g} seconds. Look for a loop that does not end."
        with suppress(psutil.Error):
            if (
                sum(p.memory_info().rss for p in (worker, *worker.children(recursive=True)))
                > megabytes << 20
            ):
                return (
                    f"It needed more than {megabytes} MB. Look for a huge array or a runaway macro."
                )
        time.sleep(0.05)
    return "It crashed the compiler or the simulator."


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

    def one(student: Path) -> list[Verdict]:
        verdicts = grade_student(student, seconds, megabytes)
        text = "\n\n".join([student.name, *map(repr, verdicts)]).replace(
            f"{student.absolute().as_posix()}/", ""
        )
        material.write_whole(
            into / FEEDBACK / f"{student.name}.txt", f"{text}\n".encode(errors="replace")
        )
        say(f"{student.name}: {sum(v.passed for v in verdicts)} of {len(verdicts)} solved")
        return verdicts

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as workers:
        results = list(workers.map(one, students))
    material.write_whole(into / GRADES, _table(students, results).encode("utf-8-sig", "replace"))
    return len(students)


def _table(students: Sequence[Path], results: Sequence[list[Verdict]]) -> str:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["student", "solved", "stretch solved", *EXERCISES])
    for student, verdicts in zip(students, results, strict=True):
        solved = [EXERCISES[v.name].stretch for v in verdicts if v.status == marking.SOLVED]
        writer.writerow(
            [
                as_text(student.name),
                solved.count(False),
                solved.count(True),
                *(v.status for v in verdicts),
            ]
        )
    return text.getvalue()

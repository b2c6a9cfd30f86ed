"""Time `halolab grade` on a made-up class, in which every student answers every kernel exercise.

    python -m tools.grading_speed [--students 300] [--all-right] [--assignment sum]

With --assignment they answer that one of examples/assignments, with its known answers.
No two files are alike, so nothing is compiled once and used twice. The class arrives as a zip
from Canvas. The run fails if an answer that is known to be right or wrong is marked otherwise.
"""

import argparse
import csv
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path

from halolab.base import material
from halolab.exercises.catalogue import FOLDER, Catalog
from tools.mutation import edits

# Out of 1,000 answers.
SHARES = {"right": 700, "edited": 218, "barely begun": 50, "does not compile": 30, "endless": 2}
EXPECTED = {"right": "solved", "does not compile": "wrong", "endless": "wrong"}
# For an assignment, by the folders of its known answers.
ASSIGNMENTS = material.shipped() / "examples/assignments"
KNOWN_SHARES = {"right": 700, "over_budget": 120, "wrong": 150, "does not compile": 30}
EXPECTED |= {"over_budget": "over budget", "wrong": "wrong"}
ENDLESS = "for (volatile int spin = 0; spin >= 0; spin = (spin + 1) % 7) {}"
mutants = cache(edits.mutants)


def at_the_start(text, statement):
    return re.sub(r"(__global__[^{]*\{)", rf"\1\n  {statement}", text, count=1)


def answer(kind, exercise, rng):
    solution = edits.solution(exercise)
    if kind == "edited":
        return rng.choice(mutants(exercise)).text
    if kind == "barely begun":
        return (material.shipped() / FOLDER / f"{exercise}.cu").read_text(encoding="utf-8")
    if kind == "does not compile":
        return at_the_start(solution, "int forgotten = 1")
    return at_the_start(solution, ENDLESS) if kind == "endless" else solution


def known_answer(kind, exercise, rng):
    solution = material.solutions(ASSIGNMENTS)[exercise]
    if kind == "does not compile":
        return at_the_start(solution.read_text(encoding="utf-8"), "int forgotten = 1")
    files = [
        *[solution] * (kind == "right"),
        *sorted(solution.with_suffix("").glob(f"{kind}/*.cu")),
    ]
    return rng.choice(files).read_text(encoding="utf-8")


def personal(text, student):
    """A test that never fires makes the PTX differ too, and not only the source."""
    text += f"\nconstexpr int student = {student};\n"  # for an answer that has no kernel
    return at_the_start(text, f"if (gridDim.x == {1_000_000 + student}) return;")


def make_export(path, exercises, students, shares, answer):
    """Returns the kind of each student's answer to each exercise."""
    rng, kinds = random.Random(0), {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as export:
        for student in range(1, students + 1):
            for exercise in exercises:
                (kind,) = rng.choices(list(shares), list(shares.values()))
                kinds[student, exercise] = kind
                name = f"student{student}_{student}_{len(kinds)}_{exercise}.cu"
                export.writestr(name, personal(answer(kind, exercise, rng), student))
    return kinds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--all-right", action="store_true", help="every answer is right")
    parser.add_argument("--assignment", choices=list(Catalog(ASSIGNMENTS)))
    options = parser.parse_args()
    exercises = [name for name, each in Catalog(material.shipped()).items() if not each.is_native]
    shares, write, chosen = SHARES, answer, []
    if name := options.assignment:
        known = ASSIGNMENTS / material.SOLUTIONS / name
        lacking = {kind for kind in ("over_budget", "wrong") if not (known / kind).is_dir()}
        shares = {kind: share for kind, share in KNOWN_SHARES.items() if kind not in lacking}
        exercises, write, chosen = [name], known_answer, ["--course", ASSIGNMENTS, "--only", name]
    with tempfile.TemporaryDirectory() as folder:
        shares = {"right": 1} if options.all_right else shares
        kinds = make_export(Path(folder, "class.zip"), exercises, options.students, shares, write)
        began = time.monotonic()
        command = [sys.executable, "-m", "halolab", "grade", "class.zip", *chosen]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        wall, processor = time.monotonic() - began, sum(os.times()[2:4])
        with open(Path(folder, "grades.csv"), encoding="utf-8-sig", newline="") as file:
            rows = {int(row["id"]): row for row in csv.DictReader(file)}
    statuses = {(student, name): rows[student][name] for student, name in kinds}
    print(f"{options.students} students, {len(exercises)} exercises each")
    print(", ".join(f"{n} {status}" for status, n in Counter(statuses.values()).most_common()))
    print(f"{wall / 60:.1f} minutes on the clock, with {os.cpu_count()} cores")
    print(f"{processor / options.students:.2f} s of processor time for each student")
    mistaken = [
        key for key, kind in kinds.items() if EXPECTED.get(kind) not in (None, statuses[key])
    ]
    for key in mistaken:
        print(f"Student {key[0]}, {key[1]}: {kinds[key]}, but marked {statuses[key]}")
    sys.exit(1 if mistaken else 0)


if __name__ == "__main__":
    main()

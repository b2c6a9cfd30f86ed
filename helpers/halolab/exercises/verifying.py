"""Check an exercise itself: its solution must pass, and its skeleton must not."""

import io
import shutil
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.checking.fields import SpecificationError
from halolab.compiling import source as sources
from halolab.exercises import host_exercise, marking
from halolab.exercises.catalogue import FOLDER, SOLUTIONS, Catalog
from halolab.exercises.marking import Verdict

_LIMITS = (
    "Marking works out larger cases from yours. If the exercise is not meant for such sizes, say "
    "so in its specification, as in allows=lambda case: case.radius <= 8."
)


class Outcome(NamedTuple):
    is_sound: bool
    text: str


def as_handed_in(name: str, file: Path, catalog: Catalog) -> Verdict:
    """The verdict on a file's code when it arrives alone, as it does from most students."""
    if name == host_exercise.NAME:
        return host_exercise.mark(file)
    exercise = catalog[name]
    with tempfile.TemporaryDirectory(prefix="halolab-") as folder, redirect_stdout(io.StringIO()):
        alone = Path(shutil.copyfile(file, Path(folder, file.name)))
        try:
            verdict = marking.judge(name, exercise, sources.from_file(alone, None, alone.parent))
        except SpecificationError:
            raise
        except HalolabError as error:
            verdict = Verdict(name, marking.WRONG, str(error))
    shown = f"{file.parent.name}/{file.name}"
    return replace(verdict, details=verdict.details.replace(alone.as_posix(), shown))


def verify(name: str, catalog: Catalog) -> Outcome:
    if name not in catalog and name != host_exercise.NAME:
        if not any(
            (catalog.course / each / f"{name}.cu").is_file() for each in (FOLDER, SOLUTIONS)
        ):
            marking.require_known("exercise", name, catalog)
        missing = (FOLDER / f"{name}.py").as_posix()
        return Outcome(False, f"{name}: there is no {missing} with a Specification in it.")
    found = material.solutions(catalog.course).get(name)
    files = [found or SOLUTIONS / f"{name}.cu", FOLDER / f"{name}.cu"]
    for file in files:
        if not (catalog.course / file).is_file():
            return Outcome(False, f"{name}: there is no {file.as_posix()}.")
    try:
        solution, skeleton = (as_handed_in(name, catalog.course / f, catalog) for f in files)
    except SpecificationError as error:
        return Outcome(False, f"{name}: {error}")
    if not solution.passed:
        text = f"{name}: the solution is {solution.status}. {solution.details}"
        if solution.report is not None and solution.report.is_right_when_small:
            text += f"\n{_LIMITS}"
        return Outcome(False, text)
    if skeleton.passed:
        advice = "Take the answer out of it, or set a budget that it exceeds."
        return Outcome(False, f"{name}: the skeleton, {files[1].as_posix()}, passes. {advice}")
    text = f"{name}: the solution passes, and the skeleton is {skeleton.status}."
    if name == host_exercise.NAME:
        text += " `grade` leaves host code out."
    return Outcome(True, text)


def names_in(catalog: Catalog) -> list[str]:
    """Also a skeleton whose solution shows that it is meant as an exercise."""
    solved = set(material.solutions(catalog.course))
    posed = {file.stem for file in (catalog.course / FOLDER).glob("*.cu")}
    return [*catalog, *sorted((solved & posed) - set(catalog))]

"""Check an exercise itself: its solution must pass, and its skeleton must not."""

import io
import shutil
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from halolab.base import material
from halolab.base.installation import command
from halolab.checking.fields import SpecificationError
from halolab.exercises.catalogue import FOLDER, SOLUTIONS, Catalog
from halolab.exercises.verdict import Verdict

_LIMITS = (
    "Marking works out larger cases from yours. If the exercise is not meant for such sizes, say "
    "so in its specification, as in allows=lambda case: case.radius <= 8."
)


class Soundness(NamedTuple):
    is_sound: bool
    text: str


def as_handed_in(name: str, file: Path, catalog: Catalog) -> Verdict:
    """The verdict on a file's code when it arrives alone, as it does from most students."""
    exercise = catalog.find("exercise", name).by_itself()
    if exercise.why_ungraded:  # it is never handed in, so it may include the course's files
        return exercise.mark(file)
    with tempfile.TemporaryDirectory(prefix="halolab-") as folder, redirect_stdout(io.StringIO()):
        alone = Path(shutil.copyfile(file, Path(folder, file.name)))
        verdict = exercise.mark(alone, confine_to=alone.parent)
    shown = f"{file.parent.name}/{file.name}"
    return replace(verdict, details=verdict.details.replace(alone.as_posix(), shown))


def verify(name: str, catalog: Catalog) -> Soundness:
    if name not in catalog.names("exercise"):
        if not any((catalog.course / f / f"{name}.cu").is_file() for f in (FOLDER, SOLUTIONS)):
            catalog.find("exercise", name)  # an error, unless it is one of the package's
        text = f"{name}: there is no {(FOLDER / name).as_posix()}.py with a Specification in it."
        is_ours = name in Catalog(material.shipped())
        return Soundness(False, f"{text} `{command('start')}` brings it." if is_ours else text)
    found = material.solutions(catalog.course).get(name)
    files = [found or SOLUTIONS / f"{name}.cu", FOLDER / f"{name}.cu"]
    for file in files:
        if not (catalog.course / file).is_file():
            return Soundness(False, f"{name}: there is no {file.as_posix()}.")
    try:
        solution, skeleton = (as_handed_in(name, catalog.course / f, catalog) for f in files)
    except SpecificationError as error:
        return Soundness(False, f"{name}: {error}")
    if not solution.passed:
        text = f"{name}: the solution is {solution.status}. {solution.details}"
        if solution.report is not None and solution.report.is_right_when_small:
            text += f"\n{_LIMITS}"
        return Soundness(False, text)
    if skeleton.passed:
        advice = "Take the answer out of it, or set a budget that it exceeds."
        return Soundness(False, f"{name}: the skeleton, {files[1].as_posix()}, passes. {advice}")
    text = f"{name}: the solution passes, and the skeleton is {skeleton.status}."
    if why := catalog.find("exercise", name).why_ungraded:
        text += f" It is {why}."
    return Soundness(True, text)


def names_in(catalog: Catalog) -> list[str]:
    """Also a skeleton whose solution shows that it is meant as an exercise."""
    solved = set(material.solutions(catalog.course))
    posed = {file.stem for file in (catalog.course / FOLDER).glob("*.cu")}
    return [*catalog, *sorted((solved & posed) - set(catalog))]

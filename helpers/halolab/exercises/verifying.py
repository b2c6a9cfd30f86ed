"""Check an exercise itself: each answer whose verdict the instructor knows must get that one."""

import io
import shutil
import tempfile
import textwrap
from collections.abc import Collection, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from halolab.base import material
from halolab.base.installation import command
from halolab.checking.fields import SpecificationError
from halolab.exercises import stages
from halolab.exercises.catalogue import FOLDER, SOLUTIONS, Catalog, unknown
from halolab.exercises.verdict import Status, Verdict
from halolab.programs import building

# The folders of kernels/solutions/NAME/, and what the answers in each must be.
_EXPECTED = {"right": Status.SOLVED, "over_budget": Status.OVER_BUDGET, "wrong": Status.WRONG}
_HIDDEN = "hidden.py"
_SEED = 1  # any seed brings the hidden cases in
_LIMITS = (
    "Marking works out larger cases from yours. If the exercise is not meant for such sizes, say "
    "so in its specification, as in allows=lambda case: case.radius <= 8."
)


class Soundness(NamedTuple):
    is_sound: bool
    text: str


def as_handed_in(name: str, file: Path, catalog: Catalog, seed: int | None = None) -> Verdict:
    """The verdict on a file's code when it arrives alone, as it does from most students."""
    exercise = catalog.find("exercise", name).by_itself()
    with tempfile.TemporaryDirectory(prefix="halolab-") as folder, redirect_stdout(io.StringIO()):
        alone = Path(shutil.copyfile(file, Path(folder, file.name)))
        # The file is the instructor's own, so it is tried even where a student's could not be.
        is_free = exercise.is_native and building.why_not_confinable()
        verdict = exercise.mark(alone, None if is_free else alone.parent, seed)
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
        findings = list(_findings(name, catalog, *(catalog.course / file for file in files)))
    except SpecificationError as error:
        return Soundness(False, f"{name}: {error}")
    return Soundness(all(each.is_sound for each in findings), "\n".join(f.text for f in findings))


def _findings(name: str, catalog: Catalog, solution: Path, skeleton: Path) -> Iterator[Soundness]:
    def mark(file: Path, seed: int | None = _SEED) -> Verdict:
        return as_handed_in(name, file, catalog, seed)

    if not (verdict := mark(solution)).passed:
        text = f"{name}: the solution is {verdict.status}. {_account(verdict)}"
        is_too_large = verdict.report is not None and verdict.report.is_right_when_small
        yield Soundness(False, f"{text}\n{_LIMITS}" if is_too_large else text)
        return  # until it passes, the other verdicts show nothing
    if (verdict := mark(skeleton, None)).passed:  # as a student marks it
        advice = "Take the answer out of it, or set a budget that it exceeds."
        shown = (FOLDER / skeleton.name).as_posix()
        yield Soundness(False, f"{name}: the skeleton, {shown}, passes. {advice}")
    else:
        text = f"{name}: the solution passes, and the skeleton is {verdict.status}."
        yield Soundness(verdict.status.has_mark, text)
    for earlier in catalog.find("exercise", name).earlier:
        if (ours := stages.ours(earlier, catalog.course)) and mark(ours, None).passed:
            advice = "Set a case or a budget that only the new stage meets."
            yield Soundness(False, f"{name}: the solution of {earlier} passes it too. {advice}")
    for folder, expected in _EXPECTED.items():
        for file in filter(_is_an_answer, _entries(catalog.course / SOLUTIONS / name / folder)):
            verdict, shown = mark(file), f"{folder}/{file.name}"
            if verdict.status == expected:  # its reason shows one that is wrong only by a typo
                why = f": {_in_brief(verdict)}" if expected is Status.WRONG else "."
                yield Soundness(True, f"  {shown} is {expected}{why}")
            else:
                text = f"{name}: {shown} should be {expected}, and is {verdict.status}."
                yield Soundness(False, f"{text} {_account(verdict)}")


def _account(verdict: Verdict) -> str:
    return "\n".join(filter(None, [verdict.details, verdict.withheld]))


def _in_brief(verdict: Verdict) -> str:
    return textwrap.shorten(verdict.withheld or verdict.details, 400, placeholder=" ...")


def _entries(folder: Path) -> list[Path]:
    """Without what editors and file managers leave."""
    return sorted(
        path for path in folder.glob("*") if not path.name.startswith((".", "__pycache__"))
    )


def _is_an_answer(path: Path) -> bool:
    return path.suffix == ".cu" and path.is_file()


def _has_code(path: Path, *suffixes: str) -> bool:
    inside = (file for file in path.rglob("*") if not file.parent.name.startswith("."))
    return any(file.suffix.lower() in suffixes for file in (path, *inside))


def misplaced(catalog: Catalog, only: Collection[str] = ()) -> Iterator[str]:
    """Answers and hidden cases that nothing would read, because of a name or a place."""
    known, homes = catalog.names("exercise"), ", ".join(f"{each}/" for each in _EXPECTED)

    def unread(path: Path, why: str) -> str:
        return f"{path.relative_to(catalog.course).as_posix()} is never read. {why}"

    for folder in filter(Path.is_dir, _entries(catalog.course / SOLUTIONS)):
        if folder.name not in known and _has_code(folder, ".cu", ".py"):
            yield unread(folder, str(unknown("exercise", folder.name, known)))
        elif folder.name in (only or known):
            paths = _entries(folder)
            for path in paths:
                if path.name in _EXPECTED and path.is_dir():
                    odd = (file for file in _entries(path) if not _is_an_answer(file))
                    yield from (unread(file, "An answer is one .cu file.") for file in odd)
                elif _has_code(path, ".cu"):
                    yield unread(path, f"Answers go in one of {homes}.")
                elif _has_code(path, ".py") and _HIDDEN not in [each.name for each in paths]:
                    yield unread(path, f"Hidden cases go in {folder.name}/{_HIDDEN}.")


def names_in(catalog: Catalog) -> list[str]:
    """Also a skeleton whose solution shows that it is meant as an exercise."""
    solved = set(material.solutions(catalog.course))
    posed = {file.stem for file in (catalog.course / FOLDER).glob("*.cu")}
    return [*catalog, *sorted((solved & posed) - set(catalog))]

"""What `halolab verify` and `halolab handout` do in an instructor's folder."""

import os
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.base.installation import command
from halolab.checking.fields import SpecificationError
from halolab.course import files, handout, package, places, syllabus, workspace
from halolab.course.instructor import blanking, withholding
from halolab.course.workspace import Fate
from halolab.exercises import skeletons, stages, verifying
from halolab.exercises.catalogue import FOLDER, Catalog, unknown
from halolab.exercises.verdict import Verdict

Say = Callable[[str], None]


def verify(names: Sequence[str], say: Say) -> bool:
    catalog = Catalog(material.enclosing_course() or places.started_folder())
    all_are_sound = True
    for name in [Path(name).stem for name in names] or verifying.names_in(catalog):
        outcome = verifying.verify(name, catalog)
        say(outcome.text)
        all_are_sound &= outcome.is_sound
    for complaint in verifying.misplaced(catalog, [Path(name).stem for name in names]):
        say(complaint)
        all_are_sound = False
    return all_are_sound


def hand_out(
    target: Path,
    add: Sequence[Path],
    without: Sequence[Path],
    say: Say,
    release: Sequence[str] = (),
) -> None:
    """`target` is a zip, a new folder, or an earlier handout, in which changed files are kept."""
    course = places.started_folder()
    added = [name for path in add for name in _meant(course, path, "--add")]
    withheld = [name for path in without for name in _meant(course, path, "--without")]
    if any(files.is_withheld(course / name, course) for name in added):
        raise HalolabError(
            f"Nothing in {material.SOLUTIONS}/ is handed out. `--release NAME` publishes one "
            "solution. Data that students need must lie elsewhere."
        )
    released = {name: _solution(course, name) for name in (Path(each).stem for each in release)}
    _check_target(course, target, added)
    has_ours = not (material.is_handout(course) or material.is_bare(course))
    if has_ours and (lost := package.survey().lost):
        raise HalolabError(
            f"{material.shipped() / lost[0]} was changed, and halolab has no original to tell an "
            "answer by. Run this with a fresh download or clone."
        )
    chosen = withholding.select(course, added, withheld, places.originals(course))
    if chosen.obstacles:
        heading = "No handout was made, since it would give answers away."
        raise HalolabError("\n  ".join([heading, *chosen.obstacles]))
    doubts = [*_try_as_a_student(course, chosen), *_posed_but_withheld(course, chosen.files)]
    if chosen.older:
        doubts.append(
            f"halolab has updated {len(chosen.older)} of the handout's files, such as "
            f"{chosen.older[0]}. `{command('start')}` in your folder brings them in."
        )
    given = chosen.files | _keep_skeletons(course, chosen.files)
    for name, data in released.items():
        stages.keep_released(name, course, data)
        given[stages.released_as(name)] = data
    made = handout.Handout(datetime.now(UTC).isoformat(timespec="seconds"), given)
    is_new = _is_zip(target) or handout.is_vacant(target)
    changes = _as_zip(target, made) if _is_zip(target) else handout.give(target, made)
    withholding.remember(course, chosen)
    say(f"The handout of {course} is {target.resolve()}.")
    say(f"It has none of your saved outputs or hidden files, and no {material.SOLUTIONS}/.")
    own = workspace.listed("These are your own, or have your changes", chosen.own)
    say("\n".join([*workspace.describe(changes, is_new), *own, *chosen.notes, *_held_back(chosen)]))
    if released:
        say(f"Released, so anyone can now hand them in: the solutions of {', '.join(released)}.")
    if changes[Fate.KEPT] or changes[Fate.KEPT_THOUGH_OLD]:
        say(f"What was changed in {target} is still there. For a whole class, make a new folder.")
    for doubt in doubts:
        say(f"Check: {doubt}")


def _held_back(chosen: withholding.Selection) -> Iterator[str]:
    changed = [name for name in chosen.held if unicodedata.normalize("NFC", name) in chosen.files]
    new = [name for name in chosen.held if name not in changed]
    yield from workspace.listed("Held back, since they are new and you have not named them", new)
    heading = "Handed out without your new code, since you have not named them"
    yield from workspace.listed(heading, changed)
    if chosen.held:
        yield (
            "If one holds no answer, run this again with `--add FILE`; once is enough. "
            f"To release a single cell, tag it `{blanking.GIVEN}`."
        )


def _solution(course: Path, name: str) -> bytes:
    solutions = material.solutions(course)
    if name not in solutions:
        raise unknown("solution of", name, sorted(solutions))
    return solutions[name].read_bytes()


def _try_as_a_student(course: Path, chosen: withholding.Selection) -> list[str]:
    """Mark each solution with only the handout's files, which shows any that a specification lacks.

    And a budget that was tightened since `verify` may be one that nobody can meet.
    """
    doubts = []
    with tempfile.TemporaryDirectory(prefix="halolab-") as scratch, chdir(scratch):
        copy = Path(scratch).resolve()
        files.write(copy, {**chosen.files, material.HANDOUT: b"{}"})
        for name, exercise in Catalog(course).items():
            file, solution = (FOLDER / name).as_posix(), material.solutions(course).get(name)
            lacking = [each for each in exercise.earlier if each not in Catalog(copy)]
            if lacking and f"{file}.py" in chosen.files:
                raise HalolabError(
                    f"No handout was made: {name} builds on {lacking[0]}, which would not be in it."
                    f" Use `--add {lacking[0]}` or `--without {name}`."
                )
            if (
                f"{file}.cu" in chosen.files
                and f"{file}.py" in chosen.held
                and name not in Catalog(copy)
            ):
                doubts.append(f"students cannot mark {name} until you add `--add {name}`.")
            elif f"{file}.py" in chosen.own:
                verdict = _with_only(copy, name, solution or copy / f"{file}.cu", course)
                if solution is None:
                    doubts.append(f"{name} has no solution to show that it can be solved.")
                elif not verdict.passed:
                    why = f"`{command(f'verify {name}')}` says why."
                    doubts.append(f"your solution of {name} is {verdict.status}. {why}")
    return doubts


def _with_only(copy: Path, name: str, answer: Path, course: Path) -> Verdict:
    try:
        return verifying.as_handed_in(name, answer, Catalog(copy))
    except SpecificationError as error:
        with chdir(course):  # a mistake that is there anyway is reported as it is
            verifying.as_handed_in(name, answer, Catalog(course))
        what = str(error).replace(repr(f"{copy}{os.sep}")[1:-1], "").replace(f"{copy}{os.sep}", "")
        raise HalolabError(
            f"No handout was made, since {name} needs a file that it would lack.\n{what}\n"
            f"Name that file or its folder with --add. It cannot lie in {material.SOLUTIONS}/."
        ) from None


def _posed_but_withheld(course: Path, given: Mapping[str, bytes]) -> Iterator[str]:
    for lesson in syllabus.lessons_of(course):
        for item in lesson.items:
            if lesson.file in given and item.file and item.file not in given:
                yield f"{lesson.file} poses {item.name}, which is not in the handout."


def _meant(course: Path, path: Path, option: str) -> list[str]:
    """An exercise's name, or its skeleton, stands for its specification too."""
    guesses = (FOLDER / f"{path}.cu", Path("notebooks", f"{path}.ipynb"), FOLDER / path)
    by_name = [course / guess for guess in guesses if (course / guess).is_file()]
    for found in (*(by_name if len(path.parts) == 1 else ()), path, course / path):
        place = found.parent.resolve() / found.name if found.is_file() else found.resolve()
        if place.exists() and course in place.parents:
            name = place.relative_to(course)
            is_a_skeleton = name.parent == FOLDER and name.suffix == ".cu"
            both = (name, name.with_suffix(".py")) if is_a_skeleton else (name,)
            return [each.as_posix() for each in both]
    raise HalolabError(
        f"{option} needs an exercise, a lesson, or a path within {course}, and {path} is not one."
    )


def _is_zip(target: Path) -> bool:
    return target.suffix.lower() == ".zip" and not target.is_dir()


def _check_target(course: Path, target: Path, added: Sequence[str]) -> None:
    place = target.resolve()
    copied = (course / part for part in (*withholding.PARTS, *added))
    if course.is_relative_to(place) or any(map(place.is_relative_to, copied)):
        raise HalolabError(f"{target} overlaps the course that is to be copied. Name a new folder.")
    if not target.exists() or material.is_handout(target):
        return
    if _is_zip(target):
        handout.read(target)  # only an earlier handout is replaced
    elif not (target.is_dir() and handout.is_vacant(target)):
        raise HalolabError(f"{target} exists and is not a handout. Name a new folder.")


def _keep_skeletons(course: Path, given: Mapping[str, bytes]) -> dict[str, bytes]:
    """Copies that let the grader, and the student's marker, tell a skeleton from an attempt."""
    copies = {}
    for name, data in given.items():
        path = Path(name)
        is_skeleton = path.parent == FOLDER and path.suffix == ".cu"
        if is_skeleton and skeletons.keep(path.stem, course, data):
            copies[(skeletons.KEPT / path.name).as_posix()] = data
    return copies


def _as_zip(target: Path, made: handout.Handout) -> workspace.Changes:
    with tempfile.TemporaryDirectory(prefix="halolab-") as scratch:
        changes = handout.give(Path(scratch, target.stem), made)
        paths = filter(Path.is_file, sorted(Path(scratch).rglob("*")))
        laid_out = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths}
    material.write_whole(target, handout.zipped(laid_out))
    return changes

"""What `halolab verify` and `halolab handout` do in an instructor's folder."""

import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.base.installation import command
from halolab.course import handout, package, places, syllabus, workspace
from halolab.course.instructor import blanking, withholding
from halolab.course.workspace import Fate
from halolab.exercises import skeletons, verifying
from halolab.exercises.catalogue import FOLDER, Catalog

Say = Callable[[str], None]


def verify(names: Sequence[str], say: Say) -> bool:
    catalog = Catalog(material.enclosing_course() or places.started_folder())
    all_are_sound = True
    for name in [Path(name).stem for name in names] or verifying.names_in(catalog):
        outcome = verifying.verify(name, catalog)
        say(outcome.text)
        all_are_sound &= outcome.is_sound
    return all_are_sound


def hand_out(target: Path, add: Sequence[Path], without: Sequence[Path], say: Say) -> None:
    """`target` is a zip, a new folder, or an earlier handout, in which changed files are kept."""
    course = places.started_folder()
    added = [name for path in add for name in _meant(course, path, "--add")]
    withheld = [name for path in without for name in _meant(course, path, "--without")]
    if any(PurePosixPath(name).is_relative_to(material.SOLUTIONS) for name in added):
        raise HalolabError(
            f"Nothing in {material.SOLUTIONS}/ is handed out. To publish a solution, copy it to "
            "another folder and name the copy."
        )
    _check_target(course, target, added)
    if not material.is_handout(course) and (lost := package.survey().lost):
        raise HalolabError(
            f"{material.shipped() / lost[0]} was changed, and halolab has no original to tell an "
            "answer by. Run this with a fresh download or clone."
        )
    chosen = withholding.select(course, added, withheld, places.originals(course))
    if chosen.obstacles:
        heading = "No handout was made, since it would give answers away."
        raise HalolabError("\n  ".join([heading, *chosen.obstacles]))
    doubts = [*_failing_solutions(course, chosen), *_posed_but_withheld(course, chosen.files)]
    if chosen.older:
        doubts.append(
            f"halolab has updated {len(chosen.older)} of the handout's files, such as "
            f"{chosen.older[0]}. `{command('start')}` in your folder brings them in."
        )
    files = chosen.files | _keep_skeletons(course, chosen.files)
    made = handout.Handout(datetime.now(UTC).isoformat(timespec="seconds"), files)
    is_new = _is_zip(target) or handout.is_vacant(target)
    changes = _as_zip(target, made) if _is_zip(target) else handout.give(target, made)
    withholding.remember(course, chosen)
    say(f"The handout of {course} is {target.resolve()}.")
    say(f"It has none of your saved outputs or hidden files, and no {material.SOLUTIONS}/.")
    own = workspace.listed("These are your own, or have your changes", chosen.own)
    say("\n".join([*workspace.describe(changes, is_new), *own, *chosen.notes, *_held_back(chosen)]))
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


def _failing_solutions(course: Path, chosen: withholding.Selection) -> Iterator[str]:
    """A budget that was tightened since `verify` may be one that nobody can meet."""
    catalog = Catalog(course)
    for name in catalog:
        solution = material.solutions(course).get(name)
        if (FOLDER / f"{name}.py").as_posix() not in chosen.own:
            continue
        if solution is None:
            yield f"{name} has no solution to show that it can be solved."
        elif not (verdict := verifying.as_handed_in(name, solution, catalog)).passed:
            verify = command(f"verify {name}")
            yield f"your solution of {name} is {verdict.status}. `{verify}` says why."


def _posed_but_withheld(course: Path, files: Mapping[str, bytes]) -> Iterator[str]:
    for lesson in syllabus.lessons_of(course):
        for item in lesson.items:
            if lesson.file in files and item.file and item.file not in files:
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


def _keep_skeletons(course: Path, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Copies that let the grader, and the student's marker, tell a skeleton from an attempt."""
    copies = {}
    for name, data in files.items():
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

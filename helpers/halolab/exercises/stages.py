"""Exercises that build on an earlier one: their order, and the code that a student starts from."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.exercises import skeletons

RELEASED = "kernels/released"  # in a handout: the solutions that its instructor named
BEGUN = Path(".halolab", "stages")  # in a student's folder: each stage's file as it was begun


def before(name: str, builds_on: Callable[[str], str | None]) -> tuple[str, ...]:
    """The stages that lead up to one, the nearest first."""
    chain = [name]
    while (earlier := builds_on(chain[-1])) is not None:
        if earlier in chain:
            circle = " builds on ".join([*chain[chain.index(earlier) :], earlier])
            raise HalolabError(f"The stages go round in a circle: {circle}.")
        chain.append(earlier)
    return tuple(chain[1:])


def released_as(name: str) -> str:
    """It does not end in .cu, so the grader never takes it for the student's answer."""
    return f"{RELEASED}/{name}.txt"


def ours(name: str, course: Path) -> Path | None:
    """An exercise's solution, if whoever works in this folder may have it."""
    released = course / released_as(name)
    return material.solutions(course).get(name) or (released if released.is_file() else None)


def keep_released(name: str, course: Path, data: bytes) -> None:
    """The solution may be edited later, and students still have this one."""
    folder = course / skeletons.KEPT / name / "released"
    folder.mkdir(parents=True, exist_ok=True)
    material.write_whole(folder / f"{hashlib.sha256(data).hexdigest()[:12]}.cu", data)


def given(earlier: Iterable[str], course: Path) -> list[Path]:
    """Our answers to these stages. Like a skeleton, they earn nothing in a later one."""
    found: list[Path] = []
    for name in earlier:
        kept = sorted((course / skeletons.KEPT / name / "released").glob("*.cu"))
        found += filter(None, [ours(name, course), *kept])
    return list({file.read_bytes(): file for file in found}.values())


def own(name: str, earlier: Iterable[str], answer: Path, course: Path | None) -> list[Path]:
    """The student's answers to these stages, and in their own folder the copy that they began."""
    files = [answer.with_name(f"{each}.cu") for each in earlier]
    files += [course / BEGUN / f"{name}.cu"] if course else []
    return [file for file in files if file.is_file() and file != answer]

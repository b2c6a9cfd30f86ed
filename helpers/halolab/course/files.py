"""List the files of a course folder, and write them so that nothing is lost."""

import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from halolab.base import material

PARTS = ("notebooks", "kernels", "docs/glossary.md")
# What reading a missing or damaged JSON file, and taking it apart, can raise.
DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
_HIDDEN = re.compile(r"(^|/)(\.|__pycache__(/|$))")  # checkpoints, histories and caches


def is_hidden(name: str) -> bool:
    return bool(_HIDDEN.search(name))


def is_a_solution(name: str) -> bool:
    return name.startswith(f"{material.SOLUTIONS}/")


def is_withheld(path: Path, course: Path) -> bool:
    """Whether it lies among the solutions, by whatever link or spelling it is reached."""
    solutions, real = course / material.SOLUTIONS, path.resolve()
    places = (place for place in (path, *path.parents, real, *real.parents) if place.exists())
    return solutions.exists() and any(map(solutions.samefile, places))


def of_course(folder: Path) -> dict[str, bytes]:
    """Its lessons, kernels and glossary, and whatever lies among them, by paths within it."""
    paths = (path for part in PARTS for path in (folder / part, *(folder / part).rglob("*")))
    names = sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())
    return {name: (folder / name).read_bytes() for name in names if not is_hidden(name)}


def lessons_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("notebooks/[0-9]*.ipynb"))


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    """All of them or none, with the folders that they need."""
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    material.write_together({folder / name: data for name, data in files.items()})


def unused(folder: Path, stem: str) -> str:
    """The first of STEM-1, STEM-2 and so on that names nothing in the folder."""
    names = (f"{stem}-{number}" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(folder / name))


def set_aside(folder: Path, name: str, data: bytes) -> str:
    """Write an old copy, and return its name. That ends otherwise, so nothing marks or runs it."""
    write(folder, {(copy := unused(folder, f"{name}.old")): data})
    return copy

"""Untouched copies of the skeletons. A student's own are edited, in a clone too."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.compiling import source as sources

KEPT = Path(".halolab", "skeletons")  # in a course folder: an instructor's, as handed out
SHIPPED = material.LIBRARY_KERNELS / "exercises"


def originals(name: str, course: Path) -> list[Path]:
    """The course's own copy comes first. A student may still have any of the earlier ones."""
    copies = (folder / f"{name}.cu" for folder in (course / KEPT, SHIPPED))
    earlier = sorted((course / KEPT / name).glob("*.cu"))
    return [copy for copy in (*copies, *earlier) if copy.is_file()]


def original(name: str, course: Path) -> Path | None:
    return next(iter(originals(name, course)), None)


def keep(name: str, course: Path, data: bytes) -> bool:
    """Store a skeleton as the course's own, unless it is the package's. Returns which."""
    latest = original(name, course)
    if latest is None or latest.read_bytes() != data:
        version = hashlib.sha256(data).hexdigest()[:12]
        (course / KEPT / name).mkdir(parents=True, exist_ok=True)
        copies = course / KEPT / f"{name}.cu", course / KEPT / name / f"{version}.cu"
        material.write_together(dict.fromkeys(copies, data))
    return (course / KEPT / f"{name}.cu").is_file()


def is_among(source: sources.Source, files: Iterable[Path]) -> bool:
    """Whether one of the files has the same code, whatever its comments and spacing."""
    for file in files:
        with suppress(HalolabError):
            if sources.from_file(file).fingerprint() == source.fingerprint():
                return True
    return False

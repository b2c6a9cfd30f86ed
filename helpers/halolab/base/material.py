"""Where the lessons and kernels are: in the student's folder if there is one, else with halolab."""

import os
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
COURSE_VARIABLE = "HALOLAB_COURSE"
HANDOUT = "handout.json"  # marks a folder whose files are an instructor's, not the package's
HANDED_OUT = ".halolab/handout.zip"  # so does this: its files as they were given
SOLUTIONS = "kernels/solutions"


def is_installed() -> bool:
    """Whether halolab runs from a wheel, and not from a clone or a download."""
    return shipped() == _PACKAGE / "shipped"


def shipped() -> Path:
    """The folder with the original notebooks/ and kernels/: in the wheel, or the checkout."""
    in_wheel = _PACKAGE / "shipped"
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parents[1]


def is_course(folder: Path) -> bool:
    if (folder / ".halolab" / "manifest.json").is_file():
        return True  # even if its lessons were deleted
    if (folder / "kernels" / "1d").is_dir() and (folder / "notebooks").is_dir():
        return True
    has_exercises = (folder / "kernels" / "exercises").is_dir()
    return has_exercises and ((folder / SOLUTIONS).is_dir() or is_handout(folder))


def is_bare(folder: Path) -> bool:
    """Whether it is an instructor's own course, which was never given the package's files."""
    is_laid_out = any((folder / each).exists() for each in (".halolab/manifest.json", "kernels/1d"))
    return is_course(folder) and not (is_laid_out or is_handout(folder))


def is_handout(folder: Path) -> bool:
    return (folder / HANDOUT).is_file() or (folder / HANDED_OUT).is_file()


def solutions(course: Path) -> dict[str, Path]:
    """By exercise. The course's own come before the package's, which a handout goes without."""
    roots = [course] if is_handout(course) or is_bare(course) else [shipped(), course]
    files = (
        file
        for root in roots
        for pattern in ("*.py", "*.cu")
        for file in sorted((root / SOLUTIONS).glob(pattern))
    )
    return {file.stem: file for file in files if not file.name.startswith(".")}


def enclosing_course() -> Path | None:
    """The nearest folder at or above the current one that holds a course.

    course.py names the student's folder, which then stands in for the clone, or for no course.
    """
    here = Path.cwd()
    found = next(filter(is_course, (here, *here.parents)), None)
    named = os.environ.get(COURSE_VARIABLE)
    if named and found in (None, shipped()) and is_course(Path(named)):
        return Path(named)
    return found


def course_folder() -> Path:
    return enclosing_course() or shipped()


def write_whole(path: Path, data: bytes) -> None:
    """Write all of a file or, if interrupted, leave what was there."""
    write_together({path: data})


def write_together(files: Mapping[Path, bytes]) -> None:
    """Replace no file until all have been written. A file keeps its mode, and a link its target."""
    partials: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            target = Path(os.path.realpath(path))
            partial = target.with_name(f".halolab-{uuid.uuid4().hex}.part")
            partials[partial] = target
            partial.touch()
            if target.exists():
                shutil.copymode(target, partial)
            partial.write_bytes(data)
        _move_into_place(partials)
    except OSError as error:
        names = {str(partial): str(target) for partial, target in partials.items()}
        raise OSError(error.errno, error.strerror, names.get(error.filename, str(path))) from None
    finally:
        for partial in partials:
            with suppress(OSError):
                partial.unlink()


def _move_into_place(partials: dict[Path, Path]) -> None:
    try:
        for partial, target in partials.items():
            partial.replace(target)
    except KeyboardInterrupt:  # too late to leave all as they were, so finish
        _move_into_place({part: target for part, target in partials.items() if part.exists()})
        raise

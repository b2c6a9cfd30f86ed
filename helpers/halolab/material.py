"""Where the lessons and kernels are: in the student's folder if there is one, else with halolab."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# In a clone, the shipped kernels/ is the one that the student edits. So the library has copies.
LIBRARY_KERNELS = _PACKAGE / "library_kernels"


def shipped() -> Path:
    """The folder with the original notebooks/ and kernels/: in the wheel, or the checkout."""
    in_wheel = _PACKAGE / "shipped"
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parents[1]


def enclosing_course() -> Path | None:
    """The nearest folder at or above the current one that holds a course."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "kernels" / "1d").is_dir() and (folder / "notebooks").is_dir():
            return folder
    return None


def course_folder() -> Path:
    return enclosing_course() or shipped()


def write_whole(path: Path, data: bytes) -> None:
    """Write all of a file or, if interrupted, leave what was there."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

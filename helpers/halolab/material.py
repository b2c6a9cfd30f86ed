"""Where the lessons and kernels are: in the student's folder if there is one, else with halolab."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def shipped() -> Path:
    """The folder with the original notebooks/ and kernels/: in the wheel, or the checkout."""
    in_wheel = _PACKAGE / "shipped"
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parents[1]


def course_folder() -> Path:
    """The nearest folder at or above the current one that holds a course, else the shipped one."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "kernels").is_dir() and (folder / "notebooks").is_dir():
            return folder
    return shipped()

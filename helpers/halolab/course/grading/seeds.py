"""The seed from which grading draws its data. It is made once, and no student ever has it."""

import hashlib
import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import typer

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.course import files, places

IN_A_COURSE = f"{material.SOLUTIONS}/seed.json"  # no handout has that folder
_FORMAT, _BITS = 1, 63


class GradingSeed(NamedTuple):
    number: int
    file: Path
    is_new: bool = False

    def describe(self) -> str:
        """The mark tells two graders whether they have the same seed, and not what it is."""
        mark = hashlib.sha256(str(self.number).encode()).hexdigest()[:6]
        text = f"Data: from the secret seed in {self.file}, whose check code is {mark}."
        sharing = f" It is new. Anyone else who grades needs it as {IN_A_COURSE} in their course."
        return text + sharing if self.is_new else text


def of(course: Path) -> GradingSeed:
    """It is kept in the course, or with the user's settings if the course is not theirs to change.

    A handout goes to students, and the package's own folders must stay as they are for git.
    """
    key = hashlib.sha256(bytes(course)).hexdigest()[:16]
    homes = [course / IN_A_COURSE, Path(typer.get_app_dir("halolab"), "seeds", f"{key}.json")]
    if found := next(filter(Path.exists, homes), None):
        return _read(found)
    is_ours = course.is_relative_to(material.shipped()) and course != places.own_folder()
    for file in homes[1:] if is_ours or material.is_handout(course) else homes:
        with suppress(OSError):
            return _make(file)
    raise HalolabError(
        f"Grading needs a secret seed, and can write neither {homes[0]} nor {homes[1]}. Make one "
        "of those places writable."
    )


def _make(file: Path) -> GradingSeed:
    file.parent.mkdir(parents=True, exist_ok=True)
    number = secrets.randbits(_BITS)
    try:
        with file.open("x", encoding="utf-8") as stream:
            json.dump({"format": _FORMAT, "seed": number}, stream)
    except FileExistsError:  # another grader was first
        return _read(file)
    except OSError:
        file.unlink(missing_ok=True)
        raise
    return GradingSeed(number, file, is_new=True)


def _read(file: Path) -> GradingSeed:
    """A damaged one is never replaced, since that could change marks which have gone out."""
    data = file.read_bytes()
    with suppress(*files.DAMAGE):
        stored = json.loads(data)
        if stored["format"] == _FORMAT and type(number := stored["seed"]) is int and number >= 0:
            return GradingSeed(number, file)
    raise HalolabError(
        f"{file} is damaged, or from a later halolab. Put back a copy of it. Or delete it, and "
        "grading draws other data from then on."
    )

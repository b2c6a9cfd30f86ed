"""Which folder a command acts on, what its originals are, and which file a name means."""

import difflib
import os
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.base.installation import command
from halolab.course import files, handout, package, workspace

_NEW_FOLDER = Path("halolab-course")


def own_folder() -> Path:
    """The student's folder within a clone. course.py and .gitignore name it too."""
    return material.shipped() / "my-course"


def folder_to_start(named: Path | None = None) -> Path:
    """The one named, or else the course that you are in. A clone stands for the folder in it."""
    elsewhere = own_folder() if material.COURSE_VARIABLE in os.environ else _NEW_FOLDER
    folder = (named or material.enclosing_course() or elsewhere).resolve()
    return own_folder() if folder == material.shipped() else folder


def started_folder() -> Path:
    """The same, for commands that need the course to be there. A fresh clone's is made at once."""
    folder = folder_to_start()
    if material.is_course(folder):
        return folder
    if folder != own_folder():
        raise HalolabError(
            "This is not a course folder. Go to yours, or make one with `halolab start`."
        )
    if (survey := package.survey()).work:
        raise HalolabError(
            f"{material.shipped()} has changed lessons or kernels, such as {min(survey.work)}. "
            f"First run `{command('start')}`, which carries them over to {folder.name}/."
        )
    workspace.lay_out(folder, survey.originals)
    return folder


def originals(folder: Path) -> dict[str, bytes]:
    """The files that this folder can be given afresh, by their paths within it."""
    if material.is_bare(folder):
        return {}
    found = handout.own_files(folder) if material.is_handout(folder) else package.survey().originals
    return {name: data for name, data in found.items() if not files.is_a_solution(name)}


def guesses(name: str) -> list[str]:
    """The paths that may be meant by an exercise, a suspect, a lesson or the end of a path."""
    name = name.replace("\\", "/").removeprefix("./")
    return [
        f"kernels/exercises/{name}.cu",
        f"kernels/exercises/{name}",
        f"kernels/bugs/{name.removeprefix('suspect_')}.cu",
        f"notebooks/{name}.ipynb",
        f"notebooks/{name}",
        f"kernels/{name}",
        name,
    ]


def original_named(name: str, known: dict[str, bytes], folder: Path) -> str:
    if found := next((guess for guess in guesses(name) if guess in known), None):
        return found
    names = [Path(path).stem for path in known if path.startswith(("kernels/exer", "notebooks/"))]
    if not any((folder / guess).is_file() for guess in guesses(name)):
        close = difflib.get_close_matches(name, names, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"`{command('progress')}` lists them."
    elif not known and material.is_handout(folder):
        advice = f"`{command('start --from HANDOUT')}` brings the originals back."
    elif (
        known
        and not material.is_handout(folder)
        and set(guesses(name)) & set(package.survey().lost)
    ):
        advice = f"It was changed in {material.shipped()} too. Download halolab afresh."
    else:
        advice = "It is your own file, or one that the course no longer has."
    raise HalolabError(f"There is no original of {name!r} to put back. {advice}")

"""Which folder a student works in, and what its files were when they were given."""

import difflib
import os
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.base.installation import command
from halolab.course import clone, handout, manifest, workspace
from halolab.exercises import skeletons

_NEW_FOLDER = Path("halolab-course")


def _skeletons() -> dict[str, bytes]:
    copies = sorted(skeletons.SHIPPED.glob("*.cu"))
    return {f"kernels/exercises/{copy.name}": copy.read_bytes() for copy in copies}


def originals(folder: Path) -> dict[str, bytes]:
    """The files that this folder can be given afresh, by their paths within it."""
    if clone.is_the_clone(folder):
        return clone.committed(folder) | _skeletons()  # answers may have been committed too
    if material.is_handout(folder):
        return handout.own_files(folder)
    pulled, shipped = _pulled(), workspace.shipped_files(folder)
    return {name: pulled[name] for name in shipped if name in pulled}


def _pulled() -> dict[str, bytes]:
    """The package's files without the work that was done in its clone, as far as git knows."""
    root = material.shipped()
    if committed := clone.committed(root):
        return _skeletons() | committed
    return workspace.files_of(root) | _skeletons()


def is_work_unknown() -> bool:
    """Whether halolab runs from a download that was worked in: without git, any file may be."""
    return has_work(root := material.shipped()) and not clone.committed(root)


def bring_up_to_date(folder: Path, with_work: bool = False) -> workspace.Layout:
    """`with_work` takes the clone's changes along, as the student's own work."""
    files = originals(folder)
    if clone.is_the_clone(folder):
        return clone.restore(folder, files)
    before = manifest.read(folder)
    layout = workspace.lay_out(folder, files)
    workspace.withdraw(folder, filter(workspace.is_a_solution, workspace.files_of(folder)), layout)
    layout.left.clear()  # an instructor's own solutions are no news
    if material.is_handout(folder):
        handout.keep_both_marks(folder)
        return layout
    if is_work_unknown():  # what is listed as given would be replaced by the next download's
        manifest.write(folder, before)
    if with_work:
        workspace.take_along(folder, clone.work(material.shipped(), _pulled()), files, layout)
    return layout


def _is_from_the_clone() -> bool:
    found = material.enclosing_course()
    return clone.is_the_clone(found) if found else material.COURSE_VARIABLE in os.environ


def has_work(root: Path) -> bool:
    return clone.holds_work(root, _skeletons())


def default_folder() -> Path:
    """The course that you are in. A clone has a folder for you, unless you have worked in it."""
    if not _is_from_the_clone():
        return material.enclosing_course() or _NEW_FOLDER
    root = material.shipped()
    own = root / clone.OWN_FOLDER
    return root if not material.is_course(own) and has_work(root) else own


def started_folder() -> Path:
    """The same, for commands that need the course to be there."""
    folder = default_folder()
    if material.is_course(folder):
        return folder.resolve()
    if _is_from_the_clone():
        return material.shipped()
    raise HalolabError(
        "This is not a course folder. Go to yours, or make one with `halolab start`."
    )


def file_named(name: str, known: dict[str, bytes], folder: Path | None = None) -> str:
    """The path of an exercise, a suspect or a lesson, given its name or the end of its path."""
    wanted = name.replace("\\", "/").removeprefix("./")
    guesses = (
        f"kernels/exercises/{wanted}.cu",
        f"kernels/exercises/{wanted}",
        f"kernels/bugs/{wanted.removeprefix('suspect_')}.cu",
        f"notebooks/{wanted}.ipynb",
        f"notebooks/{wanted}",
        f"kernels/{wanted}",
        wanted,
    )
    if found := next((guess for guess in guesses if guess in known), None):
        return found
    if folder and any((folder / guess).is_file() for guess in guesses):
        advice = "It is your own file, or one that the course no longer has."
        if not known:
            advice = f"`{command('start --from HANDOUT')}` brings the originals back."
        raise HalolabError(f"There is no original of {name!r} to put back. {advice}")
    names = [Path(path).stem for path in known if path.startswith(("kernels/exer", "notebooks/"))]
    close = difflib.get_close_matches(wanted, names, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"`{command('progress')}` lists them."
    raise HalolabError(f"There is no original of {name!r} to put back. {advice}")

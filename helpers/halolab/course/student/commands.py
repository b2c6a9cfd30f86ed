"""What `halolab start`, `progress`, `solution` and `reset` do in a student's folder."""

import difflib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.base.installation import command
from halolab.compiling.text import read_text
from halolab.course import clone, handout, places, syllabus, workspace
from halolab.course.student import contents, progress, statuses


def prepare(folder: Path | None, say: Callable[[str], None], source: Path | None = None) -> Path:
    """Bring a folder and its contents page up to date, or up to the handout at `source`."""
    chosen = folder or places.default_folder()
    own = material.shipped() / clone.OWN_FOLDER
    if source:
        layout = handout.take(source, chosen)
    else:
        layout = places.bring_up_to_date(chosen, with_work=folder is not None)
    say(f"The course is in {chosen.resolve()}.")
    if clone.is_the_clone(chosen):
        say(
            "That is the clone itself, where your work can block `git pull`. To move it to a "
            f"folder of its own: {command(f'start {clone.OWN_FOLDER}')}"
        )
    if layout.restored or not clone.is_the_clone(chosen):
        say("\n".join(workspace.describe(layout)))
    if any(map(workspace.is_a_solution, layout.removed)) and not material.is_handout(chosen):
        say(f"`{command('solution NAME')}` shows a solution.")
    if layout.kept_though_old:
        say(f"`{command('reset FILE')}` gives you the newer one, and keeps yours beside it.")
    if folder is None and chosen.resolve() == own:
        _look_after_the_clone(material.shipped(), say)
    contents.write(chosen, progress.of(chosen, lambda name: say(f"Marking {name}.")))
    return chosen


def _look_after_the_clone(root: Path, say: Callable[[str], None]) -> None:
    if restored := places.bring_up_to_date(root).restored:
        say(f"Restored in the clone, since they were deleted: {', '.join(restored)}")
    if places.has_work(root):
        there, here = command(f'start "{root}"'), command(f"start {clone.OWN_FOLDER}")
        say(f"The clone has changed lessons or kernels too. To open those: {there}")
        say(f"To bring them into your folder: {here}")


def report() -> list[str]:
    folder = places.started_folder()
    state = progress.of(folder)
    contents.refresh(folder, state)
    return [*state.lines(), f"The course is in {folder}."]


def solution(name: str) -> str:
    folder = places.started_folder()
    if material.is_handout(folder):
        raise HalolabError("This folder is your instructor's handout, which has no solutions.")
    solutions, wanted = material.solutions(folder), PureWindowsPath(name).stem
    if wanted in solutions:
        return read_text(solutions[wanted])
    posed = {item.name for lesson in syllabus.lessons_of(folder) for item in lesson.items}
    if posed & {wanted, f"suspect_{wanted}"}:
        raise HalolabError(f"{wanted} has no written solution. Its cell says what is wrong.")
    close = difflib.get_close_matches(wanted, solutions, n=1)
    advice = (
        f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(sorted(solutions))}."
    )
    raise HalolabError(f"There is no solution of {name!r}. {advice}")


def reset(name: str) -> str:
    folder = places.started_folder()
    originals = places.originals(folder)
    file = places.file_named(name, originals, folder)
    lessons = [lesson for lesson in syllabus.lessons_of(folder) if lesson.file == file]
    kept = workspace.reset(folder, file, originals[file])
    statuses.forget(folder, {item.name for lesson in lessons for item in lesson.items})
    contents.refresh(folder)
    if kept is None:
        return f"{folder / file} is as it was given."
    return (
        f"{folder / file} is as it was given, and yours is beside it as {kept.name}.\n"
        "If it is open in JupyterLab, reload it from the File menu."
    )

"""What `halolab start`, `progress`, `solution` and `reset` do in a student's folder."""

import difflib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.base.installation import command
from halolab.compiling.text import read_text
from halolab.course import clone, files, handout, package, places, syllabus, workspace
from halolab.course.student import beginning, contents, progress, statuses
from halolab.course.workspace import Fate
from halolab.exercises import stages


def prepare(
    folder: Path | None,
    say: Callable[[str], None],
    source: Path | None = None,
    confirm: Callable[[str, bool], bool] = lambda question, default: default,
) -> Path:
    """Bring a folder and its contents page up to date, or up to the handout at `source`."""
    chosen, survey = places.folder_to_start(folder), package.survey()
    is_new, is_own = not material.is_course(chosen), chosen == places.own_folder()
    if material.is_bare(chosen) and not source:
        say(f"The course is in {chosen}. It has only its own files, and halolab adds none.")
        contents.write(chosen, progress.of(chosen, lambda name: say(f"Marking {name}.")))
        return chosen
    if source:
        changes = handout.take(source, chosen)
    elif material.is_handout(chosen):
        changes = handout.restore(chosen)
    else:
        clone.require_settled(survey)
        changes = workspace.lay_out(chosen, survey.originals)
    if takes_work := (is_own or folder is not None) and not material.is_handout(chosen):
        clone.take_along(chosen, survey, changes)
    lines = [f"The course is in {chosen}.", *workspace.describe(changes, is_new)]
    if any(map(files.is_a_solution, changes[Fate.REMOVED])) and not material.is_handout(chosen):
        lines.append(f"`{command('solution NAME')}` shows a solution.")
    if changes[Fate.KEPT_THOUGH_OLD]:
        lines.append(
            f"`{command('reset FILE')}` gives you the newer one, and keeps yours beside it."
        )
    say("\n".join(lines))
    if takes_work:
        for line in clone.put_back(survey, lambda question: confirm(question, is_own)):
            say(line)
    elif survey.work:
        say(
            f"{material.shipped()} has changed lessons or kernels. `{command('start FOLDER')}` "
            "carries them over to a folder that is not a handout."
        )
    contents.write(chosen, progress.of(chosen, lambda name: say(f"Marking {name}.")))
    return chosen


def report() -> list[str]:
    folder = places.started_folder()
    state = progress.of(folder)
    contents.refresh(folder, state)
    return [*state.lines(), f"The course is in {folder}."]


def solution(name: str) -> str:
    folder = places.started_folder()
    solutions, wanted = material.solutions(folder), PureWindowsPath(name).stem
    if found := stages.ours(wanted, folder):
        return read_text(found)
    if material.is_handout(folder):
        raise HalolabError(
            "This folder is your instructor's handout, which has no solutions but those that they "
            "have released."
        )
    posed = {item.name for lesson in syllabus.lessons_of(folder) for item in lesson.items}
    if posed & {wanted, f"suspect_{wanted}"}:
        raise HalolabError(f"{wanted} has no written solution. Its cell says what is wrong.")
    close = difflib.get_close_matches(wanted, solutions, n=1)
    advice = (
        f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(sorted(solutions))}."
    )
    raise HalolabError(f"There is no solution of {name!r}. {advice}")


def begin(name: str, takes_ours: bool) -> str:
    folder = places.started_folder()
    is_begun, text = beginning.begin(folder, PureWindowsPath(name).stem, takes_ours)
    if not is_begun:
        raise HalolabError(text)
    return text


def reset(name: str) -> str:
    folder = places.started_folder()
    originals = places.originals(folder)
    file = places.original_named(name, originals, folder)
    lessons = [lesson for lesson in syllabus.lessons_of(folder) if lesson.file == file]
    kept = workspace.reset(folder, file, originals[file])
    statuses.forget(folder, {item.name for lesson in lessons for item in lesson.items})
    contents.refresh(folder)
    if kept is None:
        return f"{folder / file} is as it was given."
    return (
        f"{folder / file} is as it was given, and yours is beside it as {Path(kept).name}.\n"
        "If it is open in JupyterLab, reload it from the File menu."
    )

"""Lay the lessons and kernels out in a student's folder, and keep them up to date there."""

import glob
import os
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path, PurePosixPath

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.course import files, manifest
from halolab.course.manifest import Versions, version_of

RUNS = ".halolab/runs"  # notebooks that had only been run when another version replaced them


class Fate(Enum):
    """What can become of a file, with the heading that it is then listed under."""

    ADDED = "Added"
    RESTORED = "Restored, since they were deleted"
    UPDATED = "Updated, since you had not changed them"
    ONLY_RUN = f"Updated, since you had only run them (your runs are in {RUNS})"
    REMOVED = "Removed, since they are no longer handed out"
    LEFT = "Kept with your work, though they are no longer handed out"
    KEPT = "Kept, since you changed them"
    KEPT_THOUGH_OLD = "Kept, since you changed them, though the course has newer ones"
    TAKEN = "Taken along from the clone"
    BESIDE = "Your folder has other versions of these, so the clone's lie beside them as"


Changes = defaultdict[Fate, list[str]]  # files that were up to date are not listed


def lay_out(
    folder: Path, course: Mapping[str, bytes] | None = None, dropped: Iterable[str] = ()
) -> Changes:
    """Add what is missing and update what is unchanged. A file that was changed is never touched.

    `course` maps paths to contents, and is by default the package's files as they lie. Unchanged
    files are removed if they are `dropped`, or are solutions, which earlier releases copied.
    """
    before = manifest.read(folder)
    given, changes = dict(before), Changes(list)
    course = files.of_course(material.shipped()) if course is None else course
    try:
        try:
            for name, data in course.items():
                if not files.is_a_solution(name) and (fate := _bring(folder, name, data, given)):
                    changes[fate].append(name)
            solutions = filter(files.is_a_solution, files.of_course(folder))
            _withdraw(folder, sorted({*dropped, *solutions}), given, changes)
        finally:  # or what was written before a failure would pass for the student's work
            if given != before:
                manifest.write(folder, given)
    except OSError as error:
        raise HalolabError(
            f"Cannot write {error.filename}: {error.strerror}. Choose another folder."
        ) from None
    return changes


def _bring(folder: Path, name: str, data: bytes, given: Versions) -> Fate | None:
    target, new, earlier = folder / name, version_of(name, data), manifest.earlier(given, name)
    if not os.path.lexists(target):
        fate = Fate.RESTORED if name in given else Fate.ADDED
    elif target.is_symlink() or not target.is_file():
        return Fate.KEPT
    elif (found := version_of(name, target.read_bytes())) != new and found in earlier:
        fate = Fate.UPDATED
    elif found.written == new.written:
        given[name] = new  # up to date, though it may have been run, or saved in another encoding
        return None
    elif found.is_among(earlier):
        fate = Fate.ONLY_RUN if _keep_run(folder, name) else Fate.UPDATED
    else:
        return Fate.KEPT_THOUGH_OLD if earlier and not new.is_among(earlier) else Fate.KEPT
    files.write(folder, {name: data})
    given[name] = new
    return fate


def _keep_run(folder: Path, name: str) -> bool:
    """A notebook's times may be from a real GPU. Returns whether the file is one."""
    if is_a_notebook := name.endswith(".ipynb"):
        files.set_aside(folder, f"{RUNS}/{Path(name).name}", (folder / name).read_bytes())
    return is_a_notebook


def _withdraw(folder: Path, names: list[str], given: Versions, changes: Changes) -> None:
    """Remove those that are as they were given. A changed skeleton keeps its specification."""

    def is_untouched(name: str) -> bool:
        found = version_of(name, (folder / name).read_bytes())
        earlier = manifest.earlier(given, name)
        is_the_same = found in earlier if name.endswith(".ipynb") else found.is_among(earlier)
        return is_the_same and not (folder / name).is_symlink()

    present = [name for name in names if (folder / name).is_file()]
    worked_on = {PurePosixPath(name).with_suffix("") for name in present if not is_untouched(name)}
    for name in present:
        if PurePosixPath(name).with_suffix("") not in worked_on:
            (folder / name).unlink()
            given.pop(name, None)
            changes[Fate.REMOVED].append(name)
            with suppress(OSError):  # it has other files
                (folder / name).parent.rmdir()
        elif not files.is_a_solution(name):  # an instructor's own are no news
            changes[Fate.LEFT].append(name)


def take(
    folder: Path, name: str, data: bytes, originals: Mapping[str, bytes], changes: Changes
) -> None:
    """Copy in work from elsewhere. The manifest does not list it, so no update replaces it."""
    target = folder / name
    copies = (target, *target.parent.glob(f"{glob.escape(target.name)}.old-*"))
    if any(c.is_file() and not c.is_symlink() and c.read_bytes() == data for c in copies):
        return
    if os.path.lexists(target):
        if target.is_symlink() or not is_as_given(folder, name, originals):
            return changes[Fate.BESIDE].append(files.set_aside(folder, name, data))
        if target.read_bytes() != originals.get(name):
            _keep_run(folder, name)
    files.write(folder, {name: data})
    for names in changes.values():  # it may have been updated a moment ago
        names[:] = [each for each in names if each != name]
    changes[Fate.TAKEN].append(name)


def reset(folder: Path, name: str, data: bytes) -> str | None:
    """Put a file back as it was given. Returns where the old one is kept, if it differed."""
    target, kept = folder / name, None
    if target.is_file() and (present := target.read_bytes()) != data:
        kept = files.set_aside(folder, name, present)
    files.write(folder, {name: data})
    if given := manifest.read(folder):
        manifest.write(folder, given | {name: version_of(name, data)})
    return kept


def is_as_given(folder: Path, name: str, originals: Mapping[str, bytes]) -> bool:
    """Whether nobody has written in a file: it is the original, or a version given earlier."""
    versions = [*manifest.released(name), *manifest.earlier(manifest.read(folder), name)]
    if name in originals:
        versions.append(version_of(name, originals[name]))
    file = folder / name
    return file.is_file() and version_of(name, file.read_bytes()).is_among(versions)


def listed(heading: str, names: Iterable[str]) -> list[str]:
    """No lines at all if there are no names."""
    lines = textwrap.wrap(", ".join(names), 96, break_on_hyphens=False, break_long_words=False)
    return [f"{heading}:", *(f"  {line}" for line in lines)] if lines else []


def describe(changes: Changes, is_new: bool = False) -> list[str]:
    """The files of a new folder are only counted."""
    lines = []
    for fate in Fate:
        names = [name for name in changes.get(fate, ()) if not files.is_hidden(name)]
        is_counted = is_new and fate is Fate.ADDED
        lines += [f"Added {len(names)} files."] if is_counted else listed(fate.value, names)
    return lines or ["Every file is up to date."]

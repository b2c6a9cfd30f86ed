"""Lay the lessons and kernels out in a student's folder, and keep them up to date there."""

import glob
import itertools
import os
import textwrap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.course import manifest
from halolab.course.manifest import Version, version_of

RUNS = ".halolab/runs"  # notebooks that had only been run when a newer version replaced them
_TOPS = ("notebooks", "kernels")
_PATTERNS = (
    "notebooks/*.ipynb",
    "notebooks/conftest.py",
    "kernels/**/*.cu",
    "kernels/**/*.cuh",
    "kernels/**/*.py",
    "docs/glossary.md",
)


@dataclass
class Layout:
    """What became of each file. Those that were up to date are not listed."""

    is_new: bool = False  # the folder held no course
    added: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    only_run: list[str] = field(default_factory=list)  # updated, with a copy in RUNS
    kept: list[str] = field(default_factory=list)
    kept_though_old: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)  # unchanged, and no longer given
    left: list[str] = field(default_factory=list)  # no longer given either, but worked on
    taken: list[str] = field(default_factory=list)  # work that came from a clone
    beside: list[str] = field(default_factory=list)  # copies of such work, where both had some


def files_of(folder: Path) -> dict[str, bytes]:
    """A folder's lessons, kernels and glossary, by their paths within it."""
    paths = sorted(path for pattern in _PATTERNS for path in folder.glob(pattern) if path.is_file())
    names = (path.relative_to(folder).as_posix() for path in paths)
    return {name: (folder / name).read_bytes() for name in names if "/." not in name}


def is_a_solution(name: str) -> bool:
    return name.startswith(f"{material.SOLUTIONS}/")


def shipped_files(folder: Path) -> dict[str, bytes]:
    """What the package has for this folder: no solutions, and for a handout nothing."""
    files = {} if material.is_handout(folder) else files_of(material.shipped())
    return {name: data for name, data in files.items() if not is_a_solution(name)}


def lay_out(folder: Path, files: Mapping[str, bytes] | None = None) -> Layout:
    """Add what is missing and update what is unchanged. A file that was changed is never touched.

    `files` maps paths within the folder to contents, and is by default the package's course.
    """
    before = manifest.read(folder)
    layout = Layout(is_new=not before and not any((folder / top).exists() for top in _TOPS))
    given = dict(before)
    try:
        try:
            for name, data in (shipped_files(folder) if files is None else files).items():
                _bring(folder, name, data, given, layout)
        finally:  # or what was written before a failure would pass for the student's work
            if given != before:
                manifest.write(folder, given)
    except OSError as error:
        raise HalolabError(
            f"Cannot write {error.filename}: {error.strerror}. Choose another folder."
        ) from None
    return layout


def _bring(folder: Path, name: str, data: bytes, given: dict[str, Version], layout: Layout) -> None:
    target, new = folder / name, version_of(name, data)
    if not os.path.lexists(target):
        (layout.restored if name in given else layout.added).append(name)
        _write(target, data)
        given[name] = new
        return
    if target.is_symlink() or not target.is_file():
        layout.kept.append(name)
        return
    present = target.read_bytes()
    found = version_of(name, present)
    earlier = [given[name]] if name in given else manifest.released(name)
    if found != new and found in earlier:
        layout.updated.append(name)
        _write(target, data)
    elif found.written == new.written:
        pass  # up to date, though it may have been run, or saved in another encoding
    elif not found.is_among(earlier):
        is_old = bool(earlier) and not new.is_among(earlier)
        (layout.kept_though_old if is_old else layout.kept).append(name)
        return
    elif name.endswith(".ipynb"):
        layout.only_run.append(name)
        _write(_unused(folder / RUNS / target.name), present)  # its times may be from a real GPU
        _write(target, data)
    else:
        layout.updated.append(name)
        _write(target, data)
    given[name] = new


def take_along(
    folder: Path, work: Mapping[str, bytes], originals: Mapping[str, bytes], layout: Layout
) -> None:
    """Copy in work from elsewhere. The manifest does not list it, so no update replaces it."""
    for name, data in work.items():
        target = folder / name
        copies = (target, *target.parent.glob(f"{glob.escape(target.name)}.old-*"))
        if any(copy.is_file() and copy.read_bytes() == data for copy in copies):
            continue
        if os.path.lexists(target):
            if target.is_symlink() or not is_as_given(folder, name, originals):
                _write(copy := _unused(target), data)
                layout.beside.append(copy.relative_to(folder).as_posix())
                continue
            if name.endswith(".ipynb") and target.read_bytes() != originals.get(name):
                _write(_unused(folder / RUNS / target.name), target.read_bytes())
        _write(target, data)
        layout.taken.append(name)


def withdraw(folder: Path, names: Iterable[str], layout: Layout) -> None:
    """Remove those that are as they were given. A changed skeleton keeps its specification."""
    given = manifest.read(folder)

    def is_untouched(name: str) -> bool:
        found = version_of(name, (folder / name).read_bytes())
        earlier = [given[name]] if name in given else manifest.released(name)
        is_the_same = found in earlier if name.endswith(".ipynb") else found.is_among(earlier)
        return is_the_same and not (folder / name).is_symlink()

    present = [name for name in names if (folder / name).is_file()]
    worked_on = {PurePosixPath(name).with_suffix("") for name in present if not is_untouched(name)}
    for name in present:
        if PurePosixPath(name).with_suffix("") in worked_on:
            layout.left.append(name)
            continue
        (folder / name).unlink()
        layout.removed.append(name)
        with suppress(OSError):  # it has other files
            (folder / name).parent.rmdir()
    if layout.removed:
        manifest.write(folder, {n: each for n, each in given.items() if n not in layout.removed})


def _write(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    material.write_whole(target, data)


def _unused(path: Path) -> Path:
    """A name for an old copy. It ends otherwise, so that nothing marks it or runs it."""
    names = (path.with_name(f"{path.name}.old-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def listed(heading: str, names: Iterable[str]) -> list[str]:
    """No lines at all if there are no names."""
    lines = textwrap.wrap(", ".join(names), 96, break_on_hyphens=False, break_long_words=False)
    return [f"{heading}:", *(f"  {line}" for line in lines)] if lines else []


def describe(layout: Layout) -> list[str]:
    lines = [f"Added {len(layout.added)} files."] if layout.is_new else []
    changes = {
        "Added": layout.added,
        "Restored, since they were deleted": layout.restored,
        "Updated, since you had not changed them": layout.updated,
        f"Updated, since you had only run them (your runs are in {RUNS})": layout.only_run,
        "Removed, since they are no longer handed out": layout.removed,
        "Kept with your work, though they are no longer handed out": layout.left,
        "Kept, since you changed them": layout.kept,
        "Kept, since you changed them, though the course has newer ones": layout.kept_though_old,
    }
    from_a_clone = {
        "Taken along from the clone": layout.taken,
        "You changed these files in both places, so the clone's lie beside them as": layout.beside,
    }
    for heading, names in (from_a_clone if layout.is_new else changes | from_a_clone).items():
        lines += listed(heading, names)
    return lines or ["Every file is up to date."]


def reset(folder: Path, name: str, data: bytes) -> Path | None:
    """Put a file back as it was given. Returns where the old one is kept, if it differed."""
    target, kept = folder / name, None
    if target.is_file() and (present := target.read_bytes()) != data:
        _write(kept := _unused(target), present)
    _write(target, data)
    if given := manifest.read(folder):
        manifest.write(folder, given | {name: version_of(name, data)})
    return kept


def is_as_given(folder: Path, name: str, originals: Mapping[str, bytes]) -> bool:
    """Whether nobody has written in a file: it is the original, or a version given earlier."""
    versions = manifest.released(name)
    if name in originals:
        versions.append(version_of(name, originals[name]))
    if given := manifest.read(folder).get(name):
        versions.append(given)
    file = folder / name
    return file.is_file() and version_of(name, file.read_bytes()).is_among(versions)

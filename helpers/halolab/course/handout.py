"""A handout as it is stored, and bringing a student's folder up to one."""

import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.compiling.text import decode
from halolab.course import files, manifest, workspace
from halolab.course.grading import entries
from halolab.course.manifest import Version, Versions, version_of
from halolab.exercises import skeletons
from halolab.exercises.catalogue import FOLDER

FORMAT = 1
MAX_BYTES = 1 << 30
_MAX_LISTING_BYTES = 16 << 20
_PART = r'[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]*'
_INSIDE = re.compile(rf"({re.escape(skeletons.KEPT.as_posix())}/)?{_PART}(/{_PART})*")


class Handout(NamedTuple):
    made: str  # the time, in UTC
    files: Mapping[str, bytes]


def withholds(folder: Path, name: str) -> bool:
    """Whether a folder is a handout that came without this file, and still has none."""
    return (
        material.is_handout(folder)
        and not (folder / name).is_file()
        and name not in own_files(folder)
    )


def is_portable(name: str) -> bool:
    """Whether a path stays within a folder, on every system."""
    return bool(_INSIDE.fullmatch(name))


def zipped(contents: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(stored := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return stored.getvalue()


def is_vacant(folder: Path) -> bool:
    """Whether it holds nothing, or only what an attempt that failed has left."""
    return all(path.name.startswith(".halolab") for path in folder.glob("*"))


def give(folder: Path, handout: Handout) -> workspace.Changes:
    """Bring a folder up to a handout, keeping what was changed there."""
    given = manifest.read(folder) or _listed_versions(folder)
    given.pop(material.HANDOUT, None)
    versions = {name: version_of(name, data) for name, data in sorted(handout.files.items())}
    listing = {"format": FORMAT, "made": handout.made, "files": versions}
    mark = {material.HANDOUT: json.dumps(listing, indent=1).encode()}
    manifest.write(folder, given)
    # These come first, so that even a folder that is left half done is a handout.
    files.write(folder, {material.HANDED_OUT: zipped({**handout.files, **mark}), **mark})
    return workspace.lay_out(folder, handout.files, filter(is_portable, given.keys() - versions))


def restore(folder: Path) -> workspace.Changes:
    """Bring back deleted files, and whichever of a handout's two marks was lost."""
    if not (folder / material.HANDED_OUT).exists():
        files.write(folder, {material.HANDED_OUT: zipped({})})
    return workspace.lay_out(folder, own_files(folder))


def _listing(folder: Path) -> Any:
    mark = folder / material.HANDOUT
    stored = mark.read_bytes() if mark.is_file() else own_files(folder)[material.HANDOUT]
    return json.loads(decode(stored))


def _listed_versions(folder: Path) -> Versions:
    """They stand in for the manifest, which is in a hidden folder and may be lost on the way."""
    with suppress(*files.DAMAGE):
        return {name: Version(*version) for name, version in _listing(folder)["files"].items()}
    return {}


def own_files(folder: Path) -> dict[str, bytes]:
    """What a handout had when it was given. Nothing, if its hidden folder was lost on the way."""
    with suppress(*entries.READ_ERRORS), zipfile.ZipFile(folder / material.HANDED_OUT) as archive:
        listed = _by_name(entries.of_zip(archive), ())
        return _contents(listed, listed)
    return {}


def _by_name(every: Iterable[entries.Member], top: tuple[str, ...]) -> dict[str, entries.Member]:
    inside = (entry for entry in every if entry.parts[: len(top)] == top)
    return {unicodedata.normalize("NFC", "/".join(e.parts[len(top) :])): e for e in inside}


def _contents(names: Collection[str], listed: Mapping[str, entries.Member]) -> dict[str, bytes]:
    contents, room = {}, MAX_BYTES
    for name in names:
        if not is_portable(name):
            raise ValueError(f"{name} is not a path within a course folder")
        # A kept skeleton is a copy, and its hidden folder may have been lost on the way.
        source = (FOLDER / Path(name).name).as_posix() if name.startswith(".") else name
        if source not in listed:
            raise ValueError(f"{source} is missing")
        contents[name] = listed[source].read(room + 1)
        room -= len(contents[name])
        if room < 0:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20:,} MB")
    return contents


@contextmanager
def _listed(source: Path) -> Iterator[list[entries.Member]]:
    if source.is_dir():
        yield entries.of_folder(source)
    else:
        with zipfile.ZipFile(source) as archive:
            yield entries.of_zip(archive)


def read(source: Path) -> Handout:
    """From its folder or a zip of that."""
    try:
        with _listed(source) as every:
            marks = [e for e in every if e.parts[-1] == material.HANDOUT and len(e.parts) <= 3]
            if len(marks) != 1:
                raise ValueError(f"it must hold one {material.HANDOUT}, and has {len(marks)}")
            listing = json.loads(decode(marks[0].read(_MAX_LISTING_BYTES)))
            if listing["format"] != FORMAT:
                raise ValueError(f"its format is {listing['format']!r}, and halolab reads {FORMAT}")
            contents = _contents(listing["files"], _by_name(every, marks[0].parts[:-1]))
            return Handout(str(listing["made"]), contents)
    except (json.JSONDecodeError, LookupError, TypeError, AttributeError, RecursionError):
        why = f"its {material.HANDOUT} is damaged"
    except entries.READ_ERRORS as error:
        why = getattr(error, "strerror", None) or str(error)
    raise HalolabError(f"Cannot read {source} as a handout: {why}. Nothing was changed.")


def _own_solutions(folder: Path) -> list[str]:
    """Those of exercises that were set in this folder, which show that it is an instructor's."""
    given = manifest.read(folder)
    specifications = (FOLDER / f"{name}.py" for name in material.solutions(folder))
    own = (file for file in specifications if (folder / file).is_file())
    return sorted(
        file.stem
        for file in own
        if file.as_posix() not in given and not (material.shipped() / file).is_file()
    )


def take(source: Path, folder: Path) -> workspace.Changes:
    if source.resolve() == folder.resolve():
        raise HalolabError("That is the handout itself. Name the folder that you work in.")
    if not material.is_handout(folder) and (own := _own_solutions(folder)):
        raise HalolabError(
            f"{folder.resolve()} is an instructor's folder: it sets {own[0]} and has its solution. "
            "To try the handout, name a new folder for it."
        )
    handout = read(source)
    with suppress(*files.DAMAGE):
        if (present := _listing(folder)["made"]) > handout.made:
            raise HalolabError(
                f"{source} is from {handout.made}, and {folder} has a newer one, from {present}."
            )
    return give(folder, handout)

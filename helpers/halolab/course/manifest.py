"""Which version of each file a course folder was given, so that a change to it can be told."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.compiling.text import decode
from halolab.course import files

PATH = ".halolab/manifest.json"
FORMAT = 2
# The files of the releases that wrote no manifest, or one of format 1, as {path: [version, ...]}.
_RELEASED = Path(__file__).with_name("released.json")


class Version(NamedTuple):
    exact: str  # a hash of the bytes
    written: str  # a hash of what a person wrote: no outputs, encoding or line endings

    def is_among(self, others: Iterable["Version"]) -> bool:
        return any(self.written == other.written for other in others)


Versions = dict[str, Version]  # by paths within a course


def version_of(name: str, data: bytes) -> Version:
    text = decode(data).replace("\r\n", "\n")
    written = _cells(text) if name.endswith(".ipynb") else text.rstrip("\n")
    return Version(_hash(data), _hash(written.encode(errors="backslashreplace")))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _cells(text: str) -> str:
    """A notebook without what running it changes. Running its last cell adds an empty one."""
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(text)["cells"]]
    except files.DAMAGE:
        return text
    return json.dumps([(kind, source.rstrip()) for kind, source in cells if source.strip()])


def read(folder: Path) -> Versions:
    """A missing or damaged manifest knows no files, and files that it does not know are kept."""
    try:
        stored = json.loads(decode((folder / PATH).read_bytes()))
        if stored["format"] > FORMAT:
            raise HalolabError(
                f"{folder} was laid out by a newer halolab than this one. Update halolab."
            )
        versions = {name: Version(*version) for name, version in stored["files"].items()}
    except files.DAMAGE:
        return {}
    if stored["format"] == FORMAT or material.is_handout(folder):
        return versions
    # Format 1 may list a student's own work, which came from their clone, as given.
    return {name: each for name, each in versions.items() if each.is_among(released(name))}


def write(folder: Path, versions: Versions) -> None:
    text = json.dumps({"format": FORMAT, "files": dict(sorted(versions.items()))}, indent=1)
    files.write(folder, {PATH: text.encode()})


@cache
def _releases() -> dict[str, list[list[str]]]:
    return json.loads(_RELEASED.read_bytes())


def released(name: str) -> list[Version]:
    return [Version(*version) for version in _releases().get(name, ())]


def earlier(given: Versions, name: str) -> list[Version]:
    """What a folder was last given: as its manifest has it, or else by one of those releases."""
    return [given[name]] if name in given else released(name)

"""The pages' folder. Only what halolab wrote there, and nobody has changed, is replaced."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from halolab.base import digests
from halolab.base.errors import HalolabError
from halolab.course import files
from halolab.course.site import frame

RECORD = ".halolab/pages.json"
_EARLIER = ".halolab/earlier"
FORMAT = 1
INDEX, COPIES = "index.html", "files"


def _recorded(folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The hashes of the files, and of what pages were made from."""
    with suppress(*files.DAMAGE):
        stored = json.loads((folder / RECORD).read_bytes())
        if stored["format"] == FORMAT:
            return dict(stored["files"]), dict(stored["sources"])
    return {}, {}


def _identity(source: Path) -> str:
    return digests.of(os.fsencode(source.resolve()) + source.read_bytes())


class PageFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.set_aside: Path | None = None  # where unrecorded files went that were replaced
        self._written, self._sources = _recorded(folder)

    def require_free(self, addresses: Iterable[str]) -> None:
        taken = [
            str(self.folder / address)
            for address in addresses
            if os.path.lexists(self.folder / address)
            and not (self._is_as_written(address) or self._is_unrecorded(address))
        ]
        if taken:
            raise HalolabError(
                f"{', '.join(taken)}: not written by halolab, or changed since. Move that away, or "
                "choose another folder with --output."
            )

    def is_made_from(self, address: str, source: Path) -> bool:
        return self._is_as_written(address) and self._sources.get(address) == _identity(source)

    def write(self, address: str, content: str | bytes, source: Path | None = None) -> None:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        path = self.folder / address
        if not (path.is_file() and path.read_bytes() == data):
            self.require_free([address])
            if self._is_unrecorded(address):
                self._keep_a_copy(address)
        self._written[address] = digests.of(data)
        self._sources[address] = _identity(source) if source else ""
        record = {"format": FORMAT, "files": self._written, "sources": self._sources}
        files.write(self.folder, {address: data, RECORD: json.dumps(record, indent=1).encode()})

    def _is_as_written(self, address: str) -> bool:
        path = self.folder / address
        return path.is_file() and digests.of(path.read_bytes()) == self._written.get(address)

    def _is_unrecorded(self, address: str) -> bool:
        """Whether halolab wrote it with no record, so that a change to it cannot be told."""
        path = self.folder / address
        if address in self._written or not path.is_file():
            return False
        if address.startswith(f"{COPIES}/"):  # they bear no mark, and the index is written last
            return self._is_unrecorded(INDEX)
        return frame.MARK.encode() in path.read_bytes()

    def _keep_a_copy(self, address: str) -> None:
        self.set_aside = self.set_aside or self.folder / files.unused(self.folder, _EARLIER)
        files.write(self.set_aside, {address: (self.folder / address).read_bytes()})

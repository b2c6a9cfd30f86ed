"""List the files of a folder or an archive in one way, without unpacking anything."""

import errno
import gzip
import itertools
import os
import re
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from halolab.base.errors import HalolabError

ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz|zst)|7z|rar)$", re.I)
READ_ERRORS = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error),
)
MAX_ENTRIES = 500_000
_UTF8_NAMES, _ENCRYPTED = 0x800, 0x1  # flags of a zip's member
_NOT_A_FILE = "it is not a plain file"
# What editors, operating systems and halolab itself leave behind.
_MADE_BY_TOOLS = re.compile(
    r"__macosx|__pycache__|\.(git|svn|hg|vs|vscode|idea|history|halolab|ds_store|ipynb_checkpoints)"
    r"|\.?venv|site-packages|library_kernels|\.\w+_cache|\.trash.*|thumbs\.db|desktop\.ini",
    re.I,
)


@dataclass(frozen=True)
class Member:
    """A file, or a folder with nothing in it."""

    parts: tuple[str, ...]  # its path from where we are now
    shown: str  # its whole path, as the report gives it
    open: Callable[[], Any] | None = None
    refusal: str = ""  # why it will not be opened
    on_disk: Path | None = None

    @property
    def is_folder(self) -> bool:
        return self.open is None and not self.refusal

    @property
    def is_archive(self) -> bool:
        return not self.is_folder and bool(ARCHIVE.search(self.parts[-1]))

    @property
    def tool_part(self) -> str | None:
        """The part of its path which shows that no person put it there."""
        is_resource_fork = not self.is_folder and self.parts[-1].startswith("._")
        otherwise = self.parts[-1] if is_resource_fork else None
        return next(filter(_MADE_BY_TOOLS.fullmatch, self.parts), otherwise)

    def at(self, *parts: str) -> "Member":
        return replace(self, parts=parts)

    def read(self, most: int) -> bytes:
        """At most that many bytes, whatever size an archive claims."""
        if self.open is None:
            raise ValueError(self.refusal)
        with self.open() as file:
            return bytes(file.read(most))


def is_the_machines(error: Exception) -> bool:
    """Damaged data raise an error with no number, or make a reader seek to an impossible place."""
    return isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)


def readable(text: str) -> str:
    """One line. Bytes of a name that the locale could not decode are taken for UTF-8."""
    text = text.encode(errors="surrogateescape").decode(errors="replace")
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def of_folder(root: Path) -> list[Member]:
    return list(_walk(root, ()))


def _walk(folder: Path, above: tuple[str, ...]) -> Iterator[Member]:
    try:
        modes = {name: (folder / name).lstat().st_mode for name in sorted(os.listdir(folder))}
    except OSError as error:
        raise HalolabError(f"Cannot read {folder}: {error.strerror}.") from None
    if above and not modes:
        yield Member(above, "/".join(above))
    for name, mode in modes.items():
        path, parts = folder / name, (*above, readable(name))
        shown = "/".join(parts)
        # A link at the top is the instructor's. One further down is a student's.
        if stat.S_ISDIR(mode) or (not above and os.path.isdir(path)):
            yield from _walk(path, parts)
        elif stat.S_ISREG(mode) or os.path.isfile(path):
            yield Member(parts, shown, partial(path.open, "rb"), on_disk=path)
        else:  # reading a pipe would wait for ever
            yield Member(parts, shown, refusal=_NOT_A_FILE, on_disk=path)


def _member(name: str, open: Callable[[], Any] | None, refusal: str = "") -> Iterator[Member]:
    name = unicodedata.normalize("NFC", readable(name)).replace("\\", "/")
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    if ".." in parts or re.match(r"/|[A-Za-z]:/", name):
        yield Member((name,), name, refusal="its path leads outside the archive")
    elif parts:
        yield Member(parts, "/".join(parts), None if refusal else open, refusal)


def _zip_refusal(info: zipfile.ZipInfo) -> str:
    if stat.S_ISLNK(info.external_attr >> 16):
        return _NOT_A_FILE
    if info.flag_bits & _ENCRYPTED:
        return "it needs a password"
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "it is compressed in an unusual way"  # the others cannot be read a little at a time
    return ""


def of_zip(archive: zipfile.ZipFile) -> list[Member]:
    if len(archive.infolist()) > MAX_ENTRIES:
        raise ValueError(f"it has more than {MAX_ENTRIES:,} files")
    entries: list[Member] = []
    for info in archive.infolist():
        name = info.filename
        if not info.flag_bits & _UTF8_NAMES:  # macOS writes UTF-8 and does not say so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if name.endswith(("/", "\\")):
            entries += _member(name, None)
        else:
            entries += _member(name, partial(archive.open, info), _zip_refusal(info))
    return sorted(entries, key=lambda entry: entry.parts)


def of_archive(name: str, file: IO[bytes], spool: Callable[[Any], IO[bytes]]) -> list[Member]:
    """`spool` copies a stream to a file that stays open, and refuses one that is too long."""
    if name.lower().endswith(".zip"):
        return of_zip(zipfile.ZipFile(file))
    if not name.lower().endswith((".tar", ".tgz", ".tar.gz")):
        raise ValueError("only .zip, .tar and .tar.gz are read")
    is_compressed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    if is_compressed:
        file = spool(gzip.GzipFile(fileobj=file, mode="rb"))
    archive = tarfile.open(fileobj=file, mode="r:")  # noqa: SIM115 (the caller closes the file)
    entries: list[Member] = []
    for info in itertools.islice(archive, MAX_ENTRIES):
        if not info.isdir():
            refusal = "" if info.isreg() else _NOT_A_FILE
            entries += _member(info.name, partial(archive.extractfile, info), refusal)
    return entries

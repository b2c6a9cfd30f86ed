"""Gather a .cu file, its local headers and the caller's defines into one text for the compiler.

One text means that every cache, ours and CuPy's, sees a change to any header. `#line` directives
keep the compiler's line numbers true. Macros and #ifs are left as they are, for the compiler.

Recorded times are keyed on this text. To change what is gathered is to orphan users' recordings.
"""

import hashlib
import os
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.compiling import includes, supplied, toolchain
from halolab.compiling.finding import find
from halolab.compiling.text import (
    MAX_FILE_BYTES,
    READS_A_FILE,
    may_read_a_file,
    read_text,
    tidy,
    without_comments,
    without_dollars,
    words_in,
)
from halolab.simulator.ptx import Location

Defines = Mapping[str, object]
ALIAS = "halolab_file_"  # the compiler sees these numbered names in place of real paths
MAIN = f"{ALIAS}0"
_NO_HEADER = "cannot find the header"
COMPUTED_INCLUDE = 'write an include as #include "name"'

_INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')
_OTHER_INCLUDE = re.compile(rf"\s*#\s*{READS_A_FILE}")
_TOKEN = re.compile(r'(?<!\\)"(?:\\.|[^"\\])*+"|[\w.]+|\+\+|--|&&|\|\||<<|>>|\S')
_OWN_INTEGERS = re.compile(r"\btypedef\b.{0,80}\bu?int(\d+_t)?\s*;")
_UNCHECKED_INCLUDE = (
    'names a file in a way that could lead outside the submission. Use only #include "name".'
)
_DEVICE_CODE = re.compile(r"\b__(global|device|constant)__\b")
_MAX_BYTES = 4 * MAX_FILE_BYTES


@dataclass(frozen=True)
class SourceFile:
    name: str  # as messages show it
    text: str


class AbsentHeader(NamedTuple):
    """A library's header that a source goes without."""

    name: str
    required_at: Location | None = None  # the #error in its place; none for one in angle brackets
    fault: str = ""  # why it cannot be read, if it was found

    def __str__(self) -> str:
        what = f"was left out. {self.fault}" if self.fault else "was not found."
        return f"{self.name} {what}"


@dataclass(frozen=True)
class Source:
    text: str
    files: tuple[SourceFile, ...]  # the .cu file first
    absent: tuple[AbsentHeader, ...] = ()

    @property
    def name(self) -> str:
        return self.files[0].name

    @property
    def aliases(self) -> tuple[tuple[str, str], ...]:
        return tuple((f"{ALIAS}{i}", file.name) for i, file in enumerate(self.files))

    def line(self, file_name: str, number: int) -> str:
        lines = next((f.text for f in self.files if f.name == file_name), "").split("\n")
        return lines[number - 1] if 0 < number <= len(lines) else ""

    def quote(self, location: Location | None) -> tuple[str, str] | None:
        """The file's name and the code at a place that the compiler names, if it is the user's."""
        name = location and dict(self.aliases).get(location.file)
        return (name, self.line(name, location.line)) if location and name else None

    def keeping_subnormals(self) -> "Source":
        return replace(self, text=supplied.KEEP_SUBNORMALS + self.text)

    def for_card(self, capability: int) -> "Source":
        """Of a file with no host code."""
        head = supplied.FOR_CARD.format(capability) + supplied.UNMARKED_IS_DEVICE
        return replace(self, text=head + self.text)

    def fingerprint(self) -> str:
        """A hash of the code, headers and defines, which comments and layout leave alone."""
        tokens: list[str] = []
        text = self.text.replace(supplied.UNTRUSTED, "")  # its comments are gone already
        if supplied.STANDARD in supplied.requested(text):  # the one header of ours that a GPU gets
            text += without_comments(supplied.header(supplied.STANDARD))
        for line in text.replace("\\\n", "").split("\n"):
            tokens += _tokens_of(line)
        return hashlib.sha256(" ".join(tokens).encode()).hexdigest()


@lru_cache(maxsize=1 << 13)
def _tokens_of(line: str) -> list[str]:
    if line.lstrip().startswith("#"):  # in a directive, spaces and the line's end matter
        return [] if line.startswith("#line ") else [" ".join(line.split()), "\n"]
    return _TOKEN.findall(line)


def from_file(
    path: str | os.PathLike[str],
    defines: Defines | None = None,
    confine_to: Path | None = None,
    include: includes.Folders | None = None,
    under: Path | None = None,
) -> Source:
    """`under` is the folder that `path` starts from; without it, the file is searched for.

    `confine_to` is a folder that neither the file nor its includes may lead out of. They may not
    lead into a solutions/ inside it either.
    """
    found = under / path if under else find(path)
    gatherer = _Gatherer(defines, confine_to, include)
    gatherer.check_confined(found, f"The link {found.name}")
    return gatherer.gather(read_text(found), found, Path(path).as_posix())


def from_text(
    text: str, name: str, defines: Defines | None = None, include: includes.Folders | None = None
) -> Source:
    """Source typed in a notebook. Its includes are looked for in the current folder."""
    return _Gatherer(defines, None, include).gather(text, Path(name), name)


def headers_for(code: str, included: list[str], by_libraries: bool) -> list[str]:
    """The toolkit's headers that some code includes, or uses if a library may have done that."""
    implied = supplied.implied_by(code) if by_libraries else []
    return [*filter(toolchain.has_header, included), *implied]


def _define_value(name: object, value: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*", name, re.A):
        raise HalolabError(f"{name!r} cannot be the name of a define: use letters, digits and _.")
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if value is None:
        return ""
    if not isinstance(value, str | int | float | np.number) or re.search(r"[\r\n]|\\$", str(value)):
        raise HalolabError(
            f"The define {name} must be a number or one line of text, not {value!r}."
        )
    return str(value)


class _UnusableError(HalolabError):
    """A header that cannot be read in, which matters only if a kernel needs it."""


class _Gatherer:
    def __init__(
        self,
        defines: Defines | None,
        confine_to: Path | None,
        include: includes.Folders | None = None,
    ) -> None:
        if not isinstance(defines, Mapping | None):
            raise HalolabError('defines must be a dict, such as {"RADIUS": 2}.')
        self.defines = {name: _define_value(name, value) for name, value in (defines or {}).items()}
        self.confine_to = confine_to and confine_to.resolve()
        self.files: list[SourceFile] = []
        self.numbers: dict[Path, int] = {}
        self.skipped: list[str] = []
        self.absent: list[AbsentHeader] = []
        self.folders = includes.given_folders(include)
        self.nearby: list[Path] | None = None
        self.size = 0
        self.work = 0  # the size, with the headers that were then left out

    def check_confined(self, path: Path, what: str) -> None:
        if self.confine_to is None:
            return
        target = Path(os.path.realpath(path))
        if not target.is_relative_to(self.confine_to):
            raise HalolabError(f"{what} leads outside the submission.")
        if "solutions" in map(str.lower, target.relative_to(self.confine_to).parts[:-1]):
            raise HalolabError(f"{what} leads into solutions/, which does not count as an answer.")

    def gather(self, text: str, path: Path, name: str) -> Source:
        self.folders = includes.resolved(self.folders, path)
        body = self._expand(tidy(text, name), path, name, (), path.resolve())
        # Whatever still looks like an include is one that the compiler would follow by itself.
        if self.confine_to and may_read_a_file(body):
            raise HalolabError(f"{name} {_UNCHECKED_INCLUDE}")
        everything = [*(file.text for file in self.files), " ".join(self.defines.values())]
        for unused in set(self.defines).difference(["NDEBUG"], *map(words_in, everything)):
            warnings.warn(f"{name} never uses the define {unused}.", stacklevel=5)
        trust = supplied.UNTRUSTED if self.confine_to else ""
        whole = trust + self._head(body) + without_dollars(body)
        return Source(whole, tuple(self.files), tuple(self.absent))

    def _head(self, body: str) -> str:
        code = " ".join([body, *self.defines.values()])
        # nvcc includes some standard headers unasked, so files use their names without saying so.
        assumed = supplied.uses_standard_names(code) and not _OWN_INTEGERS.search(code)
        headers = headers_for(code, self.skipped, bool(self.absent))
        headers += [supplied.STANDARD] if assumed or not set(self.skipped) <= set(headers) else []
        head = "".join(map(supplied.request, dict.fromkeys(headers)))
        if re.search(r"\bregister\b", code):  # C++17 took the keyword away, but nvcc accepts it
            head += "#define register\n"
        return head + "".join(f"#define {k} {v}\n" for k, v in sorted(self.defines.items()))

    def _expand(
        self, text: str, path: Path, name: str, parents: tuple[Path, ...], identity: Path
    ) -> str:
        self.size += len(text) + 1000
        self.work += len(text) + 1000
        if self.size > _MAX_BYTES or len(parents) > 50:
            raise _UnusableError(f"With {name}, the includes pass the limit of 4 MB or 50 levels.")
        if identity not in self.numbers:
            self.numbers[identity] = len(self.files)
            self.files.append(SourceFile(name, text))
        alias = f"{ALIAS}{self.numbers[identity]}"
        output = [f'#line 1 "{alias}"']
        once = overridden = False
        code = without_comments(text).split("\n")
        for number, line in enumerate(code, 1):
            if "#" not in line and not overridden:
                output.append(line.rstrip())
                continue
            defined = re.match(r"\s*#\s*define\s+(\w+)(?![\w(])", line)
            if overridden or (defined and defined[1] in self.defines):  # the caller's value wins
                overridden, line = line.endswith("\\"), ""
            elif re.match(r"\s*#\s*pragma\s+once", line):
                once, line = True, ""
            elif include := _INCLUDE.match(line):
                line = self._include(include, Location(alias, number), path, (*parents, identity))
                line += f'\n#line {number + 1} "{alias}"'
            elif _OTHER_INCLUDE.match(line) and not self.confine_to:  # else `gather` refuses it
                line = f"#error {COMPUTED_INCLUDE}"
            elif re.match(r"\s*#\s*(else|elif|endif)", line):  # skipped includes shift the count
                line += "" if line.endswith("\\") else f'\n#line {number + 1} "{alias}"'
            output.append(line.rstrip())
        if once:
            output = [f"#ifndef {alias}_seen", f"#define {alias}_seen", *output, "#endif"]
        return "\n".join(output) + "\n"

    def _include(
        self, include: re.Match[str], place: Location, parent: Path, parents: tuple[Path, ...]
    ) -> str:
        name, is_quoted = include[2].replace("\\", "/"), include[1] == '"'
        header = self._find(name, is_quoted, parent, parents[0])
        if header is None:
            self.skipped.append(name)
            if not includes.is_library(name):
                return ""
            self.absent.append(AbsentHeader(name, place if is_quoted else None))
            return f"#error {_NO_HEADER} {name}" if is_quoted else ""
        if (identity := header.resolve()) in parents:
            return ""
        known, size, lacked = len(self.files), self.size, len(self.absent)
        try:
            return self._expand(self._read_header(header, name), header, name, parents, identity)
        except _UnusableError as error:
            if self.confine_to or len(parents) > 1 or self.work > 3 * _MAX_BYTES:
                raise
            del self.files[known:]
            self.numbers = {path: n for path, n in self.numbers.items() if n < known}
            self.size = size
            self.skipped.append(name)
            self.absent[lacked:] = [AbsentHeader(name, place, str(error))]
            return f"#error {_NO_HEADER} {name}"

    def _find(self, name: str, is_quoted: bool, parent: Path, main: Path) -> Path | None:
        for folder in (parent.parent, main.parent, *self.folders):
            header = folder / name
            self.check_confined(header, f"The include {name}")
            if os.path.isfile(header):
                return header
        if includes.is_cudas(name) or not (is_quoted or includes.is_library(name)):
            return None
        if self.nearby is None:
            self.nearby = list(includes.nearby(main))
        for folder in self.nearby:
            with suppress(HalolabError):  # a guess that is out of bounds is never looked at
                self.check_confined(folder / name, name)
                if os.path.isfile(folder / name):
                    return folder / name
        return None

    @staticmethod
    def _read_header(header: Path, name: str) -> str:
        text = ""
        try:
            text = read_text(header)
            return tidy(text, name)
        except HalolabError as error:
            if _DEVICE_CODE.search(text):
                raise
            raise _UnusableError(str(error)) from None

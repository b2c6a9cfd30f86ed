"""What a program is built from."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from halolab.base.errors import HalolabError
from halolab.compiling.text import read_text, tidy

_LANGUAGES = {".cu": "cuda", ".cpp": "c++", ".cc": "c++", ".cxx": "c++", ".c": "c"}
_HEADERS = (".h", ".hpp", ".cuh", ".hh")
_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.M)


@dataclass(frozen=True)
class File:
    name: str  # as messages and __FILE__ show it
    folder: Path  # where its quoted includes are looked for first
    language: str
    text: str

    @classmethod
    def read(cls, path: Path, name: str = "") -> "File":
        if not path.is_file():
            what = "is a folder" if path.is_dir() else "does not exist"
            raise HalolabError(
                f"{path} {what}. Give the program's source files; its own arguments go after --."
            )
        if (language := _LANGUAGES.get(path.suffix.lower())) is None:
            why = "is a header" if path.suffix in _HEADERS else "is not a source file"
            raise HalolabError(
                f"{path} {why}. Give only {', '.join(_LANGUAGES)} files; the program's own "
                "arguments go after --."
            )
        name = name or path.as_posix()
        return cls(name, path.parent, language, tidy(read_text(path), name))


@dataclass(frozen=True)
class Project:
    files: tuple[File, ...]
    include: tuple[Path, ...] = ()
    defines: dict[str, str] = field(default_factory=dict)
    nvcc_flags: tuple[str, ...] = ()  # any others, which mean nothing to the simulator
    readable: frozenset[Path] | None = None  # of a submission: the only files that it may name

    @property
    def name(self) -> str:
        return Path(self.files[0].name).stem

    def __post_init__(self) -> None:
        for folder in self.include:
            if not folder.is_dir():
                raise HalolabError(f"There is no folder {folder} to look for headers in.")
        for name, value in self.defines.items():
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.A) or re.search(r"[\r\n]|\\$", value):
                raise HalolabError(f"{name}={value} is not a define. Write it as NAME=VALUE.")

    def may_read(self, path: Path) -> bool:
        is_allowed = self.readable is None or Path(os.path.realpath(path)) in self.readable
        return is_allowed and os.path.isfile(path)

    def flags(self) -> list[str]:
        defines = (f"-D{name}={value}" for name, value in self.defines.items())
        return [*(f"-I{_not_a_flag(folder)}" for folder in self.include), *defines]

    def stage(self, file: File, folder: Path, suffix: str) -> tuple[Path, list[str]]:
        """A copy in UTF-8 that a compiler can read, and the flags that lead to its headers."""
        folder.mkdir()
        quoted = file.name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        copy = folder / f"halolab_source{suffix}"
        copy.write_text(f'#line 1 "{quoted}"\n{file.text}\n', "utf-8", errors="replace")
        for name, path in self._headers(file.text, file.folder, set()):
            if b"\0" in path.read_bytes() and ".." not in Path(name).parts:  # UTF-16 or UTF-32
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(f'#line 1 "{name}"\n{read_text(path)}\n', "utf-8")
        return copy, [f"-I{_not_a_flag(file.folder)}", *self.flags()]

    def _headers(self, text: str, folder: Path, seen: set[Path]) -> Iterator[tuple[str, Path]]:
        for name in _QUOTED_INCLUDE.findall(text):
            candidates = (each / name for each in (folder, *self.include))
            path = next(filter(self.may_read, candidates), None)
            if path and path.resolve() not in seen and not Path(name).is_absolute():
                seen.add(path.resolve())
                yield name, path
                yield from self._headers(read_text(path), path.parent, seen)


def _not_a_flag(folder: Path) -> str:
    return f"./{folder}" if str(folder).startswith(("-", "=")) else str(folder)


def parse_define(text: str) -> tuple[str, str]:
    """As for any C compiler, a name alone is defined as 1."""
    name, equals, value = text.partition("=")
    return name, value if equals else "1"

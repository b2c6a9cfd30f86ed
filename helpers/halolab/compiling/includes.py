"""Where headers are looked for, and which ones belong to the system or the CUDA toolkit."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from halolab.base.errors import HalolabError
from halolab.compiling import toolchain

Folders = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]

_LEVELS_UP = 3
_HOLDS_HEADERS = re.compile(
    r"inc|includes?|headers?|common|shared|utils?|utilities|helpers?|libs?|src|third_?party|external",
    re.I,
)
_OF_CUDAS_RUNTIME = re.compile(
    r"(cuda(_(runtime|runtime_api|profiler_api|device_runtime_api|occupancy))?|"
    r"device_(launch_parameters|functions|atomic_functions|types)|driver_types|"
    r"vector_(types|functions)|math_functions|sm_\d+_\w+)\.h"
)
_OF_THE_SYSTEM = re.compile(
    r"(std(io|lib|int|def|bool|arg)|math|time|float|limits|assert|strings?|ctype|errno|inttypes|"
    r"memory|malloc|signal|unistd|fcntl|getopt|pthread|omp|[wW]indows|conio|(sys|bits)/[\w+]+)\.h|\w+"
)


def is_cudas(name: str) -> bool:
    """A header of the toolkit that kernels have here, supplied or built in."""
    return _OF_CUDAS_RUNTIME.fullmatch(name) is not None or toolchain.has_header(name)


def is_library(name: str) -> bool:
    """Whether kernels go without a header that is not among the user's files."""
    return not (is_cudas(name) or _OF_THE_SYSTEM.fullmatch(name))


def given_folders(include: Folders | None) -> list[Path]:
    if include is None:
        return []
    several = isinstance(include, Iterable) and not isinstance(include, str)
    given: Any = include if several else [include]
    folders = []
    for folder in given:
        if not isinstance(folder, str | os.PathLike):
            raise HalolabError('include must be a list of folders, such as ["../include"].')
        folders.append(Path(folder).expanduser())
    return folders


def resolved(folders: list[Path], file: Path) -> list[Path]:
    """A relative folder may be meant from the current folder or from the file's."""
    found = []
    for folder in folders:
        candidates = [each for each in (folder, file.parent / folder) if os.path.isdir(each)]
        if not candidates:
            raise HalolabError(
                f"There is no include folder {folder}, from {Path.cwd()} or from {file.name}."
            )
        found += candidates
    return found


def nearby(file: Path) -> Iterator[Path]:
    """Folders that a build of this file is likely to name with -I, nearest first.

    Siblings with other names are left alone: another homework's utils.h is not this one's.
    """
    own = Path(os.path.abspath(file)).parent
    public = {Path(own.anchor), Path(os.path.expanduser("~")), Path(tempfile.gettempdir())}
    for folder in (own, *own.parents[:_LEVELS_UP]):
        if folder != own and folder in public:
            return
        yield folder
        for child in _header_folders(folder):
            yield child
            yield from _header_folders(child)
        if os.path.exists(folder / ".git"):
            return


def _header_folders(folder: Path) -> list[Path]:
    with suppress(OSError):
        names = sorted(filter(_HOLDS_HEADERS.fullmatch, os.listdir(folder)))
        return [folder / name for name in names if os.path.isdir(folder / name)]
    return []

"""What a submission's compilers and its program may read and use."""

import os
import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from halolab.base.confinement import Confinement, Limits, system_files
from halolab.compiling import toolkit
from halolab.programs.toolchain import HostCompiler

PROGRAM_LIMITS = Limits(seconds=10, megabytes=512)  # with the worker, within its default


def files_under(*roots: Path) -> Iterator[Path]:
    """Not links, and nothing in a solutions/."""
    for parent, folders, names in chain(*(os.walk(root.resolve()) for root in roots)):
        folders[:] = [name for name in folders if name.lower() != "solutions"]
        paths = (Path(parent, name) for name in names)
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def installed_with(compiler: HostCompiler) -> list[Path]:
    """The system's files, and the compiler's own if it lies elsewhere."""
    program = Path(shutil.which(compiler.command[0]) or compiler.command[0]).resolve()
    return [program, *system_files(*([program.parents[1]] if program.parent.name == "bin" else []))]


def for_tools(system: list[Path], sources: list[Path], folder: Path) -> Confinement:
    return Confinement("The compiler", (*system, *map(Path, toolkit.folders()), *sources), folder)


def for_the_program(system: list[Path], executable: Path, scratch: Path) -> Confinement:
    return Confinement("Its host code", (*system, executable), scratch, PROGRAM_LIMITS, False)

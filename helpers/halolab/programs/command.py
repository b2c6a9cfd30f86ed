"""`halolab exec`, and notebook cells that hold a whole program."""

import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from halolab.base.errors import HalolabError
from halolab.compiling import source as sources
from halolab.compiling.text import tidy, without_literals
from halolab.loading.modules import Module
from halolab.programs import running
from halolab.programs.project import File, Project, parse_define
from halolab.programs.results import Text
from halolab.programs.summary import Summary

_CELL = "this cell"
_MAIN = re.compile(r"\b(?:int|auto|void)\s+main\s*\(")


def _say(line: str) -> None:
    print(f"halolab: {line}", file=sys.stderr, flush=True)


def execute(
    files: Sequence[Path],
    arguments: Sequence[str],
    include: Sequence[Path],
    defines: Sequence[str],
    backend: str | None,
    sanitize: bool,
    profile: bool,
) -> int:
    """Gives the exit status."""
    summary = Summary()
    try:
        read = tuple(File.read(path) for path in files)
        project = Project(read, tuple(include), dict(map(parse_define, defines)))
        on_launch = summary.add if profile else None
        status = running.run(
            running.Run(project, arguments, _say, backend, sanitize, None, on_launch)
        ).status
    except (HalolabError, OSError) as error:
        _say(str(error))
        return running.REFUSED_STATUS
    if profile:
        print(summary, file=sys.stderr)
    return status


def has_main(text: str) -> bool:
    return bool(_MAIN.search(without_literals(text)))


def module_of(words: Sequence[str], cell: str) -> Module:
    """The cell's kernels, for Python to launch too."""
    options = _CellOptions(words)
    with warnings.catch_warnings(action="ignore"):  # a define may be for the host's compiler
        return Module(sources.from_text("\n" + cell, _CELL, options.defines, options.include))


def run_cell(words: Sequence[str], cell: str) -> None:
    """`words` follow %%cuda: defines, and the options that nvcc4jupyter has."""
    options = _CellOptions(words)
    # The blank line stands for the %%cuda line, so that numbers match the cell's own.
    file = File(_CELL, Path(), "cuda", tidy("\n" + cell, _CELL))
    project = Project((file,), tuple(options.include), options.defines)
    stdout, stderr, summary = Text(), Text(), Summary()
    job = running.Run(
        project,
        (),
        lambda line: stderr.write(f"halolab: {line}\n"),
        options.backend,
        capture=running.Capture(b"", stdout.write, stderr.write),
        on_launch=summary.add if options.profile else None,
        nvcc_flags=options.nvcc_flags,
    )
    try:
        if status := running.run(job).status:
            stderr.write(f"halolab: the exit status is {status}.\n")
        if options.profile:
            stdout.write(f"{summary}\n")
    finally:
        print(stdout, end="", flush=True)
        print(stderr, end="", file=sys.stderr, flush=True)


class _CellOptions:
    def __init__(self, words: Sequence[str]) -> None:
        self.defines: dict[str, str] = {}
        self.include: list[Path] = []
        self.nvcc_flags: list[str] = []
        self.profile = False
        self.backend: str | None = None
        rest = iter(words)
        for word in rest:
            option, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
            if option in ("-c", "--compiler-args"):
                self._compiler_arguments(value if equals else next(rest, ""))
            elif option == "--backend":
                self.backend = value if equals else next(rest, "")
            elif option in ("-p", "--profile"):
                self.profile = True
            elif option in ("-l", "--profiler", "-a", "--profiler-args"):
                _ = equals or next(rest, "")  # they choose among NVIDIA's profilers
            elif "=" in word or word.startswith("-D"):
                self.defines.update([parse_define(word.removeprefix("-D"))])
            else:
                raise HalolabError(
                    f"A %%cuda cell with main() does not take {word}. It takes defines such as "
                    'RADIUS=2, -c "options for nvcc", --profile and --backend sim.'
                )

    def _compiler_arguments(self, text: str) -> None:
        """-D and -I matter to both backends, and the rest only to nvcc."""
        try:
            rest = iter(shlex.split(text))
        except ValueError as error:
            raise HalolabError(f"Cannot read the options for nvcc: {error}.") from None
        for word in rest:
            if word.startswith("-D"):
                self.defines.update([parse_define(word[2:] or next(rest, ""))])
            elif word.startswith("-I"):
                folder = Path(word[2:] or next(rest, ""))
                self.include += [folder] if folder.is_dir() else []  # nvcc passes over it too
            else:
                self.nvcc_flags.append(word)

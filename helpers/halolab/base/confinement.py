"""Run code that is not trusted: with few files, no network, and limits that are watched."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from halolab.base import children, material, restricting

if sys.platform != "win32":
    import resource

_LOOK_SECONDS = 0.1
_MOST_FILES = 1000
_STACK_BYTES = 64 << 20  # what GCC asks for
_SPARE = 4  # the kernel's own limits are this much wider than those that are watched
_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "*-linux-*")
_OF_THE_SYSTEM = ("/etc/ld.so.cache", "/dev/urandom", "/usr/local/include")


class LimitError(Exception):
    """Confined code has passed a limit. That is no wrong answer, and no fault of the machine."""


class UnconfinableError(OSError):
    """This machine cannot confine code, so the code was not run."""


class Limits(NamedTuple):
    seconds: float  # of processor time
    megabytes: int
    idle_seconds: float = 10  # in all, asleep though nothing holds it up
    file_megabytes: int = 64  # in all


TOOL_LIMITS = Limits(30, 2048)


def system_files(*prefixes: Path) -> list[Path]:
    """The system's tools, libraries and headers, and those installed under `prefixes`.

    Should halolab, the course, the home folder or the temporary folder lie among them, those are
    left out.
    """
    private = Path(__file__).parents[1], material.shipped(), tempfile.gettempdir(), ".", "~"
    hidden = [Path(os.path.realpath(os.path.expanduser(each))) for each in private]
    roots = (Path("/"), Path("/usr"), *prefixes)
    found = (path.resolve() for root in roots for name in _OF_A_PREFIX for path in root.glob(name))
    return [*_without(dict.fromkeys(found), hidden), *map(Path, _OF_THE_SYSTEM)]


def _without(paths: Iterable[Path], hidden: list[Path]) -> Iterator[Path]:
    """Landlock can only grant, so a folder that holds a hidden one is granted piece by piece."""
    for path in paths:
        if not any(each.is_relative_to(path) for each in hidden):
            yield path
        elif path not in hidden:
            yield from _without((each for each in path.iterdir() if not each.is_symlink()), hidden)


@dataclass(frozen=True)
class Confinement:
    subject: str  # as a message begins, such as "The compiler"
    readable: tuple[Path, ...]
    scratch: Path  # the one folder that it can write to
    limits: Limits = TOOL_LIMITS
    is_a_tool: bool = True  # which may start others
    # None while it waits for our answer. Otherwise a number, which changes with each answer.
    turn: Callable[[], int | None] = lambda: 0
    check: Callable[[], None] = lambda: None  # raises LimitError for a limit of the caller's

    @contextmanager
    def started(
        self, command: children.Words, settings: dict[str, str] | None = None, **options: Any
    ) -> Iterator[children.Child]:
        """As `children.started`, but `settings` are all of its environment.

        A limit ends the process at once, and raises LimitError when the block is left.
        """
        if lack := restricting.lack():
            raise UnconfinableError(f"Code cannot be confined here: {lack}")
        path = os.pathsep.join([os.path.dirname(command[0]) or "/usr/bin", "/usr/bin", "/bin"])
        options["env"] = {"PATH": path, "TMPDIR": str(self.scratch), **(settings or {})}
        with ExitStack() as stack:
            writable = self.scratch, Path(os.devnull)
            rules = stack.enter_context(restricting.ruleset(self.readable, writable))
            try:
                child = children.start(command, preexec_fn=partial(self._enter, rules), **options)
            except subprocess.SubprocessError:
                raise UnconfinableError("The system refused to confine a process.") from None
            watch = _Watch(self, child)
            stack.callback(watch.finish)
            watch.start()
            yield child

    def _enter(self, rules: int) -> None:
        """In the new process, before it becomes the command."""
        limits = self.limits
        for kind, most in (
            (resource.RLIMIT_CPU, int(limits.seconds * _SPARE) + 10),
            (resource.RLIMIT_AS, max(limits.megabytes * _SPARE, 1024) << 20),
            (resource.RLIMIT_FSIZE, limits.file_megabytes << 20),
            (resource.RLIMIT_STACK, _STACK_BYTES),
            (resource.RLIMIT_NOFILE, 1024),
            (resource.RLIMIT_CORE, 1),  # 0 would not keep a dump from a collector's pipe
        ):
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (most if hard < 0 else min(most, hard),) * 2)
        restricting.drop_privileges()
        restricting.keep_to(rules)
        restricting.filter_calls(self.is_a_tool)


class _Watch(threading.Thread):
    """Looks at a confined process until it has ended. No limit is counted by the clock."""

    def __init__(self, confinement: Confinement, child: children.Child) -> None:
        super().__init__(daemon=True)
        self._confinement, self._child = confinement, child
        self._is_over = threading.Event()
        self._passed: LimitError | None = None
        self._idle_seconds = 0.0

    def run(self) -> None:
        try:
            while not self._is_over.wait(_LOOK_SECONDS) and self._child.poll() is None:
                self._look()
        except LimitError as error:
            self._passed = error
            children.end(self._child)

    def finish(self) -> None:
        self._is_over.set()
        status = self._child.poll()
        children.end(self._child)
        self.join()
        if self._passed:
            raise self._passed
        self._look_at_files(is_full=status == -signal.SIGXFSZ)
        if status == -signal.SIGSYS:
            raise self._error("started another process or thread, and may have only one")
        if status in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP):
            raise ChildProcessError(f"{self._confinement.subject} was ended from outside.")

    def _error(self, what: str) -> LimitError:
        return LimitError(f"{self._confinement.subject} {what}.")

    def _look(self) -> None:
        confinement, limits = self._confinement, self._confinement.limits
        turn = confinement.turn()
        members = children.family(self._child, is_alone=not confinement.is_a_tool)
        used = children.usage_of(members)
        with suppress(psutil.Error):
            is_asleep = all(each.status() == psutil.STATUS_SLEEPING for each in members)
            if is_asleep and turn is not None and turn == confinement.turn():
                self._idle_seconds += _LOOK_SECONDS
        confinement.check()
        self._look_at_files()
        if used.seconds > limits.seconds:
            raise self._error(f"took more than {limits.seconds:g} seconds of processor time")
        if used.megabytes > limits.megabytes:
            raise self._error(f"needed more than {limits.megabytes:,} MB of memory")
        if self._idle_seconds > limits.idle_seconds:
            raise self._error(f"slept or waited for more than {limits.idle_seconds:g} seconds")

    def _look_at_files(self, is_full: bool = False) -> None:
        most, size = self._confinement.limits.file_megabytes, 0
        files = list(itertools.islice(self._confinement.scratch.rglob("*"), _MOST_FILES + 1))
        for file in files:
            with suppress(OSError):  # a tool has removed it
                size += file.stat().st_size
        if len(files) > _MOST_FILES:
            raise self._error(f"made more than {_MOST_FILES:,} files")
        if is_full or size >= most << 20:
            raise self._error(f"wrote {most} MB to files, which is the limit")

"""Start other processes so that none outlives its caller, whatever interrupts it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import psutil


def end(child: subprocess.Popen[bytes]) -> None:
    """Kill a process, with all that it has started."""
    if child.poll() is None:
        with suppress(psutil.Error):
            for descendant in psutil.Process(child.pid).children(recursive=True):
                with suppress(psutil.Error):
                    descendant.kill()
        child.kill()
        child.wait()


@contextmanager
def started(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    child = subprocess.Popen(command, **options)
    try:
        yield child
    finally:
        end(child)


def output_of(command: Sequence[str]) -> tuple[bool, str]:
    """Whether a tool succeeded, and what it said."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with started(command, **pipes, env=_plain()) as child:
        said = child.communicate()[0]
        return child.returncode == 0, said.decode(errors="replace")


class Jobs(ExitStack):
    """Tools that run side by side, as many at once as there are processors."""

    def __init__(self) -> None:
        super().__init__()
        self._jobs: list[tuple[subprocess.Popen[bytes], IO[bytes]]] = []

    def start(self, command: Sequence[str]) -> None:
        running = [child for child, _ in self._jobs if child.poll() is None]
        if len(running) >= max(2, os.cpu_count() or 1):
            running[0].wait()
        log = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        self._jobs.append((self.enter_context(started(command, **pipes, env=_plain())), log))

    def finish_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            for child, _ in self._jobs:
                child.wait(seconds)
        return all(child.poll() is not None for child, _ in self._jobs)

    def failures(self) -> Iterator[str]:
        """Waits for each in turn, and gives what those that failed have said."""
        for child, log in self._jobs:
            if child.wait():
                log.seek(0)
                yield log.read().decode(errors="replace")


def _plain() -> dict[str, str]:
    """An environment in which tools speak English, since their messages are read here."""
    return os.environ | {"LC_ALL": "C"}

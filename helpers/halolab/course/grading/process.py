"""Mark files in a process that is stopped at a limit of processor time or memory.

Another machine might not have reached that limit, so a file that does gets no mark.
"""

import json
import math
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from halolab.base.errors import HalolabError
from halolab.checking.fields import SpecificationError
from halolab.exercises.marking import Verdict

STOPPED = "stopped"
_MEASURE_SECONDS = 0.5  # measuring walks the list of all processes
_IDLE_SECONDS = 600  # with no work done at all; this ends the run, and marks nobody
_CRASHED = "It crashed the compiler or the simulator, so it has to be marked by hand."
_SIGNALS_FROM_OUTSIDE = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGKILL", "SIGXCPU", "SIGBUS")
_CTRL_C_ON_WINDOWS = 0xC000013A
_SETTINGS = {
    "HALOLAB_BACKEND": "sim",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",  # so that every worker walks a set in the same order
    "PYTHONIOENCODING": "utf-8",  # so that it can print whatever a kernel does
}


class Limits(NamedTuple):
    seconds: float  # of processor time, for each exercise
    megabytes: int

    @property
    def too_slow(self) -> str:
        return (
            f"It took more than {self.seconds:g} seconds of processor time. Look for a loop that "
            "does not end, or grade it again with more --seconds."
        )

    @property
    def too_large(self) -> str:
        return (
            f"It needed more than {self.megabytes} MB. Look for a huge array or a runaway macro, "
            "or grade it again with more --megabytes."
        )


class Usage(NamedTuple):
    seconds: float
    bytes: int


def _family(process: psutil.Process) -> list[psutil.Process]:
    """On Windows, a virtual environment's python.exe only launches the real one, as its child."""
    try:
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def usage(process: psutil.Process) -> Usage:
    """Of a process together with the compilers that it runs, or has run."""
    seconds, size = 0.0, 0
    for member in _family(process):
        with suppress(psutil.Error):
            spent = member.cpu_times()
            seconds += spent.user + spent.system + spent.children_user + spent.children_system
            size += member.memory_info().rss
    return Usage(seconds, size)


def machine_fault(what: object) -> HalolabError:
    return HalolabError(
        f"Grading stopped at a fault of this machine ({what}). Nobody was marked, and earlier "
        "results are as they were."
    )


class _StoppedError(Exception):
    """The worker gave no reply, and this says why."""


class Pool:
    """Workers that go from student to student, since starting one costs several exercises."""

    def __init__(self, course: Path, limits: Limits) -> None:
        self.course, self.limits = course, limits
        self.cancelled = threading.Event()
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().end()

    def mark(self, name: str, path: Path, student: Path) -> Verdict:
        job = {"name": name, "path": str(path), "student": str(student)}
        try:
            reply = self._ask(self._idle.get_nowait(), job)
        except (queue.Empty, _StoppedError):  # which may be the legacy of an earlier file
            try:
                reply = self._ask(_Worker(self.course, self.limits, self.cancelled), job)
            except _StoppedError as reason:
                return Verdict(name, STOPPED, str(reason))
        if "mistake" in reply:
            raise SpecificationError(f"{reply['mistake']} Nobody was marked.")
        if "fault" in reply:
            raise machine_fault(reply["fault"])
        return Verdict(name, reply["status"], reply["details"])

    def _ask(self, worker: "_Worker", job: dict[str, str]) -> dict[str, str]:
        is_kept = False
        try:
            reply = worker.ask(job)
            is_kept = usage(worker.process).bytes < (self.limits.megabytes << 20) / 2
            return reply
        finally:
            if is_kept:
                self._idle.put(worker)
            else:
                worker.end()


class _Worker:
    def __init__(self, course: Path, limits: Limits, cancelled: threading.Event) -> None:
        self.limits, self.cancelled = limits, cancelled
        self.has_started = False
        self.process = psutil.Popen(
            [sys.executable, "-P", "-m", "halolab.course.grading.worker", str(course)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _SETTINGS,
        )
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with self.process.stdout as pipe:
            for line in pipe:
                self.lines.put(line)
        self.lines.put(b"")

    def ask(self, job: dict[str, str]) -> dict[str, str]:
        if not self.has_started:
            try:
                self._next_line(math.inf)
            except _StoppedError:
                raise HalolabError(
                    "The grader's worker did not start. Run `halolab doctor`, and check the limits."
                ) from None
            self.has_started = True
        with suppress(OSError):  # if it has gone, waiting for it shows why
            self.process.stdin.write(f"{json.dumps(job)}\n".encode())
            self.process.stdin.flush()
        reply: dict[str, str] = json.loads(self._next_line(self.limits.seconds))
        return reply

    def _next_line(self, seconds: float) -> bytes:
        began = latest = usage(self.process).seconds
        last_busy = time.monotonic()
        while not self.cancelled.is_set():
            with suppress(queue.Empty):
                line = self.lines.get(timeout=_MEASURE_SECONDS)
                if not line.endswith(b"\n"):
                    raise _why_it_ended(self.process.wait())
                return line
            used = usage(self.process)
            if used.seconds - began > seconds:
                raise _StoppedError(self.limits.too_slow)
            if used.bytes > self.limits.megabytes << 20:
                raise _StoppedError(self.limits.too_large)
            if used.seconds != latest:
                latest, last_busy = used.seconds, time.monotonic()
            if time.monotonic() - last_busy > _IDLE_SECONDS:
                raise machine_fault("the grader's worker hangs")
        raise HalolabError("Grading was cancelled.")

    def end(self) -> None:
        family = _family(self.process)
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        self.process.wait()
        with suppress(OSError):  # a job may be left in the pipe
            self.process.stdin.close()
        if os.name == "nt":  # a file cannot be removed there until all who opened it have gone
            psutil.wait_procs(family, timeout=10)


def _why_it_ended(status: int | None) -> Exception:
    from_outside = [-getattr(signal, n) for n in _SIGNALS_FROM_OUTSIDE if hasattr(signal, n)]
    if status in (*from_outside, _CTRL_C_ON_WINDOWS):
        return HalolabError(
            "The grader's worker was ended from outside, so nothing was written. If the machine "
            "ran out of memory, close other programs or lower --megabytes."
        )
    return _StoppedError(_CRASHED)

"""Mark a file in a process of its own, which can be stopped: a student's code may never end."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from halolab.base import material
from halolab.course.grading.process import STOPPED, usage
from halolab.exercises import host_exercise, marking, suspects

SECONDS = 120  # of processor time, which a busy machine does not use up
IDLE_LOOKS = 120  # in a row, half a second apart, at a process that does no work at all


def status_of(folder: Path, file: str) -> str | None:
    """None if the marker itself failed."""
    # -P keeps a file of the student's, such as numpy.py, from being imported.
    command = [sys.executable, "-P", "-m", __name__, file]
    env = os.environ | {"HALOLAB_BACKEND": "sim", material.COURSE_VARIABLE: str(folder)}
    quiet = subprocess.DEVNULL
    with psutil.Popen(
        command, cwd=folder, env=env, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet
    ) as process:
        try:
            printed = _output(process)
        finally:
            _end(process)
    if printed is None:
        return STOPPED
    lines = printed.decode(errors="replace").splitlines()
    return lines[-1] if lines and process.returncode == 0 else None


def _output(process: psutil.Popen) -> bytes | None:
    """None if it loops or waits for ever."""
    seconds, idle = 0.0, 0
    while seconds <= SECONDS and idle < IDLE_LOOKS:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=0.5)[0]
        before, seconds = seconds, usage(process).seconds
        idle = idle + 1 if seconds == before else 0
    return None


def _end(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                each.kill()


def _verdict(file: Path) -> marking.Verdict:
    if file.parent.name == "bugs":
        return suspects.judge(file.stem)
    return host_exercise.mark() if file.stem == host_exercise.NAME else marking.mark(file.stem)


if __name__ == "__main__":
    print(f"\n{_verdict(Path(sys.argv[1])).status}")  # on a line of its own, after any printf

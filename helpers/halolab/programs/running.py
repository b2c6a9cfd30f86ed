"""Build a program and run it, on the simulator or with nvcc on a GPU."""

import codecs
import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from halolab.base import children
from halolab.base.errors import HalolabError
from halolab.programs import building, serving, toolchain
from halolab.programs.device import Device
from halolab.programs.kernel_faults import HangError
from halolab.programs.process import EndedError, Process
from halolab.programs.project import Project
from halolab.programs.reporting import Finding, Reporter
from halolab.programs.translation import Site
from halolab.runtime import backend as backends
from halolab.runtime.launch import Launch
from halolab.simulator.ptx import Location

FINDINGS_STATUS = 3
REFUSED_STATUS = 125
Writer = Callable[[str], object]


class Capture(NamedTuple):
    """In place of this process's own stdin, stdout and stderr."""

    stdin: bytes
    stdout: Writer
    stderr: Writer


@dataclass(frozen=True)
class Run:
    project: Project
    arguments: Sequence[str]
    say: Callable[[str], None]  # halolab's own lines
    backend: str | None = None
    sanitize: bool = True
    capture: Capture | None = None
    on_launch: Callable[[Launch, Site], None] | None = None  # which needs the simulator
    nvcc_flags: Sequence[str] = ()
    amend: serving.Amend = lambda call, site, code: code


class Ending(NamedTuple):
    status: int
    findings: list[Finding]
    leaks: Sequence[Location] = ()  # where it allocated what it never freed


def run(job: Run) -> Ending:
    with tempfile.TemporaryDirectory(prefix="halolab-") as folder:
        if nvcc := _nvcc_to_use(job):
            return _natively(job, nvcc, Path(folder))
        return simulate(job, building.build(job.project, Path(folder)))


def _nvcc_to_use(job: Run) -> str | None:
    wanted = job.backend or backends.preferred.get() or os.environ.get("HALOLAB_BACKEND", "")
    wanted = wanted.strip().lower()
    if wanted not in ("gpu", "sim", ""):
        raise HalolabError(f'The backend must be "gpu" or "sim", not {wanted!r}.')
    if job.on_launch and job.backend == "gpu":
        raise HalolabError("Launches are counted on the simulator, so leave out the backend.")
    if wanted == "sim" or job.on_launch:
        return None
    nvcc = toolchain.nvcc()
    if nvcc and toolchain.has_gpu():
        return nvcc
    if job.backend == "gpu" or (wanted == "gpu" and not toolchain.has_gpu()):
        missing = (
            "no GPU was found" if nvcc else "nvcc, which comes with the CUDA toolkit, was not found"
        )
        raise HalolabError(f'The GPU was asked for, but {missing}. Use the backend "sim".')
    if not nvcc and toolchain.has_gpu():
        job.say("note: this runs on the simulator. The GPU needs nvcc, from the CUDA toolkit.")
    return None


def _natively(job: Run, nvcc: str, folder: Path) -> Ending:
    job.say(
        "note: this runs on the GPU, built by nvcc. The simulator, `--backend sim`, finds bugs."
    )
    project, objects = job.project, []
    chooses_card = any(
        re.match(r"--?(arch|gencode|gpu-arch|generate-code)", f) for f in job.nvcc_flags
    )
    flags = [*([] if chooses_card else ["-arch=native"]), *job.nvcc_flags]
    with children.Jobs() as jobs:
        for unit, file in enumerate(project.files):
            suffix = {"cuda": ".cu", "c++": ".cpp", "c": ".c"}[file.language]
            copy, own = project.stage(file, folder / str(unit), suffix)
            objects.append(str(folder / f"{unit}.{'obj' if os.name == 'nt' else 'o'}"))
            jobs.start([nvcc, *flags, *own, "-c", str(copy), "-o", objects[-1]])
        for log in jobs.failures():
            raise HalolabError(f"nvcc cannot build the program.\n{log.strip()}")
    executable = folder / ("program.exe" if os.name == "nt" else "program")
    if (linked := children.run([nvcc, *flags, *objects, "-o", executable])).status:
        raise HalolabError(f"nvcc cannot link the program.\n{linked.said.strip()}")
    with _started(job, executable) as child:
        return Ending(_status(child.wait(), job.say), [])


def simulate(job: Run, built: building.Built) -> Ending:
    for code in built.units.values():
        code.variables, code.statics = {}, {}
    reporter = Reporter(job.say)
    ours, theirs = socket.socketpair()
    settings = {"HALOLAB_CHANNEL": str(theirs.fileno())}
    with (
        ours,
        theirs,
        _started(job, built.executable, settings=settings, pass_fds=[theirs.fileno()]) as child,
    ):
        theirs.close()
        process = Process(ours)
        on_launch = job.on_launch or (lambda launch, site: None)
        device = Device(process, reporter, built.units, job.sanitize, on_launch)
        try:
            serving.serve(device, built, job.amend)
        except (HalolabError, HangError) as error:
            with suppress(EndedError):
                process.stop()
                child.wait()
            if isinstance(error, HalolabError):
                raise
            return Ending(FINDINGS_STATUS, reporter.findings)
        finally:
            process.close()
        status = _status(child.wait(), (lambda line: None) if device.has_crashed else job.say)
    leaks = [each.site.location for each in device.heap.live() if each not in device.first_values]
    return Ending(status or (FINDINGS_STATUS if reporter.findings else 0), reporter.findings, leaks)


def _status(code: int, say: Callable[[str], None]) -> int:
    """As a shell gives it."""
    if code >= 0:
        return code
    if -code != signal.SIGPIPE:
        say(f"note: the program was ended by a signal: {signal.strsignal(-code)}.")
    return 128 - code


@contextmanager
def _started(job: Run, executable: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    command = [Path(job.project.files[0].name).stem, *job.arguments]
    if job.capture is None:
        with children.started(command, executable=executable, **options) as child:
            yield child
        return
    with tempfile.TemporaryFile() as stdin, ExitStack() as relays:
        stdin.write(job.capture.stdin)
        stdin.seek(0)
        options["stdout"] = relays.enter_context(_relayed(job.capture.stdout))
        options["stderr"] = relays.enter_context(_relayed(job.capture.stderr))
        with children.started(command, executable=executable, stdin=stdin, **options) as child:
            yield child


@contextmanager
def _relayed(write: Writer) -> Iterator[int]:
    """A pipe's end. A mark ends the reading, since a process that was left may keep it open."""
    (reading, writing), mark = os.pipe(), os.urandom(16)

    def relay() -> None:
        decoder, data = codecs.getincrementaldecoder("utf-8")("replace"), b""
        while mark not in data:
            write(decoder.decode(data[: -len(mark)]))
            data = data[-len(mark) :] + os.read(reading, 1 << 16)
        write(decoder.decode(data.partition(mark)[0], final=True))

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield writing
    finally:
        os.write(writing, mark)
        thread.join()
        os.close(reading)
        os.close(writing)

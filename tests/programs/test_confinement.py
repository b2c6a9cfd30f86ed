"""Each guard is tried twice: the same program must get through when it is not confined."""

import ctypes
import os
import select
import socket
import struct
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest

from halolab import HalolabError
from halolab.base import children, confinement, restricting
from halolab.base.confinement import LimitError, Limits, UnconfinableError
from halolab.compiling import clang, nvrtc, signature, source, supplied
from halolab.compiling.compiler import compile_source
from halolab.programs import building, confining, running, serving
from halolab.programs.console import Transcript
from halolab.programs.process import GarbledError
from halolab.programs.project import File, Project

pytestmark = pytest.mark.skipif(bool(restricting.lack()), reason="nothing can be confined here")
TRESPASS = Path(__file__).parents[1] / "samples/programs/trespass.cu"
SECRET = "hidden_4711"
HALVES = supplied.request(supplied.HALF) + "__global__ void k(__half* x) { *x = -*x; }"


@pytest.fixture(scope="module")
def confined(tmp_path_factory):
    project = Project((File.read(TRESPASS, TRESPASS.name),))
    return building.build(project, tmp_path_factory.mktemp("built"), TRESPASS.parent)


@pytest.fixture
def free(confined, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return replace(confined, confinement=None)


def run(built, case, argument="", stdin=b"", **options):
    running.simulate(built, [case, str(argument)], said := Transcript(stdin), **options)
    return said.stdout.strip()


def within(built, **limits):
    usual = built.confinement
    return replace(built, confinement=replace(usual, limits=usual.limits._replace(**limits)))


@pytest.fixture
def bystander():
    """A process of the test's own, which stands for the grader."""
    prctl, anyone = ctypes.CDLL(None).prctl, ctypes.c_long(-1)
    may_be_traced = partial(prctl, 0x59616D61, anyone, 0, 0, 0)  # PR_SET_PTRACER, if Yama is on
    options = {"stdin": subprocess.PIPE, "preexec_fn": may_be_traced}
    with children.started(["sleep", "60"], **options) as child, child.stdin:
        yield child.pid


def test_ordinary_work_goes_on_and_each_run_has_an_empty_folder(confined):
    assert run(confined, "ordinary", stdin=b"21") == "done"
    assert (confined.scratch / "notes").read_text() == "mine"
    assert run(confined, "read", "notes") == "denied"
    run(confined, "lock", "results")
    assert (confined.scratch / "results").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "case", ["read", "write", "truncate", "empty", "chmod", "remove", "link", "nameless"]
)
def test_files_are_out_of_reach(confined, free, tmp_path, case):
    (secret := tmp_path / "solution.cu").write_text(SECRET)
    assert run(confined, case, secret) == "denied"
    assert secret.read_text() == SECRET
    assert run(free, case, secret) == "done"


def test_a_file_that_it_may_read_cannot_be_emptied(confined, tmp_path):
    (library := tmp_path / "library").write_text(SECRET)
    wider = replace(confined.confinement, readable=(*confined.confinement.readable, library))
    built = replace(confined, confinement=wider)
    assert [run(built, case, library) for case in ("read", "empty")] == ["done", "denied"]
    assert library.read_text() == SECRET


def test_the_grader_is_out_of_reach(confined, free, tmp_path, bystander, monkeypatch):
    monkeypatch.setenv("COURSE_TOKEN", SECRET)
    for case in [
        ("environment", "COURSE_TOKEN"),
        ("list", tmp_path),
        ("write", tmp_path / "new"),
        ("read", confinement.__file__),
        ("read", confined.executable.with_name("runtime.o")),
        ("read", f"/proc/{bystander}/environ"),
        ("read", f"/proc/{bystander}/cmdline"),
        ("write", f"/proc/{bystander}/fd/0"),  # a pipe, as a worker's answers go through
        *((name, bystander) for name in ("signal", "trace", "sigio", "limits", "outlive")),
    ]:
        assert (run(confined, *case), run(free, *case)) == ("denied", "done"), case


@pytest.mark.parametrize("case", ["tcp", "udp", "unix"])
def test_there_is_no_network(confined, free, case):
    family = socket.AF_UNIX if case == "unix" else socket.AF_INET
    kind = socket.SOCK_DGRAM if case == "udp" else socket.SOCK_STREAM
    with tempfile.TemporaryDirectory() as folder, socket.socket(family, kind) as server:
        server.bind(f"{folder}/server" if case == "unix" else ("127.0.0.1", 0))
        address = server.getsockname() if case == "unix" else server.getsockname()[1]
        if case != "udp":
            server.listen()
        heard = (lambda: server.recv(1)) if case == "udp" else (lambda: server.accept()[0].close())
        server.setblocking(False)
        assert run(confined, case, address) == "denied"
        with pytest.raises(BlockingIOError):
            heard()
        assert run(free, case, address) == "done"
        server.settimeout(60)
        heard()


@pytest.mark.parametrize(
    ("case", "amount", "limits", "words"),
    [
        ("fork", 0, {}, "another process"),
        ("thread", 0, {}, "another process or thread"),
        ("reserve", 1100, {"megabytes": 100}, "100 MB of memory"),
        ("print", 5, {}, "printed more than 4 MB"),
        ("fill", 3, {"file_megabytes": 2}, "2 MB to files"),
        ("litter", 1100, {}, "1,000 files"),
        ("allocate", 6, {}, "device memory"),
        ("call", 60, {}, "50 CUDA calls"),
    ],
)
def test_a_limit_is_named(confined, free, monkeypatch, case, amount, limits, words):
    monkeypatch.setattr(serving, "MOST_CALLS", 50)
    assert run(free, case, amount) == "done"
    with pytest.raises(LimitError, match=words):
        run(within(confined, **limits), case, amount)


@pytest.mark.parametrize(
    ("case", "enough", "limits", "words"),
    [
        ("spin", 100, {"seconds": 0.05}, "processor time"),
        ("sleep", 200, {"idle_seconds": 0.1}, "slept or waited"),
        ("doze", 10, {"idle_seconds": 0.1}, "slept or waited"),
        ("hang up", 200, {"idle_seconds": 0.1}, "slept or waited"),
    ],
)
def test_a_long_run_is_stopped_and_leaves_nothing(confined, free, case, enough, limits, words):
    assert run(free, case, enough) == "done"
    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(LimitError, match=words):
        run(within(confined, **limits), case, 100 * enough)
    assert set(psutil.Process().children(recursive=True)) <= before


def test_memory_that_is_used_is_counted(confined, free):
    assert run(free, "touch", 40) == "done"
    with pytest.raises(LimitError, match="20 MB of memory"):
        run(within(confined, megabytes=20), "touch", 40)


def test_waiting_for_a_slow_simulator_is_not_idleness(confined):
    slow = {"work": lambda device: time.sleep(0.5)}
    assert run(within(confined, idle_seconds=0.1), "ask", "work", handlers=slow) == "done"


@pytest.mark.parametrize(("case", "status"), [("null", 139), ("abort", 134)])
def test_a_crash_is_the_programs_own(confined, case, status):
    assert running.simulate(confined, [case, "0"], said := Transcript()).status == status
    assert case == "abort" or said.findings[0].file == TRESPASS.name


def test_an_end_from_outside_is_the_machines_fault(confined):
    def kill(device):
        (program,) = [p for p in psutil.Process().children() if p.name().startswith("trespass")]
        program.kill()

    with pytest.raises(ChildProcessError):
        run(confined, "ask", "kill", handlers={"kill": kill})


def test_it_ends_with_a_grader_that_is_killed(tmp_path):
    script = """
import pathlib, time
from halolab.base.confinement import Confinement, system_files
with Confinement("It", tuple(system_files()), pathlib.Path()).started(["/bin/sleep", "60"]) as it:
    print(it.pid, flush=True)
    time.sleep(60)
"""
    command = [sys.executable, "-c", script]
    with children.started(command, cwd=tmp_path, stdout=subprocess.PIPE) as grader, grader.stdout:
        assert psutil.pid_exists(int(grader.stdout.readline()))
        grader.kill()
        assert select.select([grader.stdout], [], [], 30)[0]  # the last to hold the pipe has gone


def request(name=b"cudaFree", site=0, letters=None, words=0, parts=0, rest=b""):
    return struct.pack("7Q", site, 0, 0, 0, letters or len(name), words, parts) + name + rest


@pytest.mark.parametrize(
    "sent",
    [
        request(letters=2**60),
        request(words=2**60),
        request(parts=2**60),
        request(parts=1, rest=struct.pack("Q", 2**40)),
        request(site=10**6),
        request(b"\xff\xfe"),
    ],
    ids=["letters", "words", "parts", "part", "site", "name"],
)
def test_a_garbled_request_fails_the_submission(confined, sent):
    with pytest.raises(GarbledError):
        run(confined, "raw", stdin=sent)


@pytest.mark.parametrize("name", ["cudaMemcpy", "fault", "launch", "kernel", "variable"])
def test_a_forged_call_is_stopped(confined, name):
    with pytest.raises(LimitError, match=f"called {name} with"):
        run(confined, "ask", name)


def test_a_copy_of_absurdly_many_rows_is_refused(confined):
    with pytest.raises(HalolabError, match="rows, and the simulator's limit"):
        run(confined, "rows", 2**21 + 1)


def said_of(text, folder, confine):
    """What building and running a file shows."""
    (answer := folder / "work/answer.cu").write_text(text)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            project = Project((File.read(answer),))
            built = building.build(project, Path(scratch), answer.parent if confine else None)
        except HalolabError as error:
            return str(error)
        return run(built, "")


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "work/solutions").mkdir(parents=True)
    for path in ("work/solutions/secret.h", "secret.h"):
        (tmp_path / path).write_text(f"#error {SECRET}\n")
    (tmp_path / "work/link.h").symlink_to(tmp_path / "secret.h")
    return tmp_path / "secret.h"


@pytest.mark.parametrize(
    "text",
    [
        '#include "../secret.h"',
        '#include "solutions/secret.h"',
        '#include "link.h"',
        pytest.param(
            '#line 1 "PATH"\n__global__ void k() { unknown(); }\nint main() {}',
            marks=pytest.mark.slow,
        ),
        pytest.param(
            'asm(".data\\ntext: .incbin \\"PATH\\"\\n.byte 0\\n.text");\n'
            'extern "C" char text[];\nint main() { puts(text); }',
            marks=pytest.mark.slow,
        ),
    ],
    ids=["include", "solutions", "link", "line", "assembler"],
)
def test_a_build_reads_only_the_submission(secret, tmp_path, text):
    text = text.replace("PATH", str(secret))
    assert SECRET in said_of(text, tmp_path, confine=False)
    said = said_of(text, tmp_path, confine=True)
    assert "does not compile" in said and SECRET not in said


def test_a_submission_may_include_its_own_header(secret, tmp_path):
    (tmp_path / "work/own.h").write_text("#error reached\n", "utf-16")
    assert "reached" in said_of('#include "own.h"', tmp_path, confine=True)


@pytest.mark.parametrize("compiler", [nvrtc, clang], ids=["nvrtc", "clang"])
def test_the_compiler_of_kernels_reads_no_file(secret, compiler):
    def log(text):
        try:
            return compiler.compile_text(text, (), False).log
        except HalolabError as error:
            return str(error)

    text = f'#include "{secret}"\n'
    assert SECRET in log(text)
    assert SECRET not in log(supplied.UNTRUSTED + text)
    assert compiler.compile_text(supplied.UNTRUSTED + HALVES, (), False).ptx
    assert compiler is clang or nvrtc.assemble(supplied.UNTRUSTED + HALVES, "k", "90")
    assert secret.read_text()  # this thread is as free as before


def test_every_submitted_kernel_is_untrusted(confined, tmp_path):
    (file := tmp_path / "answer.cu").write_text("__global__ void k() {}")
    own, submitted = source.from_file(file), source.from_file(file, confine_to=tmp_path)
    assert supplied.UNTRUSTED in submitted.text and supplied.UNTRUSTED not in own.text
    assert own.fingerprint() == submitted.fingerprint()
    assert supplied.UNTRUSTED in confined.units[0].compiled.text


def test_all_that_is_made_of_a_submitted_kernel_is_untrusted(tmp_path, monkeypatch):
    (file := tmp_path / "answer.cu").write_text(
        "#if 4711 > 1\n__global__ void k(int* x) { *x = 1; }\n#endif\n"
        "int main() { k<<<1, 1>>>(0); }"
    )
    texts, usual = [], supplied.expand

    def expand(text, **options):
        texts.append(text)
        return usual(text, **options)

    monkeypatch.setattr(supplied, "expand", expand)
    compiled = compile_source(source.from_file(file, confine_to=tmp_path))
    signature.entry_of(compiled, "k", "k", True)
    own = [text for text in texts if "4711" in text]
    assert len(own) > 3 and all(supplied.UNTRUSTED in text for text in own)


def test_a_compiler_has_limits_too(secret, tmp_path, monkeypatch):
    building.why_not_confinable()
    usual, small = confining.for_tools, Limits(30, 2048, file_megabytes=3)
    monkeypatch.setattr(confining, "for_tools", lambda *given: replace(usual(*given), limits=small))
    with pytest.raises(LimitError, match=r"The compiler (wrote 3 MB|was cut short: file size)"):
        said_of("char large[4 << 20] = {1};\nint main() {}", tmp_path, confine=True)


def test_a_course_among_the_libraries_is_left_out(tmp_path, monkeypatch):
    for name in ("lib/python/course", "lib/python/numpy", "lib/gcc"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "lib/python/course")
    granted = {path.name for path in confinement.system_files(tmp_path) if tmp_path in path.parents}
    assert granted == {"numpy", "gcc"}


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root")
def test_root_loses_its_privileges(tmp_path):
    readable = Path("/proc"), *confinement.system_files()
    starter = confinement.Confinement("It", readable, tmp_path).started
    said = children.run(["/bin/cat", "/proc/self/status"], starter=starter).said
    assert int(said.split("CapEff:")[1].split()[0], 16) <= 2


def test_nothing_is_built_or_run_where_it_cannot_be_confined(confined, tmp_path, monkeypatch):
    monkeypatch.setattr(restricting, "lack", lambda: "that needs Landlock.")
    monkeypatch.setattr(building, "why_not_confinable", building.why_not_confinable.__wrapped__)
    with pytest.raises(UnconfinableError, match="only confined, and that needs Landlock"):
        building.build(Project((File.read(TRESPASS),)), tmp_path, TRESPASS.parent)
    assert not list(tmp_path.iterdir())
    with pytest.raises(UnconfinableError):
        run(confined, "write", "ran")
    assert not list(confined.scratch.iterdir())

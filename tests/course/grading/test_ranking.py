"""`halolab rank`: on a GPU, and on a mock of CuPy whose launches go to the simulator."""

import csv
import ctypes
import sys
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from halolab import HalolabError
from halolab.compiling import layouts
from halolab.course.grading import marks, ranking
from halolab.course.marker import Marker
from halolab.exercises.verdict import Status
from halolab.programs import building
from halolab.runtime import backend, on_gpu, on_simulator
from halolab.runtime.arguments import ArrayArgument
from halolab.simulator.memory import Place
from paths import ROOT

SPECIFICATION = """
from halolab.specifying import FixedLaunch, Solve, Specification, cover

exercise = Specification(
    format=2,
    inputs=lambda n: {{"in": (n,)}},
    reference=lambda x: 2 * x,
    cases=[(1,), (300,)],
    allows=lambda case: case.n < 1000,
    launch={launch},
    budgets=[],
    timed_on=({size},),
    points=1,
)
"""
FIXED = 'FixedLaunch(kernel="twice", block=(128,), grid=lambda case: (cover(case.n, 128),))'
SOLVE = "Solve()"
KERNEL = """extern "C" __global__ void twice(const float* in, float* out, int n) {
  const int i = blockIdx.x * 128 + threadIdx.x;
  if (i >= n) return;
  %s
}
"""
PLAIN = KERNEL % "out[i] = 2 * in[i];"
# Scratch memory, pointers into the middle of arrays, constants, a memset and a copy on the device.
ROUNDABOUT = """
__constant__ float factors[2];
__global__ void add(const float* in, float* sums, int n) {
  const int i = blockIdx.x * 128 + threadIdx.x;
  if (i < n) sums[i] += factors[1] * in[i];
}
extern "C" void solve(const float* in, float* out, int n) {
  float* sums;
  const float two = 2;
  cudaMalloc(&sums, n * sizeof(float));
  cudaMemset(sums, 0, n * sizeof(float));
  cudaMemcpyToSymbol(factors, &two, sizeof two, sizeof(float));
  add<<<1, 128>>>(in, sums, 1);
  add<<<n / 128 + 1, 128>>>(in + 1, sums + 1, n - 1);
  cudaMemcpy(out, sums, n * sizeof(float), cudaMemcpyDeviceToDevice);
  cudaFree(sums);
}
"""


def solve(before):
    call = "twice<<<n / 128 + 1, 128>>>(in, out, n);"
    return f'{PLAIN}extern "C" void solve(const float* in, float* out, int n) {{ {before} {call} }}'


@pytest.fixture
def course(write, tmp_path):
    def make(launch, size):
        write("", "course/kernels/exercises/twice.cu")
        write(SPECIFICATION.format(launch=launch, size=size), "course/kernels/exercises/twice.py")
        write(PLAIN if launch == FIXED else solve(""), "course/kernels/solutions/twice.cu")
        return tmp_path / "course"

    return make


@pytest.fixture
def rank(write, tmp_path):
    def run(course, entries):
        for name, text in entries.items():
            write(text, f"class/{name}/twice.cu")
        ranking.rank(tmp_path / "class", tmp_path, marks.Choice(course, ["twice"]), print)
        with open(tmp_path / ranking.RANKING, encoding="utf-8-sig", newline="") as file:
            return {row["student"]: row for row in csv.DictReader(file)}

    return run


class MockGpu:
    """Its memory is the host's, and each launch or copy takes a microsecond."""

    def __init__(self):
        self.memory, self.launches, self.modules, self.graph, self.clock = [], [], {}, None, 0
        self.cupy = cupy = MagicMock(empty=self.empty)
        cupy.cuda.runtime.CUDARuntimeError = cupy.cuda.driver.CUDADriverError = RuntimeError
        cupy.cuda.runtime.memsetAsync = lambda *words: self.do(ctypes.memset, *words[:3])
        cupy.cuda.runtime.memcpyAsync = lambda *words: self.do(ctypes.memmove, *words[:3])
        cupy.cuda.driver.launchKernel = self.launch
        cupy.cuda.get_elapsed_time = lambda start, end: (end.time - start.time) / 1000
        cupy.cuda.Event = self.event
        cupy.cuda.Stream().begin_capture = lambda: setattr(self, "graph", [])
        cupy.cuda.Stream().end_capture = self.end_capture

    def array(self, host):
        data = SimpleNamespace(ptr=host.ctypes.data)
        return SimpleNamespace(
            host=host, data=data, get=host.copy, set=lambda v: np.copyto(host, v)
        )

    def empty(self, size, dtype):
        self.memory.append(self.array(np.zeros(size, dtype)))
        return self.memory[-1]

    def event(self):
        event = SimpleNamespace(record=lambda stream: setattr(event, "time", self.clock))
        return event

    def do(self, *call):
        if self.graph is not None:
            return self.graph.append(call)
        self.clock += 1
        call[0](*call[1:])

    def end_capture(self):
        calls, self.graph = self.graph, None
        return SimpleNamespace(launch=lambda stream: [self.do(*call) for call in calls])

    def load(self, launch):
        first = layouts.lasting_variables(launch.entry.program)
        variables = {name: self.array(data.copy()) for name, data in first.items()}
        module = SimpleNamespace(variables=variables, initial=first)
        module = self.modules.setdefault(launch.compiled.text, module)
        self.launches.append((launch, module))
        kernel = SimpleNamespace(ptr=len(self.launches) - 1)
        return module, SimpleNamespace(kernel=kernel, num_regs=32, max_dynamic_shared_size_bytes=0)

    def launch(self, number, gx, gy, gz, bx, by, bz, shared, stream, table, extra):
        launch, module = self.launches[number]
        sizes = [parameter.size for parameter in launch.entry.parameters]
        words = list(
            map(ctypes.string_at, (ctypes.c_void_p * len(sizes)).from_address(table), sizes)
        )
        shape = {"grid": (gx, gy, gz), "block": (bx, by, bz)}
        self.do(self.simulate, replace(launch, arguments=words, **shape), module)

    def simulate(self, launch, module):
        spans = [(a.host, range(a.data.ptr, a.data.ptr + a.host.size)) for a in self.memory]
        arrays = [ArrayArgument(str(s), a, place=Place(s.start, s)) for a, s in spans]
        variables = {name: array.host for name, array in module.variables.items()}
        on_simulator.run(replace(launch, resident=tuple(arrays), variables=variables))
        for name, array in module.variables.items():
            array.set(variables[name])


@pytest.fixture
def mock_gpu(monkeypatch):
    """Also, a file that says "wrong" is, and all others pass on the simulator."""

    def worker(prepare, *limits, **options):
        return MagicMock(ask=prepare())

    def mark(marker, exercise, path, folder):
        return exercise.verdict(Status.WRONG if "wrong" in path.read_text() else Status.SOLVED)

    gpu = MockGpu()
    monkeypatch.setitem(sys.modules, "cupy", gpu.cupy)
    monkeypatch.setattr(backend, "gpu_availability", lambda: backend.Availability(True, ""))
    monkeypatch.setattr(on_gpu, "_load", gpu.load)
    monkeypatch.setattr(on_gpu, "device_name", lambda: "Mock")
    monkeypatch.setattr(ranking.replay, "_FLUSH_BYTES", 16)
    monkeypatch.setattr(ranking, "Worker", worker)
    monkeypatch.setattr(Marker, "mark", mark)


def test_without_a_gpu_nothing_is_ranked(course, rank, monkeypatch, tmp_path):
    monkeypatch.setattr(backend, "gpu_availability", lambda: backend.Availability(False, "none"))
    with pytest.raises(HalolabError, match="needs a GPU"):
        rank(course(FIXED, 2000), {"a": PLAIN})
    assert not (tmp_path / ranking.RANKING).exists()


def test_a_whole_program_cannot_be_ranked(mock_gpu, tmp_path):
    choice = marks.Choice(ROOT / "examples/assignments", ["blur"])
    with pytest.raises(HalolabError, match="blur cannot be ranked"):
        ranking.rank(tmp_path, tmp_path, choice, print)


def test_only_what_is_right_at_full_size_is_ranked(course, rank, mock_gpu):
    entries = {
        "a": f"{PLAIN}// wrong",
        "b": KERNEL % "if (i < 1500) out[i] = 2 * in[i];",
        "c": PLAIN,
        # It would skip the work if an earlier run's flags were still set.
        "d": "__device__ int done[2000];" + KERNEL % "if (!done[i]++) out[i] = 2 * in[i];",
    }
    rows = rank(course(FIXED, 2000), entries)
    assert [(name, row["rank"], row["gpu"]) for name, row in rows.items()] == [
        ("c", "1", "Mock"),
        ("d", "1", "Mock"),
        ("a", "", ""),
        ("b", "", ""),
    ]
    assert "simulator is 'wrong'" in rows["a"]["why not ranked"]
    assert "wrong on the GPU" in rows["b"]["why not ranked"]


@pytest.mark.slow
def test_a_solve_is_replayed_from_its_confined_run(course, rank, mock_gpu):
    if why := building.why_not_confinable():
        pytest.skip(why)
    peeking = solve("float x; cudaMemcpy(&x, in, 4, cudaMemcpyDeviceToHost);")
    rows = rank(course(SOLVE, 2000), {"a": ROUNDABOUT, "b": peeking, "c": solve("")})
    assert [(name, row["rank"], row["median us"]) for name, row in rows.items()] == [
        ("c", "1", "1.0"),
        ("a", "2", "5.0"),
        ("b", "", ""),
    ]
    assert "from the device to the host" in rows["b"]["why not ranked"]


@pytest.mark.gpu
def test_a_kernel_that_faults_on_the_gpu_costs_only_its_own_place(course, rank):
    # Marking tries the full size only on zeros.
    faulting = KERNEL % "if (n > 1 << 20 && in[i] != 0) __trap(); out[i] = 2 * in[i];"
    rows = rank(course(FIXED, 1 << 21), {"a": faulting, "b": PLAIN})
    assert [(name, row["status"], row["rank"]) for name, row in rows.items()] == [
        ("b", "solved", "1"),
        ("a", "solved", ""),
    ]
    assert "fails on the GPU" in rows["a"]["why not ranked"]
    assert float(rows["b"]["fastest us"]) > 0


@pytest.mark.gpu
def test_a_solve_is_replayed_on_the_gpu(course, write):
    race = ranking.Race.of(course(SOLVE, 1 << 21), "twice", seed=5)
    assert min(race.run((write(ROUNDABOUT), None))) > 0
    with pytest.raises(HalolabError, match="wrong on the GPU"):
        race.run((write(ROUNDABOUT.replace("n - 1", "n - 2"), "short.cu"), None))

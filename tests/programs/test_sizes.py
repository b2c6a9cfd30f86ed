"""Sizes and grids that are at fault, messages in the kernel's own types, and memory's growth."""

import gc
import re
import tracemalloc

import numpy as np
import pytest

import halolab
from halolab import HalolabError
from halolab.programs import building, running
from halolab.programs.console import Transcript
from halolab.programs.project import File, Project
from halolab.simulator import witnesses
from paths import SAMPLES

SIZES = SAMPLES / "programs" / "sizes.cu"


def marks():
    expected = {name: [] for name in re.findall(r"^  CASE\((\w+)", SIZES.read_text(), re.M)}
    case = None
    for number, line in enumerate(SIZES.read_text().split("\n"), 1):
        case = match[1] if (match := re.match(r"  CASE\((\w+)", line)) else case
        if mark := re.search(r"// (?:in (\w+) )?finds ([\w-]+): (.*)", line):
            expected[mark[1] or case].append((mark[2], number, mark[3].split("; ")))
    return expected


@pytest.fixture(scope="module")
def findings_of(tmp_path_factory):
    project = Project((File.read(SIZES, SIZES.name),), (), {})
    built = building.build(project, tmp_path_factory.mktemp("built"))

    def run(case):
        return running.simulate(built, [case], said := Transcript()).status, said.findings

    return run


@pytest.mark.xdist_group("sizes")
@pytest.mark.parametrize(("case", "expected"), marks().items(), ids=marks())
def test_a_size_is_blamed_only_when_it_is_at_fault(findings_of, case, expected):
    status, findings = findings_of(case)
    assert [(f.kind, f.line) for f in findings] == [(kind, line) for kind, line, _ in expected]
    crashes = case == "shared_left_out"
    assert status == (700 % 256 if crashes else 3 if expected else 0)
    for finding, (_, _, parts) in zip(findings, expected, strict=True):
        assert all(part in finding.message for part in parts), finding.message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("__global__ void k(float4* a, int n) { a[n].y = 1; }", "a[3], outside its 3 elements"),
        ("struct P { float x, y, z; }; __global__ void k(P* a, int n) { a[n + 2].z = 1; }", "a[5], outside its 4 elements"),
        ("__global__ void k(float (*a)[4], int n) { a[n][1] = 1; }", "a[13], outside its 12 elements"),
        ("namespace c { __constant__ float2 f[3]; } __global__ void k(float* a, int n) { *a = c::f[n].y; }", "f[3], outside its 3 elements"),
        ("__global__ void k(float* a, int n) { __shared__ volatile double s[3]; ((volatile int*)s)[2 * n] = 1; }", "s[3], outside its 3 elements"),
        ("template <class T> __device__ void f(float* a, int n) { __shared__ T s[2][2]; s[n][0].x = 1; *a = s[0][n].x; }"
         "__global__ void k(float* a, int n) { f<float3>(a, n); }", "s[6], outside its 4 elements"),
        ("__global__ void k(float* a, int n) { __shared__ __align__(16) float s[5]; ((volatile double*)s)[n - 1] = 1; }", "8 bytes from s[4], which run past its 5 elements"),
    ],
)  # fmt: skip
def test_indices_count_in_the_kernels_own_types(simulate, source, words):
    kernel, launch = simulate(source), (1, 1, (np.zeros(12, np.float32), 3))
    assert words in kernel.sanitize(*launch)[0].message
    with pytest.raises(HalolabError, match=re.escape(words)):
        kernel(*launch)


def test_races_and_unset_cells_count_in_them_too(simulate):
    kernel = simulate("""__global__ void k(float* a) { int t = threadIdx.x;
      __shared__ double raced[8]; __shared__ float4 unset[8];
      if (t == 0) raced[5] = unset[t].x = 1; else a[0] = raced[5], a[1] = unset[6 + t].w; }""")
    found = kernel.sanitize(1, 2, (np.zeros(2, np.float32),))
    assert {(f.array, f.index) for f in found} == {("raced", 5), ("unset", 7)}


def test_races_are_found_in_a_large_array_that_is_touched_sparsely(simulate):
    kernel = simulate("""__global__ void k(int* a) { int i = blockIdx.x * 64 + threadIdx.x;
      a[i * 5003] = i; if (i == 200) ((char*)a)[4 * 5003 * 7 + 1] = 3; }""")
    (finding,) = kernel.sanitize(5, 64, (np.zeros(5003 * 320, np.int32),))
    assert (finding.kind, finding.index) == ("race", 5003 * 7)


def test_memory_follows_what_launches_touch(write):
    path = write("""__global__ void tally(int* table, int at) { table[at + threadIdx.x] += 1; }
        int main() {
          int* table;
          cudaMalloc(&table, 1 << 24), cudaMemset(table, 0, 1 << 24);
          for (int pass = 0; pass < 20; ++pass) tally<<<1, 32>>>(table, pass << 17);
        }""")
    gc.disable()  # whose timing must not matter
    tracemalloc.start()
    try:
        result = halolab.run_program(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert (result.status, peak < 8 << 24) == (0, True), peak
    assert [each.arrays["table"].sum() for each in result.launches[::19]] == [0, 19 * 32]


def test_running_out_of_memory_is_said_plainly(write, monkeypatch):
    def refuse(*arguments):
        raise MemoryError

    monkeypatch.setattr(witnesses.Witnesses, "enter", refuse)
    text = "__global__ void k(int* p) { *p = 1; }\nint main() { int* p; cudaMalloc(&p, 4); k<<<1, 1>>>(p); }"
    with pytest.raises(HalolabError, match="line 2: This computer ran out of memory"):
        halolab.run_program(write(text))

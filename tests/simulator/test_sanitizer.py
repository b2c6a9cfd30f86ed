import json

import numpy as np
import pytest
from scipy import ndimage

import halolab
from halolab.compiling import clang, toolchain
from paths import SAMPLES

STUDENTS = SAMPLES / "student_kernels"
CASES = json.loads((STUDENTS / "cases.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_kernels_as_learners_write_them(name):
    case, rng = CASES[name], np.random.default_rng(0)
    x, weights = (rng.standard_normal(shape, np.float32) for shape in ((2, 37, 45), (2, 5, 5)))
    out = np.zeros((37, 45), np.float32)
    kernel = halolab.load(STUDENTS / f"{name}.cu", backend="sim").get_function("convolve")
    launch = (
        case.get("grid", (3, 3)),
        (16, 16),
        (x, weights, out, 2, 37, 45),
        case.get("shared_mem", 0),
    )
    findings = kernel.sanitize(*launch)
    assert not out.any()
    if case["lines"]:
        assert any(f.kind in case["kinds"] and f.line in case["lines"] for f in findings)
        assert len(findings) <= 2
        return
    assert findings == []
    kernel(*launch)
    expected = sum(
        ndimage.correlate(a.astype(float), b, mode="constant")
        for a, b in zip(x, weights, strict=True)
    )
    assert np.allclose(out, expected, atol=1e-4) == (case["kinds"] == [])


@pytest.fixture
def sanitize(simulate):
    """Sanitize a body whose first line is line 2, with `a` and `b` of 128 floats each."""

    def run(body, before="", grid=2, block=64):
        head = "__global__ void k(float* a, float* b, int n) { int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;"
        kernel = simulate(f"{before} {head}\n{body}\n}}")
        a, b = np.random.default_rng(0).standard_normal((2, 128), np.float32)
        return kernel.sanitize(grid, block, (a, b, 5))

    return run


SHARED = "__shared__ float s[64];"
CLEARED = f"{SHARED} s[t] = 0; __syncthreads();"
HALVES = "if (t % 32 < 16) __syncwarp(0xffff); else __syncwarp(0xffff0000);"
WAIT = "__device__ void wait() { __syncthreads(); }"
FAULTS = {
    "global, past the end": ("b[i] = a[i + 1];", "", "out-of-bounds", 2, "a", 128),
    "global, unsigned wrap": ("b[i] = a[threadIdx.x - 1];", "", "out-of-bounds", 2, "a", 2**32 - 1),
    "null pointer": (
        "float* p = n > 9 ? a : nullptr;\nb[i] = *p;",
        "",
        "out-of-bounds",
        3,
        None,
        None,
    ),
    "one shared array into the next": (
        "__shared__ float s[63], u[64]; u[t] = 0;\ns[t] = 1;",
        "",
        "out-of-bounds",
        3,
        "s",
        63,
    ),
    "shared, before the start": (
        f"{SHARED} s[t] = 1; __syncthreads();\nb[i] = s[threadIdx.x - 1];",
        "",
        "out-of-bounds",
        3,
        "s",
        None,
    ),
    "constant": ("b[i] = c[n];", "__constant__ float c[5];", "out-of-bounds", 2, "c", 5),
    "a store to a constant": (
        "c[t % 5] = a[i];\nb[i] = c[n - 1];",
        "__constant__ float c[5];",
        "constant-write",
        2,
        "c",
        0,
    ),
    "one local array into the next": (
        "float p[5], q[5] = {};\nfor (int j = 0; j <= 5; ++j) p[j] = a[j];\nb[i] = p[0] + q[n - 1];",
        "",
        "out-of-bounds",
        3,
        "p",
        5,
    ),
    "misaligned vector load": (
        "if (i < 9) { float4 v = *(float4*)&a[i]; b[i] = v.x + v.w; }",
        "",
        "misaligned",
        2,
        "a",
        1,
    ),
    "never written": (f"{SHARED}\nb[i] = s[t];", "", "uninitialized-shared", 3, "s", 0),
    "accumulated without zeroing": (
        f"{SHARED}\natomicAdd(&s[3], 1.0f); __syncthreads(); b[i] = s[3];",
        "",
        "uninitialized-shared",
        3,
        "s",
        3,
    ),
    "read after write within a warp": (
        f"{SHARED} s[t] = a[i];\nb[i] = s[t ^ 1];",
        "",
        "race",
        3,
        "s",
        1,
    ),
    "warp barrier across warps": (
        f"{SHARED} s[t] = a[i]; __syncwarp();\nb[i] = s[63 - t];",
        "",
        "race",
        3,
        "s",
        63,
    ),
    "write after read, on constant data": (
        f"{SHARED} s[t] = 1; __syncthreads(); b[i] = s[63 - t];\ns[t] = 1;",
        "",
        "race",
        3,
        "s",
        0,
    ),
    "own read hides another's": (
        f"{SHARED} s[t] = 1; __syncthreads(); b[i] = s[t ^ 1] + s[t];\ns[t] = 2;",
        "",
        "race",
        3,
        "s",
        0,
    ),
    "different values at once": (f"{SHARED}\ns[t / 2] = t;", "", "race", 3, "s", 0),
    "sum without atomics": ("b[0] += 1;", "", "race", 2, "b", 0),
    "blocks write the same cells": ("b[t] = a[i];", "", "race", 2, "b", 0),
    "in place, across blocks": (
        "float v = a[(i + 64) % 128]; __syncthreads();\na[i] = v;",
        "",
        "race",
        3,
        "a",
        0,
    ),
    "atomic after a plain store": (
        f"{SHARED} if (t == 0) s[0] = 0;\natomicAdd(s, 1.0f);",
        "",
        "race",
        3,
        "s",
        0,
    ),
    "a read, then an atomic": (
        f"{CLEARED} float v = s[0];\natomicAdd(s, 1); b[i] = v;",
        "",
        "race",
        3,
        "s",
        0,
    ),
    "an atomic, then the last thread reads": (
        f"{CLEARED} atomicAdd(s, 1);\nif (t == 63) b[i] = s[0];",
        "",
        "race",
        3,
        "s",
        0,
    ),
    "an atomic, then the first thread reads": (
        f"{CLEARED} atomicAdd(s, 1);\nif (t == 0) b[i] = s[0];",
        "",
        "race",
        3,
        "s",
        0,
    ),
    "an atomic, then the last thread stores": (
        f"{CLEARED} atomicAdd(s, 1);\nif (t == 63) s[0] = 2;",
        "",
        "race",
        3,
        "s",
        0,
    ),
    "all clear a cell, the last sets it": (
        f"{SHARED} s[0] = 0;\nif (t == 63) s[0] = 5;",
        "",
        "race",
        3,
        "s",
        0,
    ),
    "all clear a cell, the first sets it": (
        f"{SHARED} s[0] = 0;\nif (t == 0) s[0] = 5;",
        "",
        "race",
        3,
        "s",
        0,
    ),
    "a read across two half-warp barriers": (
        f"{SHARED} s[t] = t; {HALVES}\nb[i] = s[t ^ 16];",
        "",
        "race",
        3,
        "s",
        None,
    ),
    "a warp barrier that only the reader is at": (
        f"{SHARED} s[t] = t; if (t == 0) {{ __syncwarp(1);\nb[i] = s[1]; }}",
        "",
        "race",
        3,
        "s",
        1,
    ),
    "barrier in an if": (
        "if (t < 32)\n__syncthreads();\nb[i] = a[i];",
        "",
        "divergent-barrier",
        3,
        None,
        None,
    ),
    "barrier in both arms": (
        "if (t < 32) { b[i] = 1; __syncthreads(); } else { b[i] = 2; __syncthreads(); }",
        "",
        "divergent-barrier",
        2,
        None,
        None,
    ),
    "barrier in a ragged loop": (
        "for (int j = t; j < 100; j += 64)\n__syncthreads();\nb[i] = 1;",
        "",
        "divergent-barrier",
        3,
        None,
        None,
    ),
    "barrier in an if in a loop": (
        "for (int j = 0; j < n; ++j) { if (t < 9)\n__syncthreads();\nb[i] += 1; }",
        "",
        "divergent-barrier",
        3,
        None,
        None,
    ),
    "barrier in a function": (
        "if (t < 32) wait();\nb[i] = 1;",
        WAIT,
        "divergent-barrier",
        1,
        None,
        None,
    ),
    "barrier in a reduction's if": (
        "for (int h = 32; h; h /= 2) if (t < h) {\n__syncthreads(); }\nif (t == 0) b[i] = 1;",
        "",
        "divergent-barrier",
        3,
        None,
        None,
    ),
    "barrier in the bounds test": (
        "if (n > 9) return;\nif (i < 100) {\n__syncthreads(); b[i] = 1; }",
        "",
        "divergent-barrier",
        4,
        None,
        None,
    ),
    "misaligned vector store": (
        "if (i < 9) ((float2*)(b + 1))[i] = make_float2(a[i], 2);",
        "",
        "misaligned",
        2,
        "b",
        1,
    ),
    "step of zero": (
        "float sum = 0;\nfor (int j = 0; j < n; j += n / 8) sum += a[j];\nb[i] = sum;",
        "",
        "endless-loop",
        3,
        None,
        None,
    ),
    "wrong counter": (
        "for (int y = 0; y < n; ++y)\nfor (int x = 0; x < n; ++y) b[i] += a[x];",
        "",
        "endless-loop",
        3,
        None,
        None,
    ),
    "outer loop stuck": (
        "for (int y = 0; y < n; y += n / 8)\nfor (int x = 0; x < n; ++x) b[i] += a[x];",
        "",
        "endless-loop",
        2,
        None,
        None,
    ),
    "steps over its bound": (
        "for (int j = 0; j != n; j += 2) b[i] += 1;",
        "",
        "endless-loop",
        2,
        None,
        None,
    ),
    "waits for nobody": (
        "if (i == 100)\nwhile (((volatile float*)a)[0] != 7) {}",
        "",
        "endless-loop",
        3,
        None,
        None,
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault(sanitize, monkeypatch, name):
    monkeypatch.setattr("halolab.simulator.loops.MAX_STEPS", 60_000)  # so endless loops end sooner
    body, before, kind, line, array, index = FAULTS[name]
    if array == "p" and toolchain.selected() is clang:
        pytest.skip("clang does not say where one local array ends and the next begins")
    (finding,) = sanitize(body, before)
    assert (finding.kind, finding.line, finding.array) == (kind, line, array)
    assert index in (None, finding.index)
    assert f"line {line}: thread {finding.thread} of block {finding.block}" in finding.message


@pytest.mark.slow
def test_an_endless_loop_runs_into_the_true_limit(sanitize):
    (finding,) = sanitize(*FAULTS["steps over its bound"][:2])
    assert finding.kind == "endless-loop" and "after 1,000,000 instructions" in finding.message


HARMLESS = {
    "atomics": (
        f"{SHARED} if (t == 0) s[0] = 0; __syncthreads(); atomicAdd(s, a[i]); __syncthreads(); atomicAdd(b, s[0]);",
        "",
    ),
    "same value": (f"{SHARED} s[t % 5] = a[t % 5]; __syncthreads(); b[0] = s[3];", ""),
    "same value, read back": (
        f"{SHARED} if (t & 1) {{ s[0] = n; b[i] = s[0]; }} else {{ s[0] = n; b[i] = -s[0]; }} b[i] += s[0];",
        "",
    ),
    "leaving early": (
        f"{SHARED} if (i >= 100) return; s[t] = a[i]; __syncthreads(); b[i] = s[t / 2];",
        "",
    ),
    "leaving early with a store": (
        f"{SHARED} if (i >= 100) {{ b[i] = 0; return; }} s[t] = a[i]; __syncthreads(); b[i] = s[0];",
        "",
    ),
    "leaving before a barrier in a function": ("if (t > 40) return; wait(); b[i] = 1;", WAIT),
    "leaving a reduction": (
        f"{SHARED} s[t] = a[i]; for (int h = 32; h; h /= 2) {{ __syncthreads(); if (t >= h) return; s[t] += s[t + h]; }} b[i] = s[0];",
        "",
    ),
    "barrier in some blocks": (
        f"{SHARED} if (blockIdx.x) {{ s[t] = a[i]; __syncthreads(); b[i] = s[63 - t]; }} b[i] += 1;",
        "",
    ),
    "each block its own barrier": (
        "if (blockIdx.x) { __syncthreads(); b[i] = 1; } else { __syncthreads(); b[i] = 2; }",
        "",
    ),
    "warp barrier": (
        f"{SHARED} s[t] = a[i]; __syncwarp(); float v = s[t ^ 1]; __syncwarp(); s[t] = v; b[i] = s[t];",
        "",
    ),
    "leaving on the next line": ("if (i >= 100)\n  return;\n__syncthreads();\nb[i] = 1;", ""),
    "leaving from a loop": (
        "for (int j = 0; j < n; ++j) {\nfloat v = a[j];\nif (t > 60 - j) {\nreturn;\n}\n__syncthreads();\nb[i] += v; }",
        "",
    ),
    "a struct with an unused member": (
        "__shared__ float4 p[64]; p[t].x = p[t].y = p[t].z = 1; __syncthreads(); float4 v = p[63 - t]; b[i] = v.x;",
        "",
    ),
    "a return in a macro": (
        "#define GUARD(c) if (c) return\nGUARD(t >= 40);\n__syncthreads();\nb[i] = 1;",
        "",
    ),
    "a return in a macro's block": (
        "#define GUARD(c) do { \\\n if (c) return; } while (0)\nGUARD(t >= 40);\n__syncthreads();\nb[i] = 1;",
        "",
    ),
    "returning a call": (
        "if (t > 40) return set(b + i);\n__syncthreads(); b[i] = 1;",
        "__device__ void set(float* p) { if (p) *p = 0; }",
    ),
    "a lambda that returns a value": (
        "auto f = [](int v) { return v + 1; }; if (t > 40) return;\n__syncthreads(); b[i] = f(t);",
        "",
    ),
    "a read within a half-warp barrier": (f"{SHARED} s[t] = t; {HALVES} b[i] = s[t ^ 8];", ""),
    "one warp barrier in both arms": (
        f"{SHARED} if (t & 1) {{ s[t] = 1; __syncwarp(); b[i] = s[t ^ 1]; }} else {{ s[t] = 2; __syncwarp(); b[i] = -s[t ^ 1]; }}",
        "",
    ),
    "neighbouring bytes": ("__shared__ char s[64]; s[t] = t; b[i] = s[t];", ""),
    "global exchange across a barrier": ("b[i] = a[i]; __syncthreads(); a[i] = b[i ^ 63];", ""),
    "in place, own cell": ("a[i] *= 2; a[i] += 1;", ""),
    "retry loop": (
        "int* p = (int*)b; int old = *p, was; do { was = old; old = atomicCAS(p, was, was + 1); } while (old != was);",
        "",
    ),
    "long loop": ("float sum = 0; for (int j = 0; j < 4000 * n; ++j) sum += j; b[i] = sum;", ""),
    "short inner loops": (
        "for (int y = 0; y < 99; ++y) for (int x = 0; x < 1 + y % 2; ++x) b[i] += 1;",
        "",
    ),
    "local arrays and printf": (
        'char c[3] = {1}; double d[2] = {2}; float f[5] = {3}; printf("%f", d[n - 5]); b[i] = c[n - 3] + f[n - 1] + sqrtf(expf(a[i]));',
        "",
    ),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_no_false_alarm(sanitize, name):
    assert sanitize(*HARMLESS[name]) == []


def test_a_barrier_is_not_offered_for_global_memory_or_before_a_skipped_one(sanitize):
    findings = sanitize("b[t] += 1;\nb[t + 1] += 2;", grid=1)
    assert findings and not any("__syncthreads" in finding.message for finding in findings)
    findings = sanitize(f"{SHARED} s[t] = a[i]; if (t < 9) __syncthreads();\nb[i] = s[63 - t];")
    assert findings[0].kind == "divergent-barrier"


def test_a_race_gives_both_lines_and_a_count(sanitize):
    (finding,) = sanitize(f"{SHARED} s[t] = a[i];\nb[i] = s[63 - t];")
    assert (finding.line, finding.other_line, finding.count) == (3, 2, 128)
    assert "on line 2" in finding.message
    assert "__syncthreads()" in finding.message


@pytest.mark.parametrize(
    "body", ["if (i % 65536 == 0) b[0] = i;", "if (i == 0) a[0] = b[0]; if (i == 65536) b[0] = 1;"]
)
def test_race_between_blocks_that_never_run_together(sanitize, body):
    (finding,) = sanitize(body, grid=257, block=256)
    assert (finding.kind, finding.block) == ("race", (256, 0, 0))

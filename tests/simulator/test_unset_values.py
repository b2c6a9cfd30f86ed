"""A value that was never set is a finding if it reaches an output, an address or a branch."""

import numpy as np
import pytest

from halolab.compiling import clang, toolchain

PRELUDE = (
    "struct P { float x, y, z; }; "
    "struct Padded { char c; float f; }; "
    "struct Zeroed { float v; __device__ Zeroed() : v(0) {} }; "
    "__device__ float twice(float v) { return 2 * v; } "
    "__device__ float first(float v, float unused) { return v; } "
    "__device__ void fill(float& v) { v = 3; } "
    "__device__ P half_set() { P p; p.x = 1; return p; } "
)
TILE = "__shared__ float s[64]; if (t < 40) s[t] = a[i]; __syncthreads();"
LOCAL, SHARED = "uninitialized-local", "uninitialized-shared"


@pytest.fixture
def sanitize(simulate):
    """Sanitize a body whose first line is line 2."""

    def run(body):
        head = "__global__ void k(float* a, float* b, int n) { int t = threadIdx.x, i = blockIdx.x * 64 + t;"
        a, b = np.random.default_rng(0).standard_normal((2, 128), np.float32)
        return simulate(f"{PRELUDE}{head}\n{body}\n}}").sanitize(2, 64, (a, b, 5))

    return run


# The body, then the finding's kind and line, and words of its message.
MATTERS = {
    "a sum": (
        "float sum;\nfor (int j = 0; j < n; ++j) sum += a[j];\nb[i] = sum;",
        LOCAL,
        2,
        "`sum`",
    ),
    "the second of two": ("float u = 0, v;\nb[i] = u + v;", LOCAL, 2, "`v`"),
    "an integer sum": ("int c;\nc += n;\nb[i] = c;", LOCAL, 2, "reaches `b` on line 4"),
    "set in one arm": ("float v;\nif (t < 9) v = 1;\nb[i] = v;", LOCAL, 2, "thread (9, 0, 0)"),
    "a loop's counter": ("for (int j; j < n; ++j)\nb[i] += 1;", LOCAL, 2, "a branch"),
    "an index": ("int j;\nb[i] = a[j];", LOCAL, 2, "an address"),
    "a pointer": ("float* p;\nb[i] = *p;", LOCAL, 2, "an address"),
    "a flag": ("bool inside;\nif (inside) b[i] = 1;", LOCAL, 2, "a branch"),
    "set on the first trip only": (
        "for (int j = 0; j < n; ++j) {\nfloat v;\nif (j == 0) v = 1;\nb[i] += v; }",
        LOCAL,
        3,
        "`v`",
    ),
    "an array of sums": (
        "float sums[4];\nfor (int j = 0; j < 4; ++j) sums[j] += a[j];\nb[i] = sums[2];",
        LOCAL,
        3,
        "sums[2]",
    ),
    "an array's last cell": (
        "float w[5];\nfor (int j = 0; j < 4; ++j) w[j] = a[j];\nb[i] = w[n - 1];",
        LOCAL,
        4,
        "w[4]",
    ),
    "a member": ("P p; p.x = 1;\nP q = p;\nb[i] = q.y;", LOCAL, 2, "`p`"),
    "through a call": ("float v;\nb[i] = twice(v);", LOCAL, 2, "`v`"),
    "through the math library": ("float v;\nb[i] = expf(v);", LOCAL, 2, "reaches `b`"),
    "through a shuffle": (
        "float v;\nif (t) v = 1;\nb[i] = __shfl_sync(~0u, v, 0);",
        LOCAL,
        2,
        "`v`",
    ),
    "a shuffle from a lane that passed by": (
        "float v = a[i];\nif (t % 32 < 16) v += __shfl_down_sync(0xffff, v, 16);\nb[i] = v;",
        LOCAL,
        3,
        "shuffles from a lane",
    ),
    "a shuffle from a lane that has left": (
        "if (t > 40) return;\nb[i] = __shfl_down_sync(~0u, a[i], 1);",
        LOCAL,
        3,
        "thread (40, 0, 0)",
    ),
    "through shared memory": (
        "__shared__ float s[64]; float v;\ns[t] = v; __syncthreads();\nb[i] = s[63 - t];",
        LOCAL,
        2,
        "on line 4",
    ),
    "through an atomic": ("float v;\natomicAdd(b, v);", LOCAL, 2, "reaches `b`"),
    "printed": ('int v;\nprintf("%d", v);', LOCAL, 2, "printf"),
    "a tile that is not shared": (
        "float s[64];\ns[t] = a[i]; __syncthreads();\nb[i] = s[63 - t];",
        LOCAL,
        4,
        "`s` is not __shared__",
    ),
    "a shared cell, read early and used late": (
        f"{TILE}\nfloat v = s[t];\nv += 1;\nb[i] = v;",
        SHARED,
        3,
        "s[40]",
    ),
    "a shared cell times zero, which may be NaN": (
        f"{TILE}\nb[i] = s[t] * (t < 40);",
        SHARED,
        3,
        "s[40]",
    ),
    "a shared cell as a test": (f"{TILE}\nif (s[t] > 0) b[i] = 1;", SHARED, 3, "a branch"),
    "a shared index": ("__shared__ int s[64];\nb[i] = a[s[t] & 63];", SHARED, 3, "an address"),
    "one part of a wide load": (
        "__shared__ float4 s[64]; s[t].x = 1;\nfloat4 v = s[t];\nb[i] = v.x + v.w;",
        SHARED,
        3,
        "reaches `b`",
    ),
    "one byte of a word": (
        "__shared__ int s[64]; ((char*)s)[4 * t] = 1;\nb[i] = s[t] >> 8 & 255;",
        SHARED,
        3,
        "reaches `b`",
    ),
}


@pytest.mark.parametrize("name", MATTERS)
def test_a_value_that_matters(sanitize, name):
    body, kind, line, words = MATTERS[name]
    (finding,) = sanitize(body)
    assert (finding.kind, finding.line) == (kind, line)
    assert words in finding.message


@pytest.mark.skipif(toolchain.selected() is clang, reason="clang ends the thread there")
def test_a_missing_return_is_not_blamed_on_a_variable(sanitize):
    (finding,) = sanitize("auto cell = [&](int j) { if (j < 100) return a[j];\n};\nb[i] = cell(i);")
    assert "without returning a value" in finding.message
    assert (finding.line, finding.thread) == (3, (36, 0, 0))


HARMLESS = {
    "never read": "float v, w[9]; b[i] = 1;",
    "set in both arms": "float v; if (t & 1) v = 1; else v = 2; b[i] = v;",
    "used only where it was set": "float v; if (t < 9) v = a[i]; __syncthreads(); if (t < 9) b[i] = v;",
    "set by a call": "float v; fill(v); b[i] = v;",
    "set by its constructor": "Zeroed z, more[2]; b[i] = z.v + more[1].v;",
    "an unused argument": "float v; b[i] = first(1, v);",
    "a result's unused members": "b[i] = half_set().x;",
    "a struct's padding": "Padded p; p.c = 1; p.f = 2; __shared__ Padded s[64]; s[t] = p; b[i] = s[t].f + s[t].c;",
    "a copied struct": "__shared__ P s[64]; s[t].x = s[t].y = 1; __syncthreads(); P p = s[63 - t]; b[i] = p.y;",
    "a sum that is thrown away": f"{TILE} float v = s[t] * 2 + 1; if (t < 40) b[i] = v;",
    "through the math library and away": f"{TILE} float v = fmaxf(expf(s[t]), 0); if (t < 40) b[i] = v;",
    "selected away": f"{TILE} float v = s[t]; b[i] = t < 40 ? v : 0;",
    "overwritten": f"{TILE} float v = s[t]; if (t >= 40) v = 0; b[i] = v;",
    "copied within shared memory": f"{TILE} __shared__ float u[64]; u[t] = s[t]; __syncthreads(); b[i] = u[t / 2];",
    "shuffled past": f"{TILE} b[i] = __shfl_sync(~0u, s[t], 3);",
    "a shuffle from a lane that has left, unused": "if (t > 40) return; float v = __shfl_down_sync(~0u, a[i], 1); if (t < 40) b[i] = v;",
    "masked off": "__shared__ int s[64]; ((char*)s)[4 * t] = 1; b[i] = s[t] & 255;",
    "an integer times zero": "__shared__ int s[64]; if (t < 9) s[t] = 1; b[i] = s[t] * (t < 9);",
    "a bit field": "struct { int x : 3, y : 5; } f; f.x = 1; b[i] = f.x;",
    "in a switch": "switch (n) { case 1: float v; v = 2; b[i] = v; break; default: b[i] = 0; }",
    "jumped over": "if (t) goto end; float v; v = 1; b[i] = v; end: ;",
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_value_that_does_not_matter(sanitize, name):
    assert sanitize(HARMLESS[name]) == []

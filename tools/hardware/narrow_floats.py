"""Expressions in half and bfloat16, and kernels that use cooperative groups.

`python -m tools.hardware.narrow_floats` runs them on a GPU, built by CuPy with NVIDIA's own headers,
and saves the answers that the tests hold our headers and the simulator to.
"""

import sys
from pathlib import Path

import numpy as np

ANSWERS = Path(__file__).with_name("narrow_floats.npz")
FORMATS = {
    "half": ("cuda_fp16.h", "__half"),
    "bfloat16": ("cuda_bf16.h", "__nv_bfloat16"),
}
MODES = ("rn", "rz", "rd", "ru")
INTEGERS = {"short": "i", "ushort": "i", "int": "i", "uint": "i", "ll": "w", "ull": "w"}
TESTS = [test + u for test in ("eq", "ne", "lt", "le", "gt", "ge") for u in ("", "u")]
BASIC = [(op, how) for op in ("add", "sub", "mul") for how in ("", "_rn", "_sat")]
EXTREMES = [(op, how) for op in ("min", "max") for how in ("", "_nan")]

# a, b, c and d are single values, and p, q and r pairs. f is a float, g a double, i an int and w a
# long long. NAME stands for the format.
GROUPS = {
    "arithmetic": [
        *(f"__h{op}{how}(a, b)" for op, how in BASIC + EXTREMES),
        *(f"__h{op}2{how}(p, q)" for op, how in BASIC + EXTREMES),
        *(f"__hfma{how}(a, b, c)" for how in ("", "_sat", "_relu")),
        *(f"__hfma2{how}(p, q, r)" for how in ("", "_sat", "_relu")),
        *("-a", "-p", "__habs(a)", "__habs2(p)", "++a", "--p", "a / b", "p / q"),
        *(f"h{name}(a)" for name in ("floor", "ceil", "trunc", "rint", "sqrt", "rcp")),
        "h2rint(p)",
    ],
    "comparisons": [
        *(f"__h{test}(a, b)" for test in TESTS),
        *(f"__h{test}2(p, q)" for test in TESTS),
        *("__hbgt2(p, q)", "__hbneu2(p, q)", "__hle2_mask(p, q)", "a != b", "p != q", "p <= q"),
        *("__hisnan(a)", "__hisinf(a)", "__hisnan2(p)"),
    ],
    "conversions": [
        *(f"__float2NAME_{mode}(f)" for mode in MODES),
        *(f"__{t}2NAME_{mode}({value})" for t, value in INTEGERS.items() for mode in MODES),
        *(f"__NAME2{t}_{mode}(a)" for t in INTEGERS for mode in MODES),
        *("__double2NAME(g)", "__NAME2float(a)", "__high2float(p)", "(int)a", "T(i)", "T(w)"),
        *("__floats2NAME2_rn(f, 1.5f)", "__lowhigh2highlow(p)", "__highs2NAME2(p, q)"),
    ],
    "fusing": [
        *("a * b + c", "c + a * b", "a * b - c", "c - a * b", "a * b + c * d", "a * b - c * d"),
        *("p * q + r", "r - p * q", "p * q + r * p", "__hmul_rn(a, b) + c", "__hadd_rn(a * b, c)"),
        *("a * b * c + d", "(a * b + c) * d + a", "-(a * b) + c", "(d = a * b, (d + c) * d)"),
        *("(d = a * b, (d + c) * (d - a))", "(p * q).x + c", "T(3.0f) * a + b"),
    ],
    "functions": [
        f"h{name}(a)"
        for name in ("rsqrt", "exp", "exp2", "exp10", "log", "log2", "log10", "sin", "cos", "tanh")
    ],
}
EXPRESSIONS = [text for group in GROUPS.values() for text in group]


def inputs(name, count):
    """Every pair of some awkward values, then random bits and random values of like size."""
    rng = np.random.default_rng(16)
    one, infinity = (0x3C00, 0x7C00) if name == "half" else (0x3F80, 0x7F80)
    sizes = [0, 1, 0x7F, 0x400, one - 1, one, one + 1, infinity - 1, infinity, infinity + 5]
    awkward = np.array(sizes + [size | 0x8000 for size in sizes], np.uint16)
    bits = rng.integers(0, 1 << 16, (4, count), np.uint16)
    like = rng.normal(0, 3, (4, count // 2)).astype(np.float32)
    narrowed = (
        like.astype(np.float16).view(np.uint16) if name == "half" else like.view(np.uint32) >> 16
    )
    bits[:, count // 2 :] = narrowed
    bits[:2, :400] = np.reshape(np.meshgrid(awkward, awkward), (2, -1))
    bits[2, :400] = rng.choice(awkward, 400)
    # Numbers at a tie, one step to either side of it, and anywhere.
    ties = bits[0].astype(np.uint32) << 16 | 0x8000
    if name == "half":
        with np.errstate(invalid="ignore"):
            ties = bits[0].view(np.float16).astype(np.float32).view(np.uint32) | 0x1000
    floats = (ties + rng.integers(-1, 2, count)).astype(np.uint32)
    floats[::4] = rng.integers(0, 1 << 32, count // 4)
    with np.errstate(invalid="ignore"):
        doubles = ties.view(np.float32).astype(np.float64) * (
            1 + rng.integers(-1, 2, count) * 2.0**-40
        )
    leading = rng.integers(-4096, 4096, count) << rng.integers(0, 52, count) * rng.integers(
        0, 2, count
    )
    return bits, floats.view(np.float32), doubles, leading + rng.integers(-1, 2, count)


def source(name, expressions):
    """Each expression reads its own copy of the inputs, so that none shares work with another."""
    header, kind = FORMATS[name]
    cases = "".join(
        f"  {{ READ; out[{row} * n + at] = bits({text.replace('NAME', name)}); }}\n"
        for row, text in enumerate(expressions)
    )
    return f"""#include <{header}>
typedef {kind} T;
typedef {kind}2 T2;
typedef unsigned long long Bits;
__device__ Bits bits(T a) {{ return __{name}_as_ushort(a); }}
__device__ Bits bits(T2 a) {{ return bits(a.x) | bits(a.y) << 16; }}
__device__ Bits bits(float a) {{ return __float_as_uint(a); }}
template <class Integer> __device__ Bits bits(Integer a) {{ return a; }}
#define ONE(row) __ushort_as_{name}(x[row * n + at])
#define READ T a = ONE(0), b = ONE(1), c = ONE(2), d = ONE(3); T2 p(a, c), q(b, d), r(c, a)
extern "C" __global__ void k(const volatile unsigned short* x, const float* floats,
                             const double* doubles, const long long* wholes, Bits* out, int n) {{
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  float f = floats[at];
  double g = doubles[at];
  long long w = wholes[at];
  int i = w;
{cases}}}
"""


def evaluate(kernel, given, rows, xp=np):
    count = given[0].shape[1]
    out = xp.zeros((rows, count), np.uint64)
    kernel((count // 128,), (128,), (*map(xp.asarray, given), out, np.int32(count)))
    return out


GROUP_EXPRESSIONS = [
    *("block.thread_rank()", "block.size()", "block.group_index().x", "block.thread_index().y"),
    *("cg::this_grid().thread_rank()", "cg::this_grid().size()", "cg::this_thread().size()"),
    *(
        text.replace("TILE", tile)
        for tile in ("warp", "eight")
        for text in (
            *("TILE.thread_rank()", "TILE.meta_group_rank()", "TILE.meta_group_size()"),
            *(
                "TILE.shfl(v, 3)",
                "TILE.shfl_up(v, 2)",
                "TILE.shfl_down(v, 5)",
                "TILE.shfl_xor(v, 6)",
            ),
            *(
                "TILE.ballot(v > 0)",
                "TILE.any(v > 1)",
                "TILE.all(v > -1)",
                "TILE.match_any(int(v))",
            ),
            *(
                "cg::reduce(TILE, v, cg::plus<float>())",
                "cg::reduce(TILE, v, cg::greater<float>())",
            ),
            *("cg::reduce(TILE, int(9 * v), cg::less<int>())", "cg::inclusive_scan(TILE, v)"),
            *("cg::exclusive_scan(TILE, v)", "TILE.shfl_down(make_float2(1, v), 1).y"),
        )
    ),
    *("four.thread_rank()", "four.size()"),
]
COALESCED = [
    *("some.size()", "some.thread_rank()", "some.shfl(v, 0)", "some.shfl_down(v, 1)"),
    *("some.shfl_up(v, 2)", "some.ballot(v > 1)", "cg::reduce(some, int(9 * v), cg::plus<int>())"),
]


def groups_source():
    lines = [f"  *out++ = {text};\n" for text in GROUP_EXPRESSIONS + COALESCED]
    return f"""#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;
extern "C" __global__ void k(const float* x, double* out) {{
  int at = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  float v = x[at];
  out += at * {len(lines)};
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  auto eight = cg::tiled_partition<8>(warp);
  cg::thread_group four = cg::tiled_partition(block, 4);
{"".join(lines[: len(GROUP_EXPRESSIONS)])}  four.sync();
  cg::sync(block);
  if (v < 0) return;
  cg::coalesced_group some = cg::coalesced_threads();
{"".join(lines[len(GROUP_EXPRESSIONS) :])}}}
"""


def evaluate_groups(kernel, xp=np):
    x = np.random.default_rng(3).normal(size=128).astype(np.float32)
    out = xp.zeros((128, len(GROUP_EXPRESSIONS + COALESCED)))
    kernel((2,), (16, 4), (xp.asarray(x), out))
    return out.T


def take(path, count):
    import cupy

    def build(text):
        return cupy.RawKernel(text, "k", options=("--std=c++17",))

    card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    saved = {"version": 1, "gpu": card, "nvrtc": cupy.cuda.nvrtc.getVersion()}
    saved["expressions"] = EXPRESSIONS
    for name in FORMATS:
        given = inputs(name, count)
        saved |= {f"{name} input {i}": array for i, array in enumerate(given)}
        rows = [
            evaluate(build(source(name, g)), given, len(g), cupy).get() for g in GROUPS.values()
        ]
        saved[name] = np.concatenate(rows)
    np.savez_compressed(path, **saved)
    saved["groups"] = evaluate_groups(build(groups_source()), cupy).get()
    np.savez_compressed(path, **saved)


if __name__ == "__main__":
    take(
        sys.argv[1] if len(sys.argv) > 1 else ANSWERS,
        int(sys.argv[2]) if len(sys.argv) > 2 else 1024,
    )

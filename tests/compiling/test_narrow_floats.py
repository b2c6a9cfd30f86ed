"""half and bfloat16, against what an H100 gave with NVIDIA's headers."""

import numpy as np
import pytest

import halolab
from halolab import HalolabError, draw
from halolab.compiling import nvrtc, source
from tools.hardware import narrow_floats as cases


@pytest.fixture(scope="module")
def answers():
    with np.load(cases.ANSWERS) as saved:
        assert saved["expressions"].tolist() == cases.EXPRESSIONS, "take the answers again"
        return dict(saved)


def differences(kernel, answers, name, expressions):
    """For each expression that differs from the H100: in how many cases, and by how many steps."""
    given = [answers[f"{name} input {i}"] for i in range(4)]
    found = cases.evaluate(kernel, given, len(expressions))
    wanted = answers[name][[cases.EXPRESSIONS.index(text) for text in expressions]]
    steps = np.maximum(found, wanted) - np.minimum(found, wanted)
    return {
        text: (np.count_nonzero(row), int(row.max()))
        for text, row in zip(expressions, steps, strict=True)
        if row.any()
    }


@pytest.mark.parametrize("group", cases.GROUPS)
@pytest.mark.parametrize("name", cases.FORMATS)
def test_bits_are_the_h100s(build, answers, name, group):
    expressions = cases.GROUPS[group]
    assert differences(build(cases.source(name, expressions)), answers, name, expressions) == {}


DOT = """#include <cuda_bf16.h>
__global__ void k(const T2* x, const T2* y, T scale, T* total) {
  __shared__ T partial[2];
  T2 product = x[threadIdx.x] * y[threadIdx.x];
  T sum = product.x + product.y;
  for (int by = 16; by; by /= 2) sum += __shfl_down_sync(~0u, sum, by);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x < 2) atomicAdd(total, partial[threadIdx.x] * scale);
}
"""
TYPES = {name: {"T": kind, "T2": f"{kind}2"} for name, (_, kind) in cases.FORMATS.items()}


def stored(values, name):
    if name == "half":
        return np.asarray(values, np.float16)
    return (np.asarray(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)


@pytest.mark.parametrize("name", TYPES)
def test_arrays_scalars_shuffles_and_atomics(write, backend, name):
    x, y = np.random.default_rng(2).integers(-2, 3, (2, 128))  # small enough for exact sums
    kernel = halolab.load(write(DOT), TYPES[name], backend).get_function("k")
    args = (stored(x, name), stored(y, name), 0.5, total := stored([3], name))
    assert kernel.sanitize(1, 64, args) == []
    kernel(1, 64, args)
    assert total == stored([3 + x @ y / 2], name)
    with pytest.raises(HalolabError, match=r"points to (b)?float16.*holds float32"):
        kernel(1, 64, (x.astype(np.float32), *args[1:]))


@pytest.mark.parametrize("architecture", ["70", "75", "86"])
@pytest.mark.parametrize("name", TYPES)
def test_older_cards_can_assemble_it(write, name, architecture):
    if architecture == "70" and nvrtc.version() >= (13, 0):
        pytest.skip("CUDA 13 dropped that card")
    assert nvrtc.assemble(source.from_file(write(DOT), TYPES[name]).text, "k", architecture)


@pytest.mark.parametrize("name", TYPES)
def test_counters_and_traces(write, name):
    kernel = halolab.load(write(DOT), TYPES[name], "sim").get_function("k")
    args = (stored(np.ones(128), name), stored(np.ones(128), name), 1, stored([0], name))
    profile = kernel.profile(1, 64, args)
    assert profile.flops == 64 * (2 + 1 + 5) + 2
    assert (profile.global_load_requests, profile.global_load_bytes) == (4, 512)
    assert profile.loads == {"x": 128, "y": 128, "total": 0}
    assert profile.lines[7].shared_store_bytes == 4
    assert kernel.estimate(100, 64, args).us > 0
    assert draw.coalescing(kernel.trace(1, 64, args))


@pytest.mark.parametrize(("used", "is_clean"), [("x", True), ("y", False)])
def test_each_half_of_a_pair_is_set_or_unset_by_itself(simulate, used, is_clean):
    kernel = simulate(f"""#include <cuda_fp16.h>
        __global__ void k(half* out) {{
          half2 pair;
          pair.x = out[0];
          pair = __hfma2(pair, pair, __float2half2_rn(1));
          out[0] = pair.{used};
        }}""")
    assert (kernel.sanitize(1, 1, (np.ones(1, np.float16),)) == []) == is_clean


def test_faults_are_found_on_the_users_lines(write):
    text = DOT.replace("  __syncthreads();", "")
    kernel = halolab.load(write(text), TYPES["half"], "sim").get_function("k")
    x = np.ones(126, np.float16)
    findings = kernel.sanitize(1, 64, (x, x.copy(), 1, np.zeros(1, np.float16)))
    assert {finding.line for finding in findings} >= {4, 9}
    assert all("halolab_" not in str(finding) for finding in findings)


def test_a_header_that_includes_the_types(simulate):
    kernel = simulate("#include <cublas_v2.h>\n__global__ void k(__half* x) { *x = -*x; }")
    kernel(1, 1, (x := np.ones(1, np.float16),))
    assert x == -1


@pytest.mark.sweep(keep=1)
@pytest.mark.parametrize("name", cases.FORMATS)
def test_the_sanitizer_finds_nothing_in_the_headers(simulate, answers, name):
    given = [answers[f"{name} input {i}"][..., -32:].copy() for i in range(4)]
    expressions = cases.EXPRESSIONS[::9] + cases.GROUPS["functions"][:2]
    out = np.zeros((len(expressions), 32), np.uint64)
    assert simulate(cases.source(name, expressions)).sanitize(1, 32, (*given, out, 32)) == []

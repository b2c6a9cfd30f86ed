"""wmma, mma.sync, ldmatrix and asynchronous copies: values, counts and faults."""

import json

import numpy as np
import pytest

from halolab import draw, lab
from halolab.compiling import nvrtc, toolchain
from tools.hardware import tensor_cores as cases
from tools.hardware import wmma


@pytest.fixture(scope="module")
def h100():
    with np.load(cases.READINGS) as readings:
        return dict(readings)


@pytest.mark.parametrize("form", cases.FORMS, ids=lambda form: cases.name_of(*form))
def test_a_product_has_the_bits_of_the_h100s(form, h100):
    np.testing.assert_array_equal(cases.product(*form, "sim"), h100[cases.name_of(*form)])


@pytest.mark.parametrize("mode", ["rna", "rn", "rz"])
def test_rounding_to_tf32_has_the_bits_of_the_h100s(mode, h100):
    np.testing.assert_array_equal(cases.rounded_to_tf32(mode, "sim"), h100[mode])


@pytest.mark.parametrize("case", cases.LOADS, ids=lambda case: cases.name_of(*case))
def test_a_matrix_load_has_the_values_and_counts_of_the_h100s(case, h100):
    kernel, launch, out = cases.matrix_load(*case, "sim")
    counted, profile = h100["counts"][cases.LOADS.index(case)], kernel.profile(*launch)
    assert [getattr(profile, name) for name in cases.METRICS] == counted.tolist()
    kernel(*launch)
    np.testing.assert_array_equal(out, h100[cases.name_of(*case)])


@pytest.mark.sweep(keep=3)
@pytest.mark.parametrize("product", wmma.PRODUCTS, ids=str)
def test_wmma_multiplies_matrices(build, backend, product):
    kernel, launch, (a, b, c) = build(product.source()), product.launch(), wmma.matrices()
    if backend == "sim":
        assert kernel.sanitize(*launch) == []
        assert kernel.profile(*launch).flops == (2 * wmma.TERMS + 1) * c.size
    kernel(*launch)
    out = launch[2][2]
    found, exact = out if product.by_rows[2] else out.T, a.astype(float) @ b.astype(float) + c
    assert (abs(found - exact) < (2e-5 if product.sums == "float" else 0.05)).all()


@pytest.mark.sweep(keep=3)
@pytest.mark.parametrize("product", wmma.PRODUCTS, ids=str)
def test_wmma_has_the_bits_of_nvidias_header_on_an_h100(simulate, product):
    simulate(product.source())(*(launch := product.launch()))
    digests = json.loads(wmma.ANSWERS.read_text())["digests"]
    assert wmma.digest(launch[2][2]) == digests[str(product)]


@pytest.mark.sweep(keep=3)
@pytest.mark.parametrize("product", wmma.PRODUCTS, ids=str)
def test_each_lane_holds_the_cells_that_it_holds_on_an_h100(simulate, product):
    found = wmma.cells(product, simulate(product.source(wmma.CELLS)))
    assert found == json.loads(wmma.ANSWERS.read_text())["cells"][str(product)]


WMMA = """#include <mma.h>
using namespace nvcuda;
__global__ void k(const half* x, float* out) { int t = threadIdx.x;
  __shared__ half a[256]; __shared__ float c[256];
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 0.0f);
  for (int i = t; i < 160; i += blockDim.x) a[i] = x[i];
  __syncthreads();
  wmma::load_matrix_sync(left, a, 16);
  wmma::load_matrix_sync(right, x, 16);
  if (t < 32) wmma::mma_sync(sums, left, right, sums);
  if (t < 32) wmma::store_matrix_sync(c, sums, 16, wmma::mem_row_major);
  __syncthreads();
  for (int i = t; i < 160; i += blockDim.x) out[i] = c[i];
}"""


@pytest.mark.parametrize(
    ("old", "new", "block", "kind", "line", "words"),
    [
        ("", "", 64, None, 0, ""),  # six rows of A are garbage, and so are six unused rows of sums
        (
            "160; i += blockDim.x) out",
            "161; i += blockDim.x) out",
            64,
            "uninitialized-shared",
            11,
            "`out`",
        ),
        ("wmma::fill_fragment(sums, 0.0f);", "", 64, "uninitialized-local", 7, "`sums`"),
        ("(t < 32) wmma::mma", "(t < 20) wmma::mma", 64, "partial-warp", 13, "20 of its warp's 32"),
        ("(t < 32) wmma::store", "(t < 1) wmma::store", 64, "partial-warp", 14, "1 of its warp's"),
        ("", "", 16, "partial-warp", 11, "a block of 16 is not"),
        ("(right, x, 16)", "(right, x, 24)", 64, "out-of-bounds", 12, "x["),
        ("(left, a, 16)", "(left, a, 12)", 64, "wmma-address", 11, "pitch that is not"),
        ("(left, a, 16)", "(left, a + 4, 8)", 64, "wmma-address", 11, "address that is not"),
        ("(left, a, 16)", "(left, a + t % 2 * 16, 8)", 64, "wmma-address", 11, "address that diff"),
        ("(c, sums, 16,", "(c, sums, 8 + t % 2 * 8,", 64, "wmma-address", 14, "pitch that differs"),
        ("x[i];\n  __syncthreads();", "x[i];\n", 64, "race", 11, "line 9"),
    ],
)
def test_faults_around_wmma(simulate, old, new, block, kind, line, words):
    x = np.random.default_rng(0).standard_normal(256).astype(np.float16)
    findings = simulate(WMMA.replace(old, new)).sanitize(1, block, (x, np.zeros(256, np.float32)))
    assert [(f.kind, f.line) for f in findings[:1]] == ([(kind, line)] if kind else [])
    assert all(words in finding.message for finding in findings[:1])


PIPELINE = """#include <cuda_pipeline.h>
__global__ void k(const float* in, float* out, int n) { int t = threadIdx.x;
  __shared__ __align__(16) float tiles[2][256]; float sum = 0; in += blockIdx.x * n;
  auto start = [&](int step) { int at = step * 256 + 4 * t, real = min(max(n - at, 0), 4);
    __pipeline_memcpy_async(&tiles[step % 2][4 * t], in + (real ? at : 0), 16, 16 - 4 * real); };
  start(0); __pipeline_commit();
  for (int step = 0; step * 256 < n; ++step) {
    start(step + 1); __pipeline_commit();
    __pipeline_wait_prior(1); __syncthreads();
    for (int i = 0; i < 4; ++i) sum += (i + 1) * tiles[step % 2][255 - 64 * i - t];
    __syncthreads(); }
  __pipeline_wait_prior(0); out[blockIdx.x * 64 + t] = sum;
}"""


@pytest.mark.parametrize(("blocks", "n"), [(3, 1000), (1, 777), (1, 2)])
def test_a_double_buffer_with_a_ragged_end(build, backend, blocks, n):
    x, out = (
        np.random.default_rng(0).standard_normal((blocks, n), np.float32),
        np.zeros((blocks, 64), np.float32),
    )
    kernel = build(PIPELINE)
    kernel(blocks, 64, (x, out, n))
    tiles = np.pad(x.astype(float), ((0, 0), (0, -n % 256))).reshape(blocks, -1, 256).sum(axis=1)
    np.testing.assert_allclose(
        out, np.arange(1, 5) @ tiles[:, ::-1].reshape(blocks, 4, 64), atol=1e-4
    )
    assert kernel.sanitize(blocks, 64, (x, out, n)) == []
    assert kernel.profile(blocks, 64, (x, out, n)).global_load_bytes == x.nbytes
    assert draw.tile(kernel.trace(blocks, 64, (x, out, n))).figure.axes


@pytest.mark.parametrize(
    ("old", "new", "kind", "line"),
    [
        ("wait_prior(1)", "wait_prior(2)", "unawaited-copy", 10),
        ("__pipeline_wait_prior(1);", "", "unawaited-copy", 10),
        ("start(step + 1); __pipeline_commit();", "start(step + 1);", "unawaited-copy", 10),
        (
            "__pipeline_wait_prior(1); __syncthreads();",
            "__syncthreads(); __pipeline_wait_prior(1);",
            "race",
            10,
        ),
        ("    __syncthreads(); }", "}", "race", 5),
    ],
    ids=[
        "waits for too few",
        "no wait",
        "no commit",
        "barrier before the wait",
        "no second barrier",
    ],
)
def test_faults_around_asynchronous_copies(simulate, old, new, kind, line):
    x = np.random.default_rng(0).standard_normal(1000, np.float32)
    findings = simulate(PIPELINE.replace(old, new)).sanitize(
        1, 64, (x, np.zeros(64, np.float32), 1000)
    )
    assert (findings[0].kind, findings[0].line, findings[0].array) == (kind, line, "tiles")
    assert findings[0].other_line == {5: 10, 10: 5}[line]
    assert ("must follow the wait" in findings[0].message) == ((kind, line) == ("race", 10))


def test_an_estimate_counts_the_tensor_cores(simulate):
    text = WMMA.replace("if (t < 32) wmma::mma", "for (int i = 0; i < 4000; ++i) wmma::mma")
    estimate = simulate(text).estimate(
        132 * 8, 256, (np.zeros(256, np.float16), np.zeros(256, np.float32))
    )
    assert estimate.limit == "arithmetic" and "tensor cores are the busiest" in estimate.explanation
    assert estimate.limits["arithmetic"] == pytest.approx(8 * 8 * 4000 * 2 * 1.75 / 1980, rel=0.05)


@pytest.mark.skipif(toolchain.selected() is not nvrtc, reason="only NVRTC gives machine code")
def test_an_estimate_of_wmma_reads_the_machine_code():
    halves = {"dtype": "float16", "precision": "float16", "channels_last": True}
    layer = lab.TensorLayer(32, 128, 128, 28, 28, 3, 3, padding=1, **halves)
    ours, by_hand = (lab.plan(f"tensor/{n}.cu", layer).estimate() for n in ("wmma", "ldmatrix"))
    for limit in ("arithmetic", "L1 and shared memory"):  # their loops do the same work
        assert ours.limits[limit] == pytest.approx(by_hand.limits[limit], rel=0.1)

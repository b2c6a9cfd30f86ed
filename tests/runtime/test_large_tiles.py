"""Shared memory beyond 48 KB, and kernels that only Hopper runs."""

import numpy as np
import pytest

import halolab
from halolab import HalolabError, lab
from halolab.compiling import nvrtc, toolchain

REVERSE = """
__global__ void k(const float* x, float* out, int n) {
  extern __shared__ float tile[];
  for (int i = threadIdx.x; i < n; i += blockDim.x) tile[n - 1 - i] = x[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = tile[n - 1 - i];
}"""
CELLS = 15_000  # 60,000 bytes: over 48 KB, and within what every card allows

# 64 x 8 sums of 16 products each, from a tile of ones.
ONES = r"""
__global__ void k(float* out) {
  __shared__ alignas(128) unsigned short tile[4096];
  for (int i = threadIdx.x; i < 4096; i += 128) tile[i] = 0x3c00;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  unsigned long long at = __cvta_generic_to_shared(tile) >> 4 | 8ull << 16 | 16ull << 32;
  float d[4] = {};
  asm volatile("wgmma.fence.sync.aligned;\n"
               "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, "
               "1, 1, 1, 0, 0;\n"
               "wgmma.commit_group.sync.aligned;\n"
               "wgmma.wait_group.sync.aligned 0;"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(at) : "memory");
  for (int i = 0; i < 4; ++i) out[4 * threadIdx.x + i] = d[i];
}"""
needs_nvrtc = pytest.mark.skipif(toolchain.selected() is not nvrtc, reason="needs NVRTC")


def test_a_kernel_opts_in_to_more_than_48_kb(build):
    kernel, x = build(REVERSE), np.arange(CELLS, dtype="f4")
    out = np.zeros_like(x)
    assert kernel.max_dynamic_shared_size_bytes == 48 << 10
    with pytest.raises(HalolabError, match="max_dynamic_shared_size_bytes = 60000"):
        kernel(1, 256, (x, out, CELLS), x.nbytes)
    kernel.max_dynamic_shared_size_bytes = x.nbytes
    kernel(1, 256, (x, out, CELLS), x.nbytes)
    np.testing.assert_array_equal(out, x)
    with pytest.raises(HalolabError, match="more than the kernel's max_dynamic"):
        kernel(1, 256, (x, out, CELLS), x.nbytes + 4)


@pytest.mark.parametrize(("most", "message"), [(232_449, "227 KB"), (-1, "whole"), (1.5, "whole")])
def test_an_impossible_allowance_is_refused(simulate, most, message):
    with pytest.raises(HalolabError, match=message):
        simulate(REVERSE).max_dynamic_shared_size_bytes = most


def test_plans_occupancy_and_estimates_follow_the_allowance(write, backend):
    path = write(REVERSE)

    def run(x):
        kernel, out = halolab.load(path).get_function("k"), np.zeros_like(x)
        kernel.max_dynamic_shared_size_bytes = 100_000
        kernel(1, 256, (x, out, x.size), 100_000)
        return out

    plan = lab.plan(run, lab.Copy(1000))
    plan.verify(backend)
    assert (plan.occupancy().blocks, plan.occupancy().limit) == (2, "shared memory")
    assert "100,000 bytes of shared memory does not fit" in repr(plan.occupancy("T4"))
    assert plan.estimate().us > 0


@needs_nvrtc
def test_wgmma_compiles_for_hopper_alone(simulate):
    kernel = simulate(ONES)
    assert nvrtc.for_a_card(kernel._module._compiled.text, "k", 90).cubin.startswith(b"\x7fELF")
    assert kernel.occupancy(128).blocks > 0
    with pytest.raises(HalolabError, match="does not compile for the A100"):
        kernel.occupancy(128, gpu="A100")
    with pytest.raises(HalolabError, match="wgmma, which the simulator does not support"):
        kernel(1, 128, (np.zeros(512, "f4"),))


@pytest.mark.gpu
def test_wgmma_runs_on_hopper_and_is_refused_elsewhere(write):
    import cupy

    kernel, out = halolab.load(write(ONES), backend="gpu").get_function("k"), np.zeros(512, "f4")
    if cupy.cuda.Device().compute_capability == "90":
        kernel(1, 128, (out,))
        assert (out == 16).all()
    else:
        with pytest.raises(HalolabError, match=r"compute capability 9\.0"):
            kernel(1, 128, (out,))

"""Blocks, tiles and coalesced threads, against what an H100 gave with NVIDIA's header."""

import numpy as np
import pytest

import halolab
from halolab import HalolabError
from tools.hardware import narrow_floats as cases


def test_every_answer_is_the_h100s(build):
    found = cases.evaluate_groups(build(cases.groups_source()))
    with np.load(cases.ANSWERS) as saved:
        rows = zip(cases.GROUP_EXPRESSIONS + cases.COALESCED, found, saved["groups"], strict=True)
    assert [text for text, ours, theirs in rows if not np.array_equal(ours, theirs)] == []


SUM = """#include <cooperative_groups.h>
using namespace cooperative_groups;
__device__ int total(thread_group group, int* scratch, int value) {
  for (int i = group.size() / 2; i > 0; i /= 2) {
    scratch[group.thread_rank()] = value;
    group.sync();
    if (group.thread_rank() < i) value += scratch[group.thread_rank() + i];
    group.sync();
  }
  return value;
}
__global__ void k(const int* x, int* out) {
  __shared__ int scratch[64];
  thread_block block = this_thread_block();
  auto group = GROUP;
  int first = block.thread_rank() - group.thread_rank();
  int sum = total(group, scratch + first, x[block.thread_rank()]);
  if (group.thread_rank() == 0) out[first] = sum;
}
"""
GROUPS = {"block": 64, "tiled_partition<16>(block)": 16, "tiled_partition(block, 8)": 8}


@pytest.mark.parametrize("group", GROUPS)
def test_a_sum_over_any_group(write, backend, group):
    x, out = np.random.default_rng(4).integers(0, 99, 64, np.int32), np.zeros(64, np.int32)
    kernel = halolab.load(write(SUM), {"GROUP": group}, backend).get_function("k")
    assert kernel.sanitize(1, (8, 8), (x, out)) == []
    kernel(1, (8, 8), (x, out))
    assert out[:: GROUPS[group]].tolist() == x.reshape(-1, GROUPS[group]).sum(1).tolist()


@pytest.mark.parametrize("group", GROUPS)
def test_a_missing_sync_is_a_race(write, group):
    text = SUM.replace("    group.sync();", "", 1)
    kernel = halolab.load(write(text), {"GROUP": group}, "sim").get_function("k")
    findings = kernel.sanitize(1, 64, (np.arange(64, dtype=np.int32), np.zeros(64, np.int32)))
    assert any("race" in finding.kind and finding.line in (5, 7) for finding in findings)


def test_a_skipped_sync_is_found_on_its_line(simulate):
    kernel = simulate("""#include <cooperative_groups.h>
        __global__ void k(int* x) {
          auto block = cooperative_groups::this_thread_block();
          if (block.thread_rank() < 40)
            block.sync();
          x[block.thread_rank()] = 1;
        }""")
    findings = kernel.sanitize(1, 64, (np.zeros(64, np.int32),))
    assert [(finding.kind, finding.line) for finding in findings] == [("divergent-barrier", 5)]


def test_a_grid_cannot_wait_but_other_kernels_load(write):
    text = """#include <cooperative_groups.h>
        __global__ void everyone() { cooperative_groups::this_grid().sync(); }
        __global__ void k(int* x) { *x = 1; }"""
    module = halolab.load(write(text))
    module.get_function("k")(1, 1, (x := np.zeros(1, np.int32),))
    assert x == 1
    with pytest.raises(HalolabError, match="end the kernel and launch another"):
        module.get_function("everyone")


def test_the_sanitizer_finds_nothing_in_the_header(simulate):
    kernel, findings = simulate(cases.groups_source()), []
    cases.evaluate_groups(lambda *launch: findings.extend(kernel.sanitize(*launch)))
    assert findings == []


def test_a_tile_of_several_warps_is_refused_on_the_simulator(simulate):
    with pytest.raises(HalolabError, match="32 threads"):
        simulate("""#include <cooperative_groups.h>
            namespace cg = cooperative_groups;
            __global__ void k(int* x) { *x = cg::tiled_partition<64>(cg::this_thread_block()).shfl(1, 0); }
            """)(1, 128, (np.zeros(1, np.int32),))

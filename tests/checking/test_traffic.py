"""The counters of a profile and of a run's traffic, on kernels that can be counted by hand."""

import numpy as np
import pytest

from halolab import HalolabError
from halolab.checking.traffic import KnownArray, Traffic
from halolab.exercises import budgets
from halolab.runtime import routing


def kernel(body, parameters="float* x"):
    return f'extern "C" __global__ void k({parameters}) {{ const int t = threadIdx.x;\n{body} }}'


def traffic_of(function, grid, block, *arrays):
    launches = []
    with routing.routed(receive=launches.append):
        function(grid, block, tuple(each.value for each in arrays))
    return Traffic(launches, None, arrays)


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("t < 64", 0),
        ("t < 40", 3),
        ("t % 2", 9),
        ("blockIdx.x == 1", 0),
        ("t == blockIdx.x * 40", 2),
    ],
)
def test_a_branch_diverges_once_for_each_warp_that_it_splits(simulate, test, expected):
    function = simulate(kernel(f"if ({test}) atomicAdd(x + t, 1.0f);"))
    profile = function.profile((3,), (80,), (np.zeros(80, np.float32),))
    assert profile.divergent_branches == profile.lines[2].divergent_branches == expected


def test_barriers_count_for_each_block_and_atomics_for_each_thread(simulate):
    body = """__shared__ int s[80];
    s[t] = 0;
    for (int i = 0; i <= blockIdx.x; ++i) { __syncthreads(); atomicAdd(s + t, i); }
    atomicAdd(x + t, s[t]);"""
    function, x = simulate(kernel(body)), np.zeros(80, np.float32)
    profile = function.profile((3,), (80,), (x,))
    assert (profile.barriers, profile.global_atomics) == (1 + 2 + 3, 3 * 80)
    assert traffic_of(function, (3,), (80,), KnownArray("x", x, True, True)).most_barriers == 3


def test_the_longest_chain_is_the_busiest_threads_wherever_that_is(simulate):
    body = """const int trips = x[blockIdx.x * blockDim.x + t];
    for (int i = 0; i < trips; ++i) ((volatile float*)x)[blockIdx.x * blockDim.x + t] = i;"""
    function, x = simulate(kernel(body)), np.zeros(40 * 1024, np.float32)
    x[[5, -7]] = 30, 100
    alone = function.profile((1,), (1,), (x[-7:],))
    assert function.profile((40,), (1024,), (x,)).longest_chain == alone.thread_instructions > 100


def test_arrays_of_any_type_are_known_by_name_and_may_change_in_place(simulate):
    body = "sums[t] = bytes[t] + bytes[t + 32]; bytes[t] = 7; copies[t] = sums[t];"
    function = simulate(kernel(body, "unsigned char* bytes, long long* sums, short* copies"))
    traffic = traffic_of(
        function,
        (1,),
        (32,),
        KnownArray("pixels", np.ones(64, np.uint8), True, True),
        KnownArray("wide", np.zeros(32, np.int64), False, True),
        KnownArray("narrow", np.zeros((4, 8), np.int16), False, True),
    )
    stores = {(s.array, s.role): t.words for s, t in traffic.select("global", "store")}
    assert stores == {("pixels", "out"): 32, ("wide", "out"): 32, ("narrow", "out"): 32}
    assert sum(t.words for s, t in traffic.select("global") if s.role == "in") == 64
    assert (traffic.inputs, traffic.outputs) == (64, 128)
    assert traffic.results["pixels"].tolist() == [7] * 32 + [1] * 32
    assert traffic.results["narrow"].tolist() == [[2] * 8] * 4


def test_a_tree_of_weighted_sums_is_tiled(simulate):
    body = """__shared__ float s[64];
    float sum = 0;
    for (int i = t; i < 8192; i += 64) sum += x[i] * w[i];
    s[t] = sum;
    for (int step = 32; step; step /= 2) { __syncthreads(); if (t < step) s[t] += s[t + step]; }
    if (t == 0) *out = s[0];"""
    traffic = traffic_of(
        simulate(kernel(body, "const float* x, const float* w, float* out")),
        (1,),
        (64,),
        *(KnownArray(name, np.ones(8192, np.float32), True, False) for name in ("x", "filter")),
        KnownArray("out", np.zeros(1, np.float32), False, True),
    )
    assert [budget.measure(traffic) for budget in budgets.TILED] == [0, 1, 0]


def test_an_output_that_the_host_filled_may_be_tiled_in_place(simulate):
    body = "__shared__ float s[32]; s[t] = x[t]; __syncthreads(); x[t] = s[t] + s[t ^ 1];"
    out = KnownArray("out", np.ones(100, np.float32), False, True)
    assert traffic_of(simulate(kernel(body)), (1,), (32,), out).share_past_the_tile == 0


def test_a_budget_per_input_needs_an_input():
    with pytest.raises(HalolabError, match="per input needs an exercise that has an input array"):
        budgets.longest_chain(1).measure(Traffic([], None, []))

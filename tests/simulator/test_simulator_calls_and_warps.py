"""What lasts across calls and launches, and how lanes meet. Each also runs on a GPU, if any."""

import numpy as np
import pytest

import halolab

LANES = np.arange(32)


@pytest.fixture
def warp(build):
    """Run a body in one warp, with lane `l`, and return the `v` that each lane ends with."""

    def run(body, before=""):
        head = "__global__ void k(int* o, int n) { int l = threadIdx.x, v = l;"
        out = np.zeros(32, np.int32)
        build(f"{before}\n{head}\n{body}\no[l] = v; }}")(1, 32, (out, 3))
        return out.tolist()

    return run


def test_each_level_of_a_recursion_has_its_own_locals(warp):
    count = """__device__ void count(int n, int& total) {
      if (n == 0) { total = 1; return; }
      int below = 0; count(n - 1, below); total = below + 1; }"""
    assert warp("count(n + l % 4, v);", count) == list(4 + LANES % 4)


def test_mutual_recursion_keeps_local_arrays(warp):
    functions = """__device__ __noinline__ int odd(int n, const int* above);
    __device__ __noinline__ int even(int n, const int* above) {
      int mine[2] = {n, above[n & 1] + 1}; return n ? odd(n - 1, mine) + mine[n & 1] : above[1]; }
    __device__ __noinline__ int odd(int n, const int* above) { return even(n, above) + above[0]; }"""

    def even(n, above):
        mine = n, above[n & 1] + 1
        return even(n - 1, mine) + mine[0] + mine[n & 1] if n else above[1]

    found = warp("int top[2] = {l, 7}; v = even(n + l % 3, top);", functions)
    assert found == [even(3 + lane % 3, (lane, 7)) for lane in range(32)]


def test_virtual_functions_and_function_pointers(warp):
    types = """struct Base { __device__ virtual int f(int v) { return v + 1; } };
    struct Derived : Base { __device__ int f(int v) override { return 2 * v; } };
    __device__ int negate(int v) { return -v; }
    __device__ int square(int v) { return v * v; }
    __device__ int (*table[2])(int) = {negate, square};"""
    body = "Base b; Derived d; Base* p = l % n ? &b : &d; v = table[l & 1](p->f(l));"
    first = np.where(LANES % 3, LANES + 1, 2 * LANES)
    assert warp(body, types) == list(np.where(LANES & 1, first**2, -first))


def test_a_call_through_a_null_pointer_is_named(simulate):
    kernel = simulate("__device__ int (*f)(int);\n__global__ void k(int* o) { o[0] = f(1); }")
    with pytest.raises(halolab.HalolabError, match=r"line 2: .*no __device__ function"):
        kernel(1, 1, (np.zeros(1, np.int32),))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "if (l < 16) v = __shfl_xor_sync(~0u, v + 100, 16); else v = __shfl_xor_sync(~0u, v * 2, 16);",
            np.where(LANES < 16, 2 * (LANES ^ 16), (LANES ^ 16) + 100),
        ),
        (
            "if (l & 1) v = __ballot_sync(~0u, l < 4) + n; else v = __ballot_sync(~0u, l == 8) * 2;",
            np.where(LANES & 1, 0b100001010 + 3, 0b100001010 * 2),
        ),
        (
            """__shared__ int s[32];
            if (l & 1) { s[l] = l * n; __syncwarp(); v = s[l ^ 1]; }
            else { s[l] = l + 50; __syncwarp(); v = -s[l ^ 1]; }""",
            np.where(LANES & 1, LANES - 1 + 50, -3 * (LANES + 1)),
        ),
        (
            "if (l < 16) v = swap(v + 100) + n; else v = __shfl_xor_sync(~0u, v * 2, 16);",
            np.where(LANES < 16, 2 * (LANES ^ 16) + 3, (LANES ^ 16) + 100),
        ),
        (
            "if (l < 16) v = __shfl_sync(0xffff, v * n, 1); else v = __shfl_sync(0xffff0000, v + n, 17);",
            np.where(LANES < 16, 3, 20),
        ),
    ],
    ids=["shuffle", "ballot", "syncwarp", "one arm in a call", "a mask for each arm"],
)
def test_lanes_meet_from_both_arms_of_an_if(warp, body, expected):
    swap = "__device__ __noinline__ int swap(int v) { return __shfl_xor_sync(~0u, v, 16); }"
    assert warp(body, swap) == list(expected)


def test_pointers_in_device_variables_last_between_launches(write, backend):
    module = halolab.load(
        write("""__device__ int a[2] = {1, 2}, b[2] = {10, 20}, *p = a;
        __global__ void pick(int second) { p = second ? b : a; }
        __global__ void add(int n) { p[threadIdx.x] += n; }
        __global__ void use(int* o) { o[threadIdx.x] = p[threadIdx.x]; }
        __global__ void by_name(int* o) { o[threadIdx.x] = b[threadIdx.x]; }"""),
        backend=backend,
    )

    def result(name):
        out = np.zeros(2, np.int32)
        module.get_function(name)(1, 2, (out,))
        return out.tolist()

    assert result("use") == [1, 2]
    module.get_function("pick")(1, 1, (1,))
    assert result("use") == [10, 20]
    module.get_function("add")(1, 2, (5,))
    assert result("use") == result("by_name") == [15, 25]


@pytest.mark.parametrize(
    "source",
    [
        'namespace mine { extern "C" __global__ void k(int* o) { o[0] = 1; } }',
        "namespace a { namespace b { __global__ void k(int* o) { o[0] = 1; } } }",
        'namespace a::b { extern "C" { __global__ void k(int* o) { o[0] = 1; } } }',
    ],
)
def test_a_kernel_in_a_namespace_is_found_by_its_plain_name(build, source):
    out = np.zeros(1, np.int32)
    build(source)(1, 1, (out,))
    assert out[0] == 1


@pytest.mark.parametrize("kind", ["float", "double"])
@pytest.mark.parametrize(
    ("call", "a", "b", "expected"),
    [
        *[("fmin(a, b)", a, -a, -0.0) for a in (0.0, -0.0)],
        *[("fmax(a, b)", a, -a, 0.0) for a in (0.0, -0.0)],
        ("min(a, b)", 2, np.nan, 2.0),
        ("min(a, b)", np.nan, 2, 2.0),
        ("max(a, b)", 2, np.nan, 2.0),
        ("max(a, b)", np.nan, 2, 2.0),
        ("abs(a)", -0.0, 0, 0.0),
        ("std::max(a, b)", np.nan, 0, np.nan),
        ("std::min(a, b)", np.nan, 0, np.nan),
        ("std::max(a, b)", 0, np.nan, 0.0),
    ],
)
def test_signed_zeros_and_nans(build, kind, call, a, b, expected):
    x = np.array([a, b], {"float": np.float32, "double": np.float64}[kind])
    build(
        f"#include <algorithm>\n__global__ void k({kind}* x) {{ {kind} a = x[0], b = x[1]; x[0] = {call}; }}"
    )(1, 1, (x,))
    assert repr(float(x[0])) == repr(expected)

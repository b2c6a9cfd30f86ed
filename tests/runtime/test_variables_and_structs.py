"""Reading and pointing to a module's variables, and structs that hold pointers."""

from collections import namedtuple

import numpy as np
import pytest

import halolab
from halolab import HalolabError, lab
from halolab.loading import standin

VARIABLES = """#include <cuda_fp16.h>
#include <cuda_bf16.h>
__device__ int bright;
namespace stats { __device__ float2 corners[2][3]; }
static __device__ unsigned char flags[2] = {7, 9};
struct Range { short low, high; };
__device__ Range range = {1, 2};
__constant__ float limit[2];
__constant__ half small[2];
__constant__ __nv_bfloat16 coarse[2];
template <class Real> __constant__ Real gains[2];
template <int N> static __device__ int calls;
__global__ void count(const float* x) {
  if (x[threadIdx.x] > limit[1]) atomicAdd(&bright, 1);
  stats::corners[1][threadIdx.x] = make_float2(float(small[1]), float(coarse[1]));
  flags[0] = range.high;
}
template <class Real> __global__ void amplify(Real* x) {
  x[threadIdx.x] *= gains<Real>[threadIdx.x];
  atomicAdd(&calls<sizeof(Real)>, 1);
}
"""
PIXELS = np.array([10, 200, 220], np.float32)


@pytest.fixture
def module(write, backend):
    return halolab.load(write(VARIABLES), backend=backend)


def test_variables_come_back_with_their_type_and_shape(module):
    assert module.read("flags").tolist() == [7, 9]
    for name in ("limit", "small", "coarse"):
        module.set_constant(name, [0, 128.5])
    for expected in (2, 4):
        module.get_function("count")(1, 3, (PIXELS,))
        assert module.read("bright") == expected
    assert type(module.read("bright")) is np.int32
    assert module.read("stats::corners").tolist() == [[[0, 0]] * 3, [[128.5, 128]] * 3]
    assert module.read("flags").tolist() == [2, 9]
    assert module.read("range").view(np.int16).tolist() == [1, 2]
    assert module.read("coarse").tolist() == [0, 128]
    module.read("limit")[:] = 0
    assert module.read("limit").tolist() == [0, 128.5]


def test_each_instance_of_a_template_is_its_own_variable(module, write, backend):
    module.set_constant("gains<float>", [2, 3])
    module.set_constant("gains< double >", [5, 7])
    for kind, dtype, gains in (("float", np.float32, [2, 3]), ("double", np.float64, [5, 7])):
        module.get_function(f"amplify<{kind}>")(1, 2, (x := np.ones(2, dtype),))
        assert x.tolist() == module.read(f"gains<{kind}>").tolist() == gains
    assert [module.read(f"calls<{n}>") for n in (2, 4, 8)] == [0, 2, 2]
    fresh = halolab.load(write(VARIABLES), backend=backend)
    fresh.get_function("amplify<float>")(1, 2, (x := np.ones(2, np.float32),))
    assert x.tolist() == [0, 0]


@pytest.mark.parametrize("name", ["gains", "count", "brite", "bright; int x", 3])
def test_names_that_are_no_variable(module, name):
    with pytest.raises(HalolabError, match=r"It has: .*bright.*gains<float>"):
        module.read(name)


def test_get_global_as_in_cupy(module):
    xp, count = standin.array_module(module.backend), module.get_function("count")
    limit = xp.ndarray((2,), np.float32, module.get_global("limit"))
    bright = xp.ndarray(1, np.int32, module.get_global("bright"))
    limit[...] = xp.asarray(np.array([0, 210], np.float32))
    count(1, 3, (PIXELS,))
    assert bright.get().tolist() == [1]
    module.set_constant("limit", [3, 4])
    assert limit.get().tolist() == [3, 4]
    start = np.array([40], np.int32)
    module.get_global("bright").copy_from_host(start.ctypes.data, 4)
    count(1, 3, (PIXELS,))
    assert module.read("bright") == bright.get()[0] == 43


def test_a_simulated_pointer_stays_inside_its_variable(write):
    pointer = halolab.load(write(VARIABLES), backend="sim").get_global("limit")
    with pytest.raises(HalolabError, match="leads to 4 bytes, and 8"):
        (pointer + 4).memset(0, 8)


STRUCTS = """typedef struct { char tag; double gain; const float* __restrict__ from; } Input;
template <class T> struct Picture { int size[2]; T* const pixels; Input input; T* unused; };
__global__ void k(int add, Picture<float> p) {
  if (threadIdx.x < p.size[0] * p.size[1] && !p.unused)
    p.pixels[threadIdx.x] += p.input.gain * p.input.from[threadIdx.x] + p.input.tag + add;
}
"""
Input = namedtuple("Input", "gain tag source")
WAYS = {
    "tuple": lambda out, x: ((1, 3), out, (5, 0.5, x), None),
    "dict": lambda out, x: {
        "input": {"from": x, "gain": 0.5, "tag": 5},
        "unused": None,
        "pixels": out,
        "size": np.array([1, 3], np.int32),
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_a_struct_that_holds_pointers(build, way):
    kernel, out = build(STRUCTS), np.array([1, 2, 3], np.float32)
    args = (100, WAYS[way](out, PIXELS))
    assert kernel.sanitize(1, 32, args) == []
    kernel(1, 32, args)
    assert out.tolist() == [111, 207, 218]


def test_an_array_in_a_struct_is_watched_like_any_other(simulate):
    kernel, short = simulate(STRUCTS), np.zeros(2, np.float32)
    (finding, *_) = kernel.sanitize(1, 3, (0, WAYS["dict"](short, PIXELS)))
    assert finding.line == 5 and "p.pixels" in str(finding)
    loads = kernel.profile(1, 3, (0, WAYS["dict"](PIXELS.copy(), PIXELS))).loads
    assert loads == {"p.input.from": 3, "p.pixels": 3}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (((1, 3), PIXELS, (5, 0.5, PIXELS)), "does not have these members"),
        (((1, 3), PIXELS, Input(0.5, 5, PIXELS), None), "does not have these members"),
        (((1, 3), np.zeros(3), (5, 0.5, PIXELS), None), r"at p\[1\], points to float32"),
        (((1, 3), PIXELS, (500, 0.5, PIXELS), None), r"p\[2\]\[0\], is an int8"),
        ({"a; b": 1}, "cannot be the name"),
    ],
)
def test_wrong_members(simulate, value, message):
    with pytest.raises(HalolabError, match=message):
        simulate(STRUCTS)(1, 3, (0, value))


def test_a_plan_follows_structs_and_refuses_to_read(write, backend):
    path = write("""struct Row { const float* x; float* out; int n; };
        __device__ int seen;
        __global__ void k(Row row) { if (threadIdx.x < row.n) row.out[threadIdx.x] = 2 * row.x[threadIdx.x]; }""")

    def run(x, weights):
        out = np.empty_like(x)
        halolab.load(path).get_function("k")(1, 64, ((x, out, len(x)),))
        return out

    plan = lab.plan(run, lab.Signal(40, 1))
    x, weights = plan.problem.random_inputs()
    assert np.array_equal(plan.run(x, weights, backend=backend), 2 * x)
    assert plan.launches[0].numbers == [[40]]
    with pytest.raises(HalolabError, match=r"cannot follow module\.read"):
        lab.plan(lambda x, weights: halolab.load(path).read("seen"), lab.Signal(40, 1)).key()


def test_private_variables(write, backend):
    path = write("""namespace { __constant__ int hidden; }
        namespace tools { static __device__ int total; }
        namespace { __global__ void k() { tools::total += hidden; } }""")
    module = halolab.load(path, backend=backend)
    module.set_constant("hidden", 4)
    module.get_function("k")(1, 1, ())
    assert module.read("tools::total") == 4
    assert not any("halolab_cu" in symbol for symbol in module._compiled.program.variables)

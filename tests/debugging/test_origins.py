"""An origin is held to what the kernel does with NaN: it spoils an output only by reaching it."""

import numpy as np
import pytest

import halolab
from halolab import HalolabError, lab
from halolab.compiling import source
from halolab.debugging.history import Build
from halolab.debugging.origins import Marks, find
from halolab.debugging.replay import follow
from halolab.display import origins as pictures
from halolab.loading.modules import Module
from halolab.problems import windows
from halolab.simulator import tape

RNG = np.random.default_rng(0)
IMAGE, LAYER = lab.Image(37, 45, 2), lab.Layer(2, 3, 5, 9, 7, 3, 3, padding=1)


def kernel_of(code, name="k"):
    return Module(source.from_text(code, "this cell"), "sim").get_function(name)


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def assert_nan_agrees(run, x, named, index):
    """NaN everywhere else changes nothing, and in a named element it spoils the output."""
    spoilt = np.full_like(x, np.nan)
    for element in named:
        spoilt[element] = x[element]
    assert np.isfinite(run(spoilt)[index])
    for element in {min(named), max(named)}:
        spoilt = x.copy()
        spoilt[element] = np.nan
        assert np.isnan(run(spoilt)[index])


@pytest.mark.parametrize(
    ("file", "problem", "index"),
    [
        ("1d/dynamic.cu", lab.Signal(700, 3), (256,)),
        ("2d/tiled.cu", IMAGE, (32, 44)),
        ("2d/register_tile.cu", IMAGE, (1, 32)),
        ("nchw/sum_in_memory.cu", LAYER, (1, 4, 0, 3)),
        ("layers/plain_product.cu", LAYER, (1, 2, 8, 6)),
    ],
)
def test_a_plan_names_the_inputs_that_reach_an_output(file, problem, index):
    plan = lab.plan(file, problem)
    origin = plan.origin("out", index)
    x, weights = problem.random_inputs()
    ((name, window),) = origin.window.items()
    assert origin.inputs[name] == window
    assert origin.value == pytest.approx(problem.reference(x, weights)[index], abs=1e-4)
    assert_nan_agrees(lambda x: plan.run(x, weights, backend="sim"), x, window, index)


BODIES = {
    "a local array and a struct in a call": (
        "float held[3]; for (int j = 0; j < 3; ++j) held[j] = in[i + 2 * j];"
        "float4 v = turned(make_float4(held[0], held[1], held[2], in[63]));"
        "out[i] = v.x + v.y;",
        {7, 9},
    ),
    "a vector through shared memory": (
        "__shared__ float4 t[16]; if (i < 16) t[i] = ((const float4*)in)[15 - i];"
        "__syncthreads(); out[i] = ((float*)t)[i];",
        {57},
    ),
    "shuffles": (
        "float v = in[i]; v += __shfl_down_sync(~0u, v, 2); v += __shfl_xor_sync(~0u, v, 8);"
        "out[i] = v;",
        {5, 7, 13, 15},
    ),
    "atomics": (
        "__shared__ float s; if (!i) s = in[40]; __syncthreads(); if (i % 9 == 0)"
        "atomicAdd(&s, in[i]); __syncthreads(); if (i < 2) atomicAdd(&out[5], i ? s : in[50]);",
        {0, 9, 18, 27, 40, 50},
    ),
    "cp.async": (
        "__shared__ __align__(16) float t[64]; if (i < 16)"
        "__pipeline_memcpy_async(&t[4 * i], &in[60 - 4 * i], 16); __pipeline_commit();"
        "__pipeline_wait_prior(0); __syncthreads(); out[i] = t[i];",
        {57},
    ),
    "halves of a pair": (
        "half2 a = __floats2half2_rn(in[i], in[i + 1]), b = __floats2half2_rn(in[20], in[30]);"
        "out[i] = __high2float(__hmul2(a, __lowhigh2highlow(b)));",
        {6, 20},
    ),
    "mathematics": ("out[i] = expf(in[i]) + powf(fabsf(in[1]), in[2]);", {1, 2, 5}),
    "a value that is replaced": ("float v = in[0]; if (i & 1) v = in[i]; out[i] = v;", {5}),
}


@pytest.mark.parametrize(("body", "expected"), BODIES.values(), ids=BODIES)
def test_values_are_followed_through(body, expected):
    kernel = kernel_of(f"""
        #include <cuda_fp16.h>
        #include <cuda_pipeline.h>
        __device__ float4 turned(float4 v) {{ return make_float4(v.z, v.y, v.w, v.x); }}
        __global__ void k(const float* in, float* out) {{ const int i = threadIdx.x; {body} }}""")
    out = np.zeros(32, np.float32)
    origin = kernel.origin(1, 32, (floats(64), out), "out", 5)
    assert origin.inputs["in"] == {(i,) for i in expected}
    assert not out.any()


@pytest.mark.parametrize("answer", ["13_wmma", "13b_ldmatrix"])
def test_a_tensor_core_takes_a_row_and_a_column(answer):
    from halolab.exercises.catalogue import EXERCISES

    exercise = EXERCISES[answer]
    problem = min(exercise.groups[0].cases, key=lambda case: case.bytes)
    plan = exercise.plan(f"solutions/{answer}.cu", problem)
    index = tuple(side - 3 for side in problem.output_shape)
    output = plan.rehearse().launches()[-1].arrays[2].name
    (left, a), (right, b) = plan.origin(output, index).inputs.items()
    inputs = problem.random_inputs()
    assert len(a) == len(b) > 1, (left, right)
    assert_nan_agrees(lambda x: plan.run(x, inputs[1], backend="sim"), inputs[0], a, index)
    assert_nan_agrees(lambda x: plan.run(inputs[0], x, backend="sim"), inputs[1], b, index)


def test_blocks_that_hand_on_their_sums_within_a_launch():
    kernel = kernel_of("""
        __device__ unsigned done;
        __global__ void k(const float* in, volatile float* parts, float* out) {
          if (threadIdx.x) return;
          parts[blockIdx.x] = in[2 * blockIdx.x];
          __threadfence();
          if (atomicAdd(&done, 1) == gridDim.x - 1) out[0] = parts[3] + parts[70];
        }""")
    origin = kernel.origin(80, 512, (floats(160), floats(80), floats(1)), "out", 0)
    assert origin.inputs == {"in": {(6,), (140,)}}
    assert (origin.block, origin.thread, origin.line) == ((79, 0, 0), (0, 0, 0), 7)


SHIFT = "__global__ void k(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x + 1]; }"


def test_the_trail_ends_where_the_host_has_changed_an_array():
    kernel = kernel_of(SHIFT)

    def launches():
        x, middle, out = floats(9), floats(9), floats(9)
        kernel(1, 8, (x, middle))
        middle[3] = 7
        kernel(1, 7, (middle, out))

    past = follow(launches, Build.TAPED)
    assert find(past, "out", 4).inputs == {"in": {(6,)}}
    assert (find(past, "out", 2).inputs, find(past, "out", 2).value) == ({"in": {(3,)}}, 7)


def test_a_programs_launch_is_followed_through_the_earlier_ones(tmp_path):
    (tmp_path / "twice.cu").write_text("""
        __global__ void pairs(const float* in, float* out) {
          out[threadIdx.x] = in[2 * threadIdx.x] * 0.3f + in[2 * threadIdx.x + 1];
        }
        int main() {
          float host[16], *a, *b, *c;
          for (int i = 0; i < 16; ++i) host[i] = 0.37f * i;
          cudaMalloc(&a, 64), cudaMalloc(&b, 32), cudaMalloc(&c, 16);
          cudaMemcpy(a, host, 64, cudaMemcpyHostToDevice);
          pairs<<<1, 8>>>(a, b);
          pairs<<<1, 4>>>(b, c);
          return cudaDeviceSynchronize();
        }""")
    last = halolab.run_program(tmp_path / "twice.cu").launches[-1]
    origin = last.origin("out", (1, 0), shapes={"out": (2, 2)})
    assert (origin.launch, origin.thread) == (1, (2, 0, 0))
    assert origin.inputs == {"in": {(8,), (9,), (10,), (11,)}}


COPIES = """
    __device__ float kept[8];
    __global__ void fill(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
    __global__ void keep(const float* in) { kept[threadIdx.x] = in[threadIdx.x]; }
    __global__ void last(const float* middle, float* out) {
      out[threadIdx.x] = middle[threadIdx.x];
    }
    int main() {
      float host[8] = {0, 1, 2, 3, 4, 5, 6, 7}, *a, *b, *c, *d;
      cudaMalloc(&a, 32), cudaMalloc(&b, 32), cudaMalloc(&c, 32), cudaMalloc(&d, 32);
      cudaMemcpy(a, host, 32, cudaMemcpyHostToDevice);
      fill<<<1, 8>>>(a, b);
      cudaMemcpy(c, b + 2, 24, cudaMemcpyDeviceToDevice);
      keep<<<1, 8>>>(a);
      cudaMemcpy2D(d, 16, c, 12, 8, 2, cudaMemcpyDeviceToDevice);
      cudaMemcpyFromSymbol(d + 2, kept, 4, 28, cudaMemcpyDeviceToDevice);
      cudaMemcpy(d + 3, b, 4, cudaMemcpyDeviceToDevice);
      cudaMemset(d + 3, 0, 4);
      cudaMemcpy(d + 6, b + 1, 8, cudaMemcpyDeviceToDevice);
      cudaMemcpy((char*)(d + 7) + 2, (char*)(b + 4) + 2, 2, cudaMemcpyDeviceToDevice);
      last<<<1, 8>>>(d, c);
      return cudaDeviceSynchronize();
    }"""


def test_the_trail_goes_through_copies_on_the_device(tmp_path):
    (tmp_path / "copies.cu").write_text(COPIES)
    last = halolab.run_program(tmp_path / "copies.cu").launches[-1]
    origins = [last.origin("out", i) for i in range(8)]
    assert [each.value for each in origins] == [2, 3, 7, 0, 5, 6, 1, 4]
    for i in (0, 1, 2, 4, 5, 6):
        assert origins[i].inputs == {"in": {(origins[i].value,)}}
    assert origins[3].inputs == {"middle": {(3,)}}  # the memset has left the bytes as they were
    assert origins[7].inputs == {"in": {(2,), (4,)}}
    shaped = last.origin("out", (1, 0), shapes={"in": (2, 4), "out": (2, 4)})
    assert shaped.inputs == {"in": {(1, 1)}}


def test_a_value_may_lie_untouched_through_hundreds_of_launches():
    kernel = kernel_of(SHIFT)

    def launches():
        x, middle, out = floats(9), floats(9), floats(9)
        kernel(1, 8, (x, middle))
        for _ in range(520):
            kernel(1, 1, (middle, out))

    origin = find(follow(launches, Build.TAPED), "out", 0)
    assert origin.inputs == {"in": {(2,)}}
    assert "stored it in launch 520," in repr(origin)


STRUCTS = """
    struct Pixel { unsigned char r, g, b; };
    struct Matrix { int cols; float* cells; };
    __global__ void mix(const Pixel* rgb, Pixel* swapped, Matrix gray) {
      const Pixel p = rgb[threadIdx.x];
      swapped[threadIdx.x] = {p.b, p.g, p.r};
      gray.cells[threadIdx.x] = 0.5f * p.r;
    }
    __global__ void halves(const float* in, float* out) { out[0] = in[1]; }
    int main() {
      Pixel host[8], *rgb, *swapped;
      float* pool;
      for (unsigned char i = 0; i < 8; ++i) host[i] = {i, 10, 20};
      cudaMalloc(&rgb, 24), cudaMalloc(&swapped, 24), cudaMalloc(&pool, 32);
      cudaMemcpy(rgb, host, 24, cudaMemcpyHostToDevice);
      mix<<<1, 8>>>(rgb, swapped, {8, pool});
      halves<<<1, 1>>>(pool, pool + 4);
      return cudaDeviceSynchronize();
    }"""


def test_a_programs_arrays_have_the_types_that_its_pointers_do(tmp_path):
    (tmp_path / "structs.cu").write_text(STRUCTS)
    mix, halves = halolab.run_program(tmp_path / "structs.cu").launches
    origin = mix.origin("swapped", (1, 1), shapes={"rgb": (2, 4), "swapped": (2, 4)})
    assert (origin.value, origin.inputs) == ({"r": 20, "g": 10, "b": 5}, {"rgb": {(1, 1)}})
    assert mix.origin("pool", 3).value == 1.5
    assert repr(mix.steps(thread=3)[-1].stores) == "[stores pool[3] = 1.5]"
    with pytest.raises(HalolabError, match=r"out points to pool\[4\]"):
        halves.origin("out", 0)
    assert halves.origin("pool", 4).inputs == {"rgb": {(1,)}}


def test_an_array_in_a_struct_has_its_members_name():
    kernel = kernel_of("""struct Row { int n; const float* cells; };
        __global__ void k(Row row, float* out) { out[0] = row.cells[row.n]; }""")
    arguments = (2, np.float32([4, 5, 6])), floats(1)
    assert kernel.origin(1, 1, arguments, "out", 0).inputs == {"row.cells": {(2,)}}
    assert repr(kernel.steps(1, 1, arguments)[-1].loads) == "[loads row.cells[2] = 6]"


def test_a_bare_kernels_origin_is_held_against_a_window():
    kernel = kernel_of("""__global__ void k(const float* in, float* out) {
        out[1] = in[0] + in[1] + in[3] + in[5] + in[6] + in[7]; }""")
    origin = kernel.origin(1, 1, (floats(3, 5), floats(3, 5)), "out", (0, 1))
    held = origin.against(radius=1)
    assert held.window == {"in": {(row, col) for row in (0, 1) for col in (0, 1, 2)}}
    assert repr(held).endswith("Outside its window: in[0, 3].\nNever used: in[0, 2].")
    assert "outside its window, and missed 1" in pictures.origin(held).figure.get_suptitle()
    assert origin.against(np.s_[-1:2, :3]) == held != origin
    assert origin.against(np.s_[2, 1::2], array="in").window == {"in": {(2, 1), (2, 3)}}
    for wrong, message in [
        ({}, "Give a radius"),
        ({"radius": -1}, "whole number"),
        ({"window": np.s_[1:2]}, "for each axis"),
        ({"window": (0.5, "a")}, "for each axis"),
        ({"radius": 1, "array": "x"}, "Those are: in"),
    ]:
        with pytest.raises(HalolabError, match=message):
            origin.against(**wrong)


@pytest.mark.parametrize(
    ("name", "index", "message"),
    [
        ("result", 0, r"no array called 'result'.*The arrays are: in, out\.$"),
        (np.zeros(99), 0, "^Give the array's name, in quotes.*in, out"),
        ("out", 9, r"out\[9\] does not exist"),
        ("out", -1, "does not exist"),
        ("out", (1, 2), "needs 1 index"),
        ("out", 1.5, "whole numbers"),
        ("out", 8, r"out\[8\] was never stored"),
        ("in", 0, "never stored"),
    ],
)
def test_an_element_must_exist_and_be_stored(name, index, message):
    with pytest.raises(HalolabError, match=message):
        kernel_of(SHIFT).origin(1, 8, (floats(9), floats(9)), name, index)


def test_what_is_no_input_is_said():
    kernel = kernel_of("""__global__ void k(const float* in, float* out) {
        __shared__ float tile[4]; out[0] = tile[1] + in[2] + in[4]; }""")
    origin = kernel.origin(1, 1, (floats(4), floats(1)), "out", 0)
    assert origin.inputs == {"in": {(2,)}}
    assert "nothing had written, in tile" in repr(origin)
    assert "a read outside in" in repr(origin)


def test_too_long_a_history_is_refused(monkeypatch):
    monkeypatch.setattr(tape, "MAX_ENTRIES", 5)
    with pytest.raises(HalolabError, match="Too much work"):
        kernel_of(SHIFT).origin(1, 8, (floats(9), floats(9)), "out", 0)


def test_a_window_is_learnt_from_the_reference():
    layer = lab.Layer(1, 4, 2, 7, 9, 2, 3, stride=2, padding=1, dilation=2, groups=2, bias=True)
    found = windows.elements_of(layer, layer.random_inputs(), (0, 1, 0, 1))
    assert found == {(0, c, 1, col) for c in (2, 3) for col in (1, 3, 5)}
    clipped = lab.Custom(IMAGE, lambda x, weights: np.maximum(x, 0) + 1 + x * x)
    assert windows.window_of(clipped, clipped.random_inputs(), (3, 3)) is None


@pytest.mark.parametrize(("x_last", "weights_last"), [(True, True), (True, False), (False, True)])
def test_a_window_adds_up_to_the_output_in_any_layout(x_last, weights_last):
    settings = {"stride": 2, "padding": 1, "groups": 2, "bias": True, "residual": True}
    layer = lab.TensorLayer(
        2, 4, 6, 7, 9, 2, 3, channels_last=x_last, weights_last=weights_last, **settings
    )
    inputs = layer.random_inputs()
    x, weights = (each.astype(float).ravel() for each in inputs[:2])
    for output, right in np.ndenumerate(layer.reference(*inputs)):
        window = windows.window_of(layer, inputs, output)
        total = window.rest + sum(x[i] * weights[j] for i, j in window.scales)
        assert total == pytest.approx(right)


def test_the_picture_says_what_differs():
    used, right = {(0, 1, 2, 2), (0, 1, 2, 3)}, {(0, 1, 2, 2), (0, 0, 2, 3), (0, 0, 2, 4)}
    figure = pictures.marks(Marks("out[1]", "in", (1, 2, 8, 8), used, right)).figure
    assert figure.get_suptitle() == "out[1] used 1 element of “in” outside its window, and missed 2"
    marked = [np.bincount(axes.images[0].get_array().ravel(), minlength=4) for axes in figure.axes]
    assert [list(each[1:]) for each in marked] == [[0, 0, 0], [1, 1, 0], [0, 0, 2], [1, 0, 0]]

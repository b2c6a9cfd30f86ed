"""Arguments, limits and constants: the same answers and the same errors on both backends."""

import subprocess
import sys

import numpy as np
import pytest

import halolab
from halolab import HalolabError
from halolab.compiling import clang, toolchain
from halolab.loading import standin

SCALE = """typedef float real;
#define SIZE_T int
extern "C" __global__ void k(const real* __restrict__ in, real* out, SIZE_T n, float by) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * by;
}"""
CONSTANT = "__constant__ float c[2][2]; __constant__ int whole; __global__ void k(float* out) { out[threadIdx.x] = c[threadIdx.x / 2][threadIdx.x % 2] + whole; }"


def floats(n=8):
    return np.arange(n, dtype=np.float32)


def test_scalars_are_converted_and_device_arrays_used_in_place(build, backend):
    kernel, cp = build(SCALE), standin.array_module(backend)
    for n, by in ((8, 2), (np.int64(8), np.float64(2)), (8.0, 2.0)):
        out = np.zeros(8, np.float32)
        kernel([2], np.array([4]), [floats(), out, n, by])
        np.testing.assert_array_equal(out, 2 * floats())
    on_device = cp.zeros(8, np.float32)
    kernel((1,), (8,), (floats(), on_device, 8, 0.5))
    np.testing.assert_array_equal(on_device.get(), floats() / 2)


def test_one_array_passed_twice_is_one_array(build):
    kernel = build("__global__ void k(float* a, float* b) { a[0] = 5; b[1] = b[0]; }")
    x = floats(2)
    kernel(1, 1, (x, x))
    assert x.tolist() == [5, 5]


def test_read_only_input_and_null_pointer(build):
    kernel = build(
        "__global__ void k(float* in, float* bias, float* out) { *out = in[1] + (bias ? *bias : 7); }"
    )
    x, out = floats(), floats(1)
    x.flags.writeable = False
    kernel(1, 1, (x, None, out))
    assert out[0] == 8
    with pytest.raises(HalolabError, match="writes to out, but that array is read-only"):
        kernel(1, 1, (floats(), None, x))


BOTH = floats(12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"args": (floats(), floats(), 8)},
            r"takes 4 arguments \(in, out, n, by\) and was given 3. Add by",
        ),
        ({"args": floats()}, "must be a tuple"),
        ({"args": (np.ones(8), floats(), 8, 1)}, r"1 \(in\).*holds float64.*astype\(np.float32\)"),
        ({"args": (floats(), np.arange(8), 8, 1)}, r"2 \(out\).*holds int64"),
        ({"args": (floats().astype(">f4"), floats(), 8, 1)}, r"1 \(in\).*astype"),
        ({"args": (floats(16)[::2], floats(), 8, 1)}, r"\(in\).*not contiguous.*ascontiguousarray"),
        ({"args": (floats().reshape(2, 4).T, floats(), 8, 1)}, "not contiguous"),
        ({"args": ([1.0], floats(), 8, 1)}, r"\(in\).*not a list"),
        ({"args": (floats(), floats(), floats(), 1)}, r"\(n\).*single int32"),
        ({"args": (floats(), floats(), 2.5, 1)}, r"\(n\).*cannot hold 2.5"),
        ({"args": (floats(), floats(), 2**31, 1)}, "cannot hold 2147483648"),
        ({"args": (floats(), floats(), float("nan"), 1)}, "cannot hold nan"),
        ({"args": (BOTH[:8], BOTH[4:], 8, 1)}, "partly overlaps in"),
        ({"grid": (0,)}, "grid.x is 0.*round up"),
        ({"grid": ()}, "grid must be one to three"),
        ({"grid": (2.5,)}, "grid must be one to three"),
        ({"grid": (1, 65536)}, "grid.y is 65,536 and the limit is 65,535"),
        ({"block": (64, 32)}, "2,048 threads.*1,024"),
        ({"block": (1, 1, 65)}, "block.z is 65"),
        ({"shared_mem": 49153}, "48 KB"),
        ({"shared_mem": -1}, "shared_mem must be"),
    ],
)
def test_mistakes_are_named_before_any_launch(build, change, message):
    launch = {"grid": 1, "block": 8, "args": (floats(), floats(), 8, 1)} | change
    kernel = build(SCALE)
    for way in (kernel, kernel.profile, kernel.sanitize):
        with pytest.raises(HalolabError, match=message):
            way(**launch)


def test_launch_bounds(build):
    kernel = build("__global__ void __launch_bounds__(64) k(float* out) { *out = 1; }")
    with pytest.raises(HalolabError, match="__launch_bounds__ allow 64"):
        kernel(1, 65, (floats(),))


def test_a_block_can_run_out_of_registers(build, backend):
    if backend == "sim" and toolchain.selected() is clang:
        pytest.skip("clang does not assign machine registers")
    kernel = build("""__global__ void k(float* x, int n) {
      float sums[100] = {};
      for (int i = 0; i < n; ++i)
        #pragma unroll
        for (int j = 0; j < 100; ++j) sums[j] += x[i] * x[j];
      #pragma unroll
      for (int j = 0; j < 100; ++j) x[j] = sums[j];
    }""")
    with pytest.raises(HalolabError, match="too many registers"):
        kernel(1, 1024, (floats(100), 3))


def test_constants_are_converted_and_belong_to_their_module(write, backend):
    first, second = (halolab.load(write(CONSTANT), backend=backend) for _ in range(2))
    kernel, out = first.get_function("k"), floats(4)
    first.set_constant("c", np.array([[1.0, 3.0], [2.0, 4.0]]).T)
    first.set_constant("whole", 10)
    second.set_constant("c", [9])
    second.get_function("k")(1, 4, (out,))
    assert out.tolist() == [9, 0, 0, 0]
    kernel(1, 4, (out,))
    assert out.tolist() == [11, 12, 13, 14]


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("c", np.ones(5), "holds 4 values.*given 5"),
        ("d", [1], "no __constant__ variable 'd'. It has: c, whole"),
        ("whole", 0.5, "holds int32"),
        ("c", "abc", "must be numbers"),
    ],
)
def test_bad_constants(write, backend, name, values, message):
    with pytest.raises(HalolabError, match=message):
        halolab.load(write(CONSTANT), backend=backend).set_constant(name, values)


def test_too_much_constant_memory(write, backend):
    with pytest.raises(HalolabError, match=r"65,540 bytes.*Make big smaller"):
        halolab.load(
            write("__constant__ float big[16385]; __global__ void k(float* o) { *o = big[1]; }"),
            backend=backend,
        )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("blurr", "no kernel 'blurr'. Did you mean 'blur'"),
        ("helper", "no kernel 'helper'"),
        ("edge", r"edge<float>"),
        ("a b;", "not a kernel name"),
    ],
)
def test_unknown_kernel(write, backend, name, message):
    text = "__device__ void helper() {} __global__ void blur() {} template <class T> __global__ void edge(T*) {}"
    with pytest.raises(HalolabError, match=message):
        halolab.load(write(text), backend=backend).get_function(name)


def test_editing_a_file_or_a_header_takes_effect(write, backend):
    def result():
        halolab.load(path, backend=backend).get_function("k")(1, 1, (out := floats(1),))
        return out[0]

    write("#define VALUE 1", "inc/value.h")
    path = write('#include "inc/value.h"\n__global__ void k(float* out) { *out = VALUE; }')
    assert result() == 1
    write("#define VALUE 2", "inc/value.h")
    assert result() == 2
    write(path.read_text().replace("= VALUE", "= -VALUE"))
    assert result() == -2


def test_choosing_a_backend(write, monkeypatch):
    path = write(SCALE)
    monkeypatch.setenv("HALOLAB_BACKEND", "SIM")
    assert halolab.load(path).backend == "sim"
    monkeypatch.setenv("HALOLAB_BACKEND", "cpu")
    with pytest.raises(HalolabError, match='HALOLAB_BACKEND must be "gpu" or "sim"'):
        halolab.load(path)
    assert halolab.load(path, backend="sim").backend == "sim"


@pytest.mark.gpu
def test_a_crash_on_the_gpu_is_explained_and_the_sanitizer_still_works(write):
    script = """
import sys, numpy as np, halolab
kernel = halolab.load(sys.argv[1], backend="gpu").get_function("k")
launch = 1, 1, (np.zeros(4, np.float32), 1 << 30)
for attempt in range(2):
    try:
        kernel(*launch)
    except halolab.HalolabError as error:
        print(error)
print(kernel.sanitize(*launch))
"""
    path = write("__global__ void k(float* out, int i) { out[i] = 1; }")
    printed = subprocess.run(
        [sys.executable, "-c", script, path], capture_output=True, text=True, check=False
    ).stdout
    assert printed.count("Restart Kernel") == 2
    assert "out-of-bounds" in printed

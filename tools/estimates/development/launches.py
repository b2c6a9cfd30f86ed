"""The kernels that the model was developed on."""

from dataclasses import replace

import numpy as np

from tools.estimates.cases import Data, Problem, window_sum

C_TYPES = {"float32": "float", "float64": "double"}


def add(n, dtype):
    data, t = Data((n,), dtype), C_TYPES[dtype]
    p = Problem(f"add {n} {dtype}", "development/vectors.cu", (data, data), data, (n,), np.add)
    for threads in (32, 256, 1024):
        yield p.case(f"add<{t}>", threads, (n,))
    for blocks in (32, 1024):
        yield p.case(f"add_grid_stride<{t}>", 256, grid=(blocks,))
    for run in (4, 32):
        yield p.case(f"add_runs<{t}, {run}>", 128, (n,), (128 * run,))
    if dtype == "float32":
        yield p.case("add_quads", 256, (n,), (1024,))


def take_every(n, stride):
    arrays = (Data((n * stride,)),), Data((n,))
    name = f"take {n}, one in {stride}"
    p = Problem(name, "development/vectors.cu", *arrays, (n, stride), lambda x: x[::stride])
    yield p.case("take_every", 256, (n,))


def gather(n, table):
    arrays = (Data((table,)), Data((n,), "int32", table)), Data((n,))
    p = Problem(f"gather {n} from {table}", "development/vectors.cu", *arrays, (n,), np.take)
    yield replace(p, depends_on_data=True).case("gather", 256, (n,))


def wave(n, terms):
    def reference(x):
        return sum(np.sin(k * x) / k for k in range(1, terms + 1))

    arrays = (Data((n,), below=3),), Data((n,))
    p = Problem(f"wave {n}, {terms}", "development/vectors.cu", *arrays, (n, terms), reference)
    for kernel in ("wave", "wave_fast", "wave_double"):
        yield p.case(kernel, 256, (n,))


def decay(n):
    def reference(x):
        return np.exp(-x) * np.sqrt(x) + x**1.7 + np.log1p(x)

    arrays = (Data((n,), below=4),), Data((n,))
    p = Problem(f"decay {n}", "development/vectors.cu", *arrays, (n,), reference)
    for kernel in ("decay", "decay_double"):
        yield replace(p, depends_on_data=True).case(kernel, 128, (n,))


def horner(n, degree, dtype):
    data, name = Data((n,), dtype, 0.9), f"horner {n}, {degree} {dtype}"
    p = Problem(
        name,
        "development/vectors.cu",
        (data,),
        data,
        (n, degree),
        lambda x: (1 - x**degree) / (1 - x),
    )
    yield p.case(f"horner<{C_TYPES[dtype]}>", 256, (n,))


def pull(n):
    def reference(xyz):
        squares = (xyz * xyz).sum(axis=1)
        return ((squares[:, None] + squares - 2 * xyz @ xyz.T + 0.1) ** -0.5).sum(axis=1)

    p = Problem(f"pull {n}", "development/vectors.cu", (Data((n, 3)),), Data((n,)), (n,), reference)
    yield p.case("pull", 128, (n,))
    yield p.case("pull_tiled", 128, (n,))


def filters(h, w, r, dtype="float32"):
    image, weights = Data((h, w), dtype), Data((2 * r + 1,) * 2, dtype)
    name = f"filter {h}x{w}, radius {r} {dtype}"
    p = Problem(name, "development/stencils.cu", (image, weights), image, (h, w, r), window_sum)
    for block in ((16, 16), (4, 4), (32, 32)):
        yield p.case(f"filter_naive<{C_TYPES[dtype]}>", block, (w, h))
    if dtype != "float32":
        return
    for block in ((32, 8), (8, 8), (1, 64), (20, 20)):
        yield p.case(f"filter_constant<{r}>", block, (w, h))
    for block in ((16, 16), (128, 1)):
        yield p.case(f"filter_swapped<{r}>", block, (h, w))
    yield p.case("filter_in_place", 256, (h * w,))
    for side in (8, 32):
        shared_mem = 4 * (side + 2 * r) ** 2
        yield p.case("filter_dynamic_constant", (side, side), (w, h), shared_mem=shared_mem)
    for side in (16, 32):
        yield p.case(
            f"filter_tile_constant<{r}, {side}>", (side, side), (w, h), (side - 2 * r,) * 2
        )
    yield p.case(f"filter_one_loader<{r}>", (16, 8), (w, h))
    yield p.case(f"filter_strip_constant<{r}>", 128, (w, h), (128, 16))


def seven(n, dtype):
    weights = np.zeros((3, 3, 3))
    weights[:, 1, 1] = weights[1, :, 1] = weights[1, 1, :] = 1
    weights[1, 1, 1] = -6
    cube, t, name = Data((n, n, n), dtype), C_TYPES[dtype], f"laplacian {n} {dtype}"
    p = Problem(
        name, "development/volumes.cu", (cube,), cube, (n,), lambda x: window_sum(x, weights)
    )
    for block in ((8, 8, 8), (32, 4, 2), (4, 4, 4)):
        yield p.case(f"seven<{t}>", block, (n, n, n))
    yield p.case(f"seven_swapped<{t}>", (8, 8, 8), (n, n, n))
    yield p.case(f"seven_swapped<{t}>", (32, 4, 1), (n, n, n))
    yield p.case(f"seven_marching<{t}>", (32, 8), (n, n))
    yield p.case(f"seven_cube<{t}>", (8, 8, 8), (n, n, n), (6, 6, 6))


def product(m, n, k, dtype="float32"):
    arrays = (Data((m, k), dtype), Data((k, n), dtype)), Data((m, n), dtype)
    t, name = C_TYPES[dtype], f"product {m}x{n}x{k} {dtype}"
    p = Problem(name, "development/matrices.cu", *arrays, (m, n, k), np.matmul)
    for block in ((16, 16), (32, 32), (8, 8), (256, 1)):
        yield p.case(f"product<{t}>", block, (n, m))
    for block in ((16, 16), (32, 4)):
        yield p.case(f"product_swapped<{t}>", block, (m, n))
    for tile in (8, 16, 32):
        yield p.case(f"product_tiled<{t}, {tile}>", (tile, tile), (n, m))
    for each in (4, 8):
        yield p.case(f"product_registers<{t}, {each}>", (16, 16), (n, m), (16 * each,) * 2)


def transpose(h, w):
    arrays = (Data((h, w)),), Data((w, h))
    p = Problem(f"transpose {h}x{w}", "development/matrices.cu", *arrays, (h, w), np.transpose)
    for block in ((32, 8), (16, 16), (8, 32), (256, 1)):
        yield p.case("flip_reading_rows", block, (w, h))
        yield p.case("flip_writing_rows", block, (h, w))
    for pad, down in ((0, 8), (1, 8), (1, 32)):
        yield p.case(f"flip_tiled<{pad}>", (32, down), (w, h), (32, 32))


def apply(m, n):
    arrays = (Data((m, n)), Data((n,))), Data((m,))
    p = Problem(f"apply {m}x{n}", "development/matrices.cu", *arrays, (m, n), np.matmul)
    yield p.case("apply_by_thread", 128, (m,))
    yield p.case("apply_by_warp", (32, 4), (m,), (4,))


def softmax(m, n):
    def reference(x):
        return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)

    data = Data((m, n))
    p = Problem(f"softmax {m}x{n}", "development/matrices.cu", (data,), data, (m, n), reference)
    yield p.case("softmax_by_thread", 64, (m,))
    yield p.case("softmax_by_block", 256, grid=(m,))


def grey(h, w):
    def reference(rgb):
        return 0.21 * rgb[..., 0] + 0.72 * rgb[..., 1] + 0.07 * rgb[..., 2]

    arrays = (Data((h, w, 3), "uint8", 256),), Data((h, w), "uint8")
    p = Problem(f"grey {h}x{w}", "development/bytes.cu", *arrays, (h, w), reference, 0.005)
    for block in ((16, 16), (32, 32), (2, 64)):
        yield p.case("grey", block, (w, h))
    yield p.case("grey_double", (32, 8), (w, h))


def blur(h, w, r):
    def reference(x):
        return window_sum(x, np.ones((2 * r + 1,) * 2), "edge") // (2 * r + 1) ** 2

    image, name = Data((h, w, 3), "uint8", 256), f"blur {h}x{w}, radius {r}"
    p = Problem(name, "development/bytes.cu", (image,), image, (h, w, r), reference)
    yield p.case("blur", (16, 16), (w, h))
    yield p.case("blur_channel_in_z", (32, 8), (w, h, 3))


def median(h, w, r):
    def reference(x):
        padded, taps = np.pad(x, r, "edge"), np.ndindex(2 * r + 1, 2 * r + 1)
        windows = np.stack([padded[i : i + h, j : j + w] for i, j in taps], axis=-1)
        return np.sort(windows)[..., windows.shape[-1] // 2]

    image, name = Data((h, w), "uint8", 256), f"median {h}x{w}, radius {r}"
    p = Problem(name, "development/bytes.cu", (image,), image, (h, w, r), reference)
    yield replace(p, depends_on_data=True).case("median", (16, 16), (w, h))


def planes(h, w):
    arrays = (Data((h, w, 4)),), Data((4, h, w))
    name = f"planes {h}x{w}"
    p = Problem(name, "development/bytes.cu", *arrays, (h, w), lambda x: x.transpose(2, 0, 1))
    yield p.case("planes", (32, 8), (w, h))
    yield p.case("planes_channel_in_z", (32, 8), (w, h, 4))


def histogram(n, values):
    arrays = (Data((n,), "uint8", values),), Data((256,), "int32")
    name = f"histogram {n} of {values}"
    p = Problem(
        name, "development/bytes.cu", *arrays, (n,), lambda x: np.bincount(x, minlength=256)
    )
    p = replace(p, tolerance=0, adds_to_output=True, depends_on_data=True)
    yield p.case("count_global", 256, (n,))
    yield p.case("count_shared", 256, (n,))
    yield p.case("count_shared", 256, (n,), (256 * 64,))


def total(n):
    arrays = (Data((n,), below=1),), Data((1,))
    p = Problem(f"sum {n}", "development/sums.cu", *arrays, (n,), np.sum, 2e-3, True)
    yield p.case("sum_atomic", 256, (n,))
    yield p.case("sum_shared_atomic", 256, (n,))
    for threads in (256, 1024):
        yield p.case("sum_modulo", threads, (n,), shared_mem=4 * threads)
        yield p.case("sum_halving", threads, (n,), shared_mem=4 * threads)
    yield p.case("sum_halving", 1024, grid=(1,), shared_mem=4096)
    yield p.case("sum_shuffle", 256, (n,))
    yield p.case("sum_shuffle", 256, grid=(512,))


def scan(n):
    data = Data((n // 512, 512))
    p = Problem(f"scan {n}", "development/sums.cu", (data,), data, (n,), lambda x: x.cumsum(axis=1))
    yield p.case("scan_doubling", 512, (n,))
    yield p.case("scan_triangle", 256, (n,))
    yield p.case("scan_serial", 128, (n // 512,))


def columns(h, w):
    arrays, name = ((Data((h, w)),), Data((w,))), f"column sums {h}x{w}"
    p = Problem(name, "development/sums.cu", *arrays, (h, w), lambda x: x.sum(axis=0), 2e-4, True)
    yield p.case("columns_by_thread", 128, (w,))
    yield p.case("columns_atomic", 128, (w, h))


# The first sizes of each are for the simulator. The others are timed.
FAMILIES = {
    add: [(1500, "float32"), (100_000, "float32"), (1 << 20, "float32"), (50_000_000, "float32"), (1 << 22, "float64")],
    take_every: [(700, 3), (1 << 24, 2), (1 << 22, 16), (1 << 21, 64)],
    gather: [(700, 50), (1 << 23, 4096), (1 << 23, 1 << 21), (1 << 23, 1 << 26)],
    wave: [(700, 5), (1 << 22, 20), (10_000, 200)],
    decay: [(700,), (1 << 24,)],
    horner: [(700, 9, "float32"), (1 << 22, 500, "float32"), (1 << 22, 500, "float64"), (4096, 5000, "float32")],
    pull: [(256,), (16384,)],
    filters: [(37, 45, 2), (256, 256, 2), (1080, 1920, 1), (3000, 4000, 3), (8192, 8192, 1), (4096, 4096, 2), (2048, 2048, 2, "float64")],
    seven: [(19, "float32"), (100, "float32"), (512, "float32"), (256, "float64")],
    product: [(37, 70, 21), (256, 256, 256), (1000, 1000, 1000), (4096, 4096, 2048), (1024, 1024, 1024, "float64")],
    transpose: [(37, 70), (1024, 1024), (3000, 5000), (8192, 8192)],
    apply: [(37, 70), (1000, 1000), (8192, 8192), (500_000, 100)],
    softmax: [(37, 300), (1024, 1000), (4096, 16384), (100_000, 128)],
    grey: [(37, 70), (1080, 1920), (8192, 8192)],
    blur: [(37, 70, 2), (1080, 1920, 1), (4096, 4096, 3)],
    median: [(37, 70, 1), (2048, 2048, 1), (1080, 1920, 2)],
    planes: [(37, 70), (4096, 4096)],
    histogram: [(3000, 200), (1 << 24, 256), (1 << 22, 4)],
    total: [(3000,), (50_000,), (1 << 22,)],
    scan: [(1024,), (1 << 18,), (1 << 24,)],
    columns: [(37, 200), (4096, 4096), (20_000, 256)],
}  # fmt: skip

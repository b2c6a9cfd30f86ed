"""The kernels that the model is judged on. None had a part in building or fitting it."""

from dataclasses import replace

import numpy as np

from tools.estimates.cases import Data, Problem, window_sum

SIGNALS, IMAGES, GRIDS, ALGEBRA = (
    f"held_out/{name}.cu" for name in ("signals", "images", "grids", "algebra")
)


def convolve(n, taps):
    arrays = (Data((n,)), Data((taps,))), Data((n,))
    p = Problem(f"convolve {n}, {taps} taps", SIGNALS, *arrays, (n, taps), window_sum)
    yield p.case("convolve", 64, (n,))
    yield p.case("convolve", 512, (n,))
    yield p.case("convolve_constant_halo", 256, (n,), shared_mem=4 * (255 + taps))
    yield p.case("convolve_four_each", 128, (n,), (512,))
    yield replace(p, adds_to_output=True).case("convolve_scatter", 256, (n,))


def gelu(n):
    def reference(x):
        return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))

    p = Problem(f"gelu {n}", SIGNALS, (Data((n,)),), Data((n,)), (n,), reference)
    p = replace(p, depends_on_data=True)
    yield p.case("gelu", 512, (n,))
    yield p.case("gelu", 16, (n,))
    yield p.case("gelu_careless", 256, grid=(256,))


def cosine_transform(n):
    p = Problem(f"dft {n}", SIGNALS, (Data((n,)),), Data((n,)), (n,), lambda x: np.fft.fft(x).real)
    yield p.case("cosine_transform", 128, (n,))


def dot(n):
    vector = Data((n,), "float64", 1)
    p = Problem(
        f"dot {n}", SIGNALS, (vector, vector), Data((1,), "float64"), (n,), np.dot, 1e-9, True
    )
    yield p.case("dot_tree", 256, (n,))
    yield p.case("dot_tree", 256, grid=(64,))
    yield p.case("dot_thread_zero", 256, (n,))


def largest(n):
    arrays = (Data((n,), "int32", 1e9),), Data((1,), "int32")
    p = Problem(f"largest {n}", SIGNALS, *arrays, (n,), np.max, 0, True)
    yield p.case("largest_each", 256, (n,))
    yield p.case("largest_two_levels", 512, (n,), (1024,))


def bins(n, count):
    def reference(x):
        return np.bincount(np.minimum((x * count).astype("i8"), count - 1), minlength=count)

    arrays = (Data((n,), below=1),), Data((count,), "int32")
    p = Problem(f"bin {n} into {count}", SIGNALS, *arrays, (n, count), reference, 0, True, True)
    yield p.case("bin_direct", 256, (n,))
    yield p.case("bin_private", 512, grid=(240,), shared_mem=4 * count)


def sort_pieces(pieces):
    data = Data((pieces, 256))
    p = Problem(f"sort {pieces}", SIGNALS, (data,), data, (), np.sort)
    yield p.case("sort_pieces", 256, grid=(pieces,))


def sobel(h, w):
    def reference(x):
        across = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        slope = np.hypot(window_sum(x, across, "edge"), window_sum(x, across.T, "edge"))
        return np.minimum(slope, 255)

    image = Data((h, w), "uint8", 256)
    p = Problem(f"sobel {h}x{w}", IMAGES, (image,), image, (h, w), reference, 0.005)
    for block in ((16, 16), (32, 32), (4, 16)):
        yield p.case("sobel", block, (w, h))
    yield p.case("sobel_shared", (16, 16), (w, h))


def invert(h, w):
    image = Data((h, w, 4), "uint8", 256)
    p = Problem(f"invert {h}x{w}", IMAGES, (image,), image, (h, w), lambda x: 255 - x, 0)
    yield p.case("invert_bytes", 256, (h * w,))
    yield p.case("invert_pixels", 1024, (h * w,))
    yield p.case("invert_rows", 32, (h,))


def rotate(h, w):
    arrays = (Data((h, w, 3), "uint8", 256),), Data((w, h, 3), "uint8")
    p = Problem(f"rotate {h}x{w}", IMAGES, *arrays, (h, w), np.rot90, 0)
    for block in ((32, 32), (8, 8)):
        yield p.case("rotate", block, (w, h))


def life(h, w):
    def reference(x):
        alive = window_sum(x, np.ones((3, 3)), "wrap") - x
        return 1 * ((alive == 3) | (alive == 2) & (x == 1))

    board = Data((h, w), "int32", 2)
    p = Problem(f"life {h}x{w}", IMAGES, (board,), board, (h, w), reference, 0)
    for block in ((16, 16), (1, 1), (64, 4)):
        yield p.case("life", block, (w, h))


def smooth(h, w, size):
    def reference(x, mask):
        return window_sum(x, mask, "edge")

    image, name = Data((h, w)), f"smooth {h}x{w}, {size}x{size}"
    p = Problem(name, IMAGES, (image, Data((size, size))), image, (h, w, size), reference)
    for block in ((32, 16), (2, 32)):
        yield p.case("smooth", block, (w, h))
    for block in ((16, 16), (10, 10)):
        yield p.case("smooth_constant", block, (w, h))
    yield p.case(f"smooth_four_corners<{size}>", (16, 16), (w, h))
    yield p.case(f"smooth_constant_coarse<{size}>", (32, 8), (w, h), (32, 32))


def bilateral(h, w, r):
    def reference(x):
        padded, total, norm = np.pad(x, r, "edge"), 0, 0
        for i, j in np.ndindex(2 * r + 1, 2 * r + 1):
            near = padded[i : i + h, j : j + w]
            weight = np.exp(-((i - r) ** 2 + (j - r) ** 2) / 8 - (near - x) ** 2)
            total, norm = total + weight * near, norm + weight
        return total / norm

    image = Data((h, w))
    p = Problem(f"bilateral {h}x{w}, {r}", IMAGES, (image,), image, (h, w, r), reference)
    yield p.case("bilateral", (16, 16), (w, h))


def pool(h, w):
    def reference(x):
        return x.reshape(h // 2, 2, w // 2, 2).max(axis=(1, 3))

    p = Problem(f"pool {h}x{w}", IMAGES, (Data((h, w)),), Data((h // 2, w // 2)), (h, w), reference)
    yield p.case("pool", 256, (h * w // 4,))


def jacobi(h, w):
    def reference(u):
        return np.pad((u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1]) / 4, 1)

    plate = Data((h, w), "float64")
    p = Problem(f"jacobi {h}x{w}", GRIDS, (plate,), plate, (h, w), reference, 1e-12, True)
    for block in ((32, 4), (8, 8)):
        yield p.case("jacobi", block, (w, h))
    for block in ((32, 32), (16, 8)):
        yield p.case("jacobi_by_columns", block, (h, w))
    yield p.case("jacobi_edges_by_hand", (16, 16), (w, h))


def volume(n, size):
    cube = Data((n, n, n))
    p = Problem(
        f"volume {n}, {size}", GRIDS, (cube, Data((size,) * 3)), cube, (n, size), window_sum
    )
    for block in ((8, 8, 8), (32, 2, 2), (2, 8, 8)):
        yield p.case("volume_constant", block, (n, n, n))
    yield p.case(f"volume_constant_tiled<{size}>", (8, 8, 8), (n, n, n))


def layer(batch, c, m, side):
    out = side - 4

    def reference(x, w):
        return sum(
            np.einsum("bcij,mc->bmij", x[:, :, p : p + out, q : q + out], w[:, :, p, q])
            for p, q in np.ndindex(5, 5)
        )

    arrays = (Data((batch, c, side, side)), Data((m, c, 5, 5))), Data((batch, m, out, out))
    p = Problem(f"layer {batch}x{c}x{side}, {m}", GRIDS, *arrays, (batch, c, m, side), reference)
    for tile in (8, 16):
        yield p.case("layer", (tile, tile), grid=(m, (-(-out // tile)) ** 2, batch))
    yield p.case("layer_image_each", 64, (batch, m, out))


def gram(n, k):
    arrays = (Data((n, k)), Data((n, k))), Data((n, n))
    p = Problem(f"gram {n}x{k}", ALGEBRA, *arrays, (n, k), lambda a, b: a @ b.T)
    for block in ((16, 16), (4, 32)):
        yield p.case("gram", block, (n, n))
    for pad in (0, 1):
        yield p.case(f"gram_tiled<{pad}>", (32, 32), (n, n))


def multiply(n):
    matrix = Data((n, n), "int32", 10)
    p = Problem(
        f"multiply {n}", ALGEBRA, (matrix, matrix), matrix, (n,), lambda a, b: 1.0 * a @ b, 0
    )
    yield p.case("multiply_flat", 512, (n * n,))
    yield p.case("multiply_in_memory", (16, 16), (n, n))
    yield p.case("multiply_column_each", 64, (n,))
    yield p.case("multiply_coarse", (16, 16), (n, n), (64, 16))


def turn(h, w):
    arrays = (Data((h, w), "float64"),), Data((w, h), "float64")
    p = Problem(f"turn {h}x{w}", ALGEBRA, *arrays, (h, w), np.transpose, 0)
    yield p.case("turn_flat", 256, (h * w,))
    yield p.case("turn_row_each", 64, (h,))
    for pad in (0, 1):
        yield p.case(f"turn_shared<{pad}>", (16, 16), (w, h))


def normalise(h, w):
    def reference(x):
        return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)

    p = Problem(f"normalise {h}x{w}", ALGEBRA, (Data((h, w)),), Data((h, w)), (h, w), reference)
    yield p.case("normalise_row_each", 256, (h,))
    yield p.case("normalise_warp_each", 128, (h,), (4,))


def nearest(n, k):
    def reference(points, centres):
        squares = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
        return (squares - 2 * points @ centres.T).min(axis=1)

    arrays = (Data((n, 8)), Data((k, 8))), Data((n,))
    p = Problem(f"nearest {n}, {k}", ALGEBRA, *arrays, (n, k), reference, depends_on_data=True)
    yield p.case("nearest", 256, (n,))


# The first sizes of each are for the simulator. The others are timed.
FAMILIES = {
    convolve: [(1100, 7), (20_000, 9), (1 << 22, 101), (30_000_000, 5)],
    gelu: [(300,), (200_000,), (1 << 25,)],
    cosine_transform: [(150,), (1024,), (32768,)],
    dot: [(900,), (100_000,), (1 << 24,)],
    largest: [(1500,), (1 << 20,), (1 << 25,)],
    bins: [(1500, 16), (1 << 23, 16), (1 << 23, 4096)],
    sort_pieces: [(3,), (64,), (40_000,)],
    sobel: [(37, 70), (512, 512), (2160, 3840), (8192, 8192)],
    invert: [(37, 70), (720, 1280), (4000, 6000)],
    rotate: [(37, 70), (1080, 1920), (4096, 4096)],
    life: [(17, 30), (500, 500), (4096, 4096)],
    smooth: [(37, 70, 5), (480, 640, 3), (2048, 2048, 15), (5000, 5000, 5), (8192, 8192, 3)],
    bilateral: [(37, 70, 2), (1080, 1920, 4)],
    pool: [(38, 70), (1024, 1024), (8192, 8192)],
    jacobi: [(37, 70), (400, 400), (2000, 3000), (8192, 8192)],
    volume: [(11, 3), (64, 5), (300, 3)],
    layer: [(3, 2, 3, 15), (100, 1, 6, 32), (500, 6, 16, 44)],
    gram: [(40, 37), (500, 300), (2048, 1024)],
    multiply: [(37,), (128,), (1024,), (1500,)],
    turn: [(37, 70), (512, 512), (4096, 4096), (10_000, 1000)],
    normalise: [(37, 70), (8192, 768), (512, 8192)],
    nearest: [(300, 5), (1_000_000, 32)],
}  # fmt: skip

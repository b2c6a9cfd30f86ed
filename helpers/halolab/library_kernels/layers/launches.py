"""The library's part of kernels/layers/launches.py."""

from dataclasses import asdict, dataclass

import halolab
from halolab.launching import Array, Layer, blank, cover, rules, scratch, solves


@dataclass
class Tiles:
    """How gemm.cuh cuts up a matrix product."""

    BLOCK_K: int = 64
    BLOCK_PIXELS: int = 128
    THREAD_K: int = 8
    THREAD_PIXELS: int = 8
    STEP: int = 8

    @property
    def threads(self) -> int:
        return (self.BLOCK_K // self.THREAD_K) * (self.BLOCK_PIXELS // self.THREAD_PIXELS)

    def blocks(self, layer: Layer) -> int:
        across = cover(layer.pixels, self.BLOCK_PIXELS)
        down = cover(layer.group_filters, self.BLOCK_K)
        return across * down * layer.groups

    def check(self, layer: Layer, buffers: int) -> None:
        # A thread's sums come in quads, and four neighbouring lanes form a 2 x 2 square.
        rules.multiple("THREAD_K", self.THREAD_K, 4)
        rules.multiple("THREAD_PIXELS", self.THREAD_PIXELS, 4)
        rules.multiple("BLOCK_K", self.BLOCK_K, 2 * self.THREAD_K, "2 * THREAD_K")
        rules.multiple(
            "BLOCK_PIXELS", self.BLOCK_PIXELS, 2 * self.THREAD_PIXELS, "2 * THREAD_PIXELS"
        )
        # Each thread loads one pixel's patch, one term's weights, and as many cells as the others.
        threads = "the number of threads"
        rules.multiple(threads, self.threads, self.BLOCK_PIXELS, "BLOCK_PIXELS")
        rules.multiple(threads, self.threads, self.STEP, "STEP")
        rules.multiple("STEP * BLOCK_K", self.STEP * self.BLOCK_K, self.threads, threads)
        rules.multiple("STEP * BLOCK_PIXELS", self.STEP * self.BLOCK_PIXELS, self.threads, threads)
        rules.can_unroll(self.THREAD_K * self.THREAD_PIXELS)
        cells = self.STEP * (self.BLOCK_K + 4 + self.BLOCK_PIXELS)
        rules.fits_shared_memory(buffers * cells, layer.dtype)


@solves(Layer, more_options=Tiles)
def prefetch_gemm(
    x: Array, weights: Array, *bias: Array, problem: Layer, PARTS: int = 1, **sizes: int
) -> Array:
    tiles = Tiles(**sizes)
    tiles.check(problem, buffers=2)
    split = _Split(problem, x, steps=cover(problem.terms, tiles.STEP), wanted=PARTS)
    module = halolab.load("layers/prefetch_gemm.cu", asdict(tiles) | split.defines)
    kernel = module.get_function("layer_prefetch_gemm")
    blocks = tiles.blocks(problem) * split.parts
    kernel(blocks, tiles.threads, (x, weights, split.sums, problem.struct, *bias))
    return split.add_up(*bias)


class _Split:
    """Shares the steps of each sum among about `wanted` blocks, none left idle."""

    def __init__(self, layer: Layer, like: Array, steps: int, wanted: int) -> None:
        self.layer, self.parts = layer, cover(steps, cover(steps, wanted))
        self.defines: dict[str, object] = dict(layer.defines)
        self.sums = self.out = blank(like, layer.output_shape)
        if self.parts > 1:
            self.defines["PARTS"] = self.parts
            self.sums = scratch("parts", like, self.parts * layer.K * cover(layer.pixels, 4) * 4)

    def add_up(self, *bias: Array) -> Array:
        if self.parts > 1:
            add = halolab.load("layers/add_parts.cu", self.defines).get_function("layer_add_parts")
            add(cover(self.out.size, 256), 256, (self.sums, self.out, self.layer.struct, *bias))
        return self.out


@solves(Layer)
def split_sum(
    x: Array, weights: Array, *bias: Array, problem: Layer, WARPS: int = 16, FILTERS: int = 2
) -> Array:
    rules.fits_shared_memory(WARPS * FILTERS * 32, x.dtype)
    out = blank(x, problem.output_shape)
    defines = {"WARPS": WARPS, "FILTERS": FILTERS, **problem.defines}
    kernel = halolab.load("layers/split_sum.cu", defines).get_function("layer_split_sum")
    blocks = cover(problem.group_filters, FILTERS) * cover(problem.pixels, 32) * problem.groups
    kernel(blocks, (32, WARPS), (x, weights, out, problem.struct, *bias))
    return out


@solves(Layer)
def window(
    x: Array,
    weights: Array,
    *bias: Array,
    problem: Layer,
    COPIES: int = 2,
    FILTERS: int = 32,
    THREADS: int = 128,
) -> Array:
    rules.multiple("THREADS", THREADS, 32)
    rules.fits_shared_memory(FILTERS * cover(problem.terms, 4) * 4, x.dtype)
    rules.can_unroll(COPIES * problem.terms)
    out = blank(x, problem.output_shape)
    defines = {"COPIES": COPIES, "FILTERS": FILTERS, "THREADS": THREADS, **problem.defines}
    kernel = halolab.load("layers/window.cu", defines).get_function("layer_window")
    across, down = cover(problem.pixels, COPIES * THREADS), cover(problem.group_filters, FILTERS)
    kernel(across * down * problem.groups, THREADS, (x, weights, out, problem.struct, *bias))
    return out


@solves(Layer)
def column(x: Array, weights: Array, *bias: Array, problem: Layer, ROWS: int = 4) -> Array:
    rules.can_unroll(ROWS * ROWS)
    out = blank(x, problem.output_shape)
    module = halolab.load("layers/column.cu", {"ROWS": ROWS, **problem.defines})
    threads = problem.N * problem.K * cover(problem.P, ROWS) * problem.Q
    module.get_function("layer_column")(
        cover(threads, 256), 256, (x, weights, out, problem.struct, *bias)
    )
    return out

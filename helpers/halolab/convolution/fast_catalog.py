"""How the kernels of kernels/layers/ are launched. Some need helpers and scratch memory."""

from dataclasses import replace
from typing import Any

from halolab.convolution import option_rules as rules
from halolab.convolution.catalog import THREADS, cover, describes, launch_of, layer_defines, single
from halolab.convolution.layer import Layer
from halolab.convolution.plans import Launch, Plan
from halolab.convolution.problems import MAX_ELEMENTS
from halolab.errors import HalolabError

WINOGRAD_FILTERS = 64  # per block
WINOGRAD_STEP = 8


def pixels(p: Layer) -> int:
    return p.N * p.P * p.Q


def group_filters(p: Layer) -> int:
    return p.K // p.groups


def _helper(file: str, p: Layer, threads: int, arrays: tuple[str, ...], **defines: Any) -> Launch:
    grid = (cover(threads, THREADS),)
    return launch_of(file, p, grid, (THREADS,), defines=layer_defines(p) | defines, arrays=arrays)


def _scratch(name: str, elements: int) -> dict[str, int]:
    if elements > MAX_ELEMENTS:
        raise HalolabError(
            f"The {name} array would have {elements:,} elements, over {MAX_ELEMENTS:,}."
        )
    return {name: elements}


def _in_parts(whole: Plan, p: Layer, steps: int, wanted: int) -> Plan:
    """Share the steps of a plan's last launch among about `wanted` blocks, none left idle."""
    parts = cover(steps, cover(steps, wanted))
    if parts == 1:
        return whole
    *before, last = whole.launches
    split = replace(
        last,
        grid=(last.grid[0] * parts,),
        defines=last.defines | {"PARTS": parts},
        arrays=(*last.arrays[:2], "parts"),
    )
    add = _helper("layers/add_parts.cu", p, p.outputs, ("parts", "out"), PARTS=parts)
    scratch = whole.scratch | _scratch("parts", parts * p.K * cover(pixels(p), 4) * 4)
    return replace(whole, launches=(*before, split, add), scratch=scratch)


def _gemm_threads(
    block_k: int, block_pixels: int, thread_k: int, thread_pixels: int, step: int
) -> int:
    """The threads of a block, if gemm.cuh can deal its tiles out among them."""
    # A thread's sums come in quads, and four neighbouring lanes form a 2 x 2 square.
    rules.multiple("THREAD_K", thread_k, 4)
    rules.multiple("THREAD_PIXELS", thread_pixels, 4)
    rules.multiple("BLOCK_K", block_k, 2 * thread_k, "2 * THREAD_K")
    rules.multiple("BLOCK_PIXELS", block_pixels, 2 * thread_pixels, "2 * THREAD_PIXELS")
    threads = (block_k // thread_k) * (block_pixels // thread_pixels)
    # Each thread loads one pixel's patch, one term's weights, and as many cells as the others.
    rules.multiple("the number of threads", threads, block_pixels, "BLOCK_PIXELS")
    rules.multiple("the number of threads", threads, step, "STEP")
    rules.multiple("STEP * BLOCK_K", step * block_k, threads, "the number of threads")
    rules.multiple("STEP * BLOCK_PIXELS", step * block_pixels, threads, "the number of threads")
    rules.can_unroll(thread_k * thread_pixels)
    return threads


@describes(Layer, "layers/matmul.cu", "layers/implicit_gemm.cu", "layers/prefetch_gemm.cu")
def _gemm(
    file: str,
    p: Layer,
    BLOCK_K: int = 64,
    BLOCK_PIXELS: int = 128,
    THREAD_K: int = 8,
    THREAD_PIXELS: int = 8,
    STEP: int = 8,
    PARTS: int = 1,
) -> Plan:
    if PARTS > 1 and file != "layers/prefetch_gemm.cu":
        raise HalolabError("Only layers/prefetch_gemm.cu can split its sum into PARTS.")
    threads = _gemm_threads(BLOCK_K, BLOCK_PIXELS, THREAD_K, THREAD_PIXELS, STEP)
    buffers = 2 if file == "layers/prefetch_gemm.cu" else 1
    rules.fits_shared_memory(buffers * STEP * (BLOCK_K + 4 + BLOCK_PIXELS), p.dtype)
    whole = single(
        file,
        p,
        (cover(group_filters(p), BLOCK_K) * cover(pixels(p), BLOCK_PIXELS) * p.groups,),
        (threads,),
        BLOCK_K=BLOCK_K,
        BLOCK_PIXELS=BLOCK_PIXELS,
        THREAD_K=THREAD_K,
        THREAD_PIXELS=THREAD_PIXELS,
        STEP=STEP,
        **layer_defines(p),
    )
    if file == "layers/matmul.cu":
        unfold = _helper("layers/im2col.cu", p, p.groups * pixels(p), ("in", "patches"))
        multiply = replace(whole.launches[0], arrays=("patches", "filter", "out"))
        return Plan(p, (unfold, multiply), _scratch("patches", p.groups * p.terms * pixels(p)), 1)
    return _in_parts(whole, p, cover(p.terms, STEP), PARTS)


@describes(Layer, "layers/split_sum.cu")
def _split_sum(file: str, p: Layer, WARPS: int = 16, FILTERS: int = 2) -> Plan:
    rules.fits_shared_memory(WARPS * FILTERS * 32, p.dtype)
    grid = (cover(group_filters(p), FILTERS) * cover(pixels(p), 32) * p.groups,)
    return single(file, p, grid, (32, WARPS), WARPS=WARPS, FILTERS=FILTERS, **layer_defines(p))


@describes(Layer, "layers/window.cu")
def _window(file: str, p: Layer, COPIES: int = 2, FILTERS: int = 32, THREADS: int = 128) -> Plan:
    rules.multiple("THREADS", THREADS, 32)
    rules.fits_shared_memory(FILTERS * cover(p.terms, 4) * 4, p.dtype)
    rules.can_unroll(COPIES * p.terms)
    grid = (cover(group_filters(p), FILTERS) * cover(pixels(p), COPIES * THREADS) * p.groups,)
    defines = layer_defines(p) | {"COPIES": COPIES, "FILTERS": FILTERS, "THREADS": THREADS}
    return single(file, p, grid, (THREADS,), **defines)


@describes(Layer, "layers/column.cu")
def _column(file: str, p: Layer, ROWS: int = 4) -> Plan:
    rules.can_unroll(ROWS * ROWS)
    threads = p.N * p.K * cover(p.P, ROWS) * p.Q
    return Plan(p, (_helper(file, p, threads, ("in", "filter", "out"), ROWS=ROWS),))


def suits_winograd(p: Layer) -> bool:
    return (p.R, p.S, p.stride, p.groups, p.dtype) == (3, 3, (1, 1), 1, "float32")


def winograd_tiles(p: Layer) -> int:
    (down, across) = p.dilation
    return p.N * cover(p.P, 2 * down) * down * cover(p.Q, 2 * across) * across


@describes(Layer, "layers/winograd.cu")
def _winograd(file: str, p: Layer, TILES: int = 16, PARTS: int = 1) -> Plan:
    if not suits_winograd(p):
        raise HalolabError(f"{file} is for float32 3x3 filters at stride 1 in one group, not {p}.")
    rules.require(TILES in (16, 32), "TILES must be 16 or 32")
    steps, k_blocks = cover(p.C, WINOGRAD_STEP), cover(p.K, WINOGRAD_FILTERS)
    filters = steps * WINOGRAD_STEP * k_blocks * WINOGRAD_FILTERS
    transform = _helper("layers/winograd_filters.cu", p, filters, ("filter", "transformed"))
    multiply = launch_of(
        file,
        p,
        (k_blocks * cover(winograd_tiles(p), TILES),),
        (WINOGRAD_STEP * TILES,),
        defines=layer_defines(p) | {"TILES": TILES},
        arrays=("in", "transformed", "out"),
    )
    whole = Plan(p, (transform, multiply), _scratch("transformed", 16 * filters), 1)
    return _in_parts(whole, p, steps, PARTS)

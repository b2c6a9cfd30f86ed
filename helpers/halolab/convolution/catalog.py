"""How each course kernel is launched. A new kernel needs one entry here."""

import difflib
import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from halolab import material
from halolab.convolution import option_rules as rules
from halolab.convolution.layer import Layer
from halolab.convolution.plans import Launch, Plan
from halolab.convolution.problems import (
    Arithmetic,
    Copy,
    Image,
    Problem,
    RowFilter,
    Signal,
    Transpose,
)
from halolab.errors import HalolabError
from halolab.runtime.limits import MAX_GRID, MAX_SHARED_BYTES

THREADS = 256
_C_TYPES = {"float32": "float", "float64": "double"}


class Description(NamedTuple):
    problem: type[Problem]
    describe: Callable[..., Plan]  # (file, problem, **options); options in capitals are defines


KERNELS: dict[str, Description] = {}


def plan(file: str, problem: Problem, **options: Any) -> Plan:
    """The launch of a course kernel for a problem, as in plan("2d/tiled.cu", image, TILE=32)."""
    if not isinstance(file, str) or file not in KERNELS:
        close = difflib.get_close_matches(str(file), KERNELS, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "Use halolab.load for files of your own."
        raise HalolabError(f"{file!r} is not a course kernel. {hint}")
    kind, describe = KERNELS[file]
    if not isinstance(problem, kind):
        raise HalolabError(f"{file} needs a problem of type {kind.__name__}, not {problem!r}.")
    known = list(inspect.signature(describe).parameters)[2:]
    if unknown := [name for name in options if name not in known]:
        raise HalolabError(
            f"{file} has no option {unknown[0]}. It has: {', '.join(known) or 'none'}."
        )
    options = {name: rules.checked_value(name, value) for name, value in options.items()}
    try:
        described = describe(file, problem, **options)
        for launch in described.launches:
            rules.fits_a_block(launch.block)
    except rules.Unsuitable as reason:
        given = ", ".join(f"{name}={value!r}" for name, value in options.items())
        raise HalolabError(f"{file} cannot take {given or problem}: {reason}.") from None
    return replace(described, options=options)


def library_plan(file: str, problem: Problem, **options: Any) -> Plan:
    """The same from the library's own copy of the kernel, which no edit in a course reaches."""
    return plan(file, problem, **options).with_files_from(material.LIBRARY_KERNELS)


def describes(
    kind: type[Problem], *files: str
) -> Callable[[Callable[..., Plan]], Callable[..., Plan]]:
    def register(describe: Callable[..., Plan]) -> Callable[..., Plan]:
        KERNELS.update(dict.fromkeys(files, Description(kind, describe)))
        return describe

    return register


def cover(length: int, piece: int) -> int:
    """How many pieces it takes to cover a length."""
    return -(-length // piece)


def launch_of(
    file: str, problem: Problem, grid: tuple[int, ...], block: tuple[int, ...], **details: Any
) -> Launch:
    """Kernels are named after their files: 2d/tiled.cu holds conv2d_tiled."""
    prefixes: dict[type, str] = {Signal: "conv1d_", Image: "conv2d_", Layer: "layer_"}
    function = prefixes.get(type(problem), "") + file.rpartition("/")[2].removesuffix(".cu")
    usual: dict[str, Any] = {"sizes": len(problem.sizes)}
    if len(problem.input_shapes) == 1:
        usual["arrays"] = ("in", "out")
    if isinstance(problem, Signal | Image) and "RADIUS" in details.get("defines", ()):
        usual["sizes"] -= 1
    return Launch(file, function, grid, block, **usual | details)


def single(
    file: str,
    problem: Problem,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    shared_mem: int = 0,
    **defines: Any,
) -> Plan:
    launch = launch_of(file, problem, grid, block, defines=defines, shared_mem=shared_mem)
    return Plan(problem, (launch,))


@describes(Copy, "1d/copy.cu")
@describes(Signal, "1d/basic.cu")
def _one_thread_each(file: str, p: Copy | Signal, threads: int = THREADS) -> Plan:
    return single(file, p, (cover(p.n, threads),), (threads,))


@describes(Arithmetic, "1d/arithmetic.cu")
def _arithmetic(file: str, p: Arithmetic) -> Plan:
    return single(file, p, (cover(p.n, THREADS),), (THREADS,), REAL=_C_TYPES[p.dtype])


@describes(Signal, "1d/fixed.cu", "1d/constant.cu")
def _fixed_1d(file: str, p: Signal, threads: int = THREADS) -> Plan:
    return single(file, p, (cover(p.n, threads),), (threads,), RADIUS=p.radius)


@describes(Signal, "1d/shared.cu", "1d/tiled.cu")
def _tiled_1d(file: str, p: Signal, TILE: int = THREADS) -> Plan:
    rules.fits_shared_memory(TILE + 2 * p.radius, p.dtype)
    return single(file, p, (cover(p.n, TILE),), (TILE,), RADIUS=p.radius, TILE=TILE)


@describes(Signal, "1d/staggered.cu")
def _staggered(file: str, p: Signal, SPREAD: int = 32) -> Plan:
    return single(file, p, (cover(p.n, THREADS),), (THREADS,), RADIUS=p.radius, SPREAD=SPREAD)


@describes(Signal, "1d/registers.cu")
def _registers_1d(file: str, p: Signal, COLS: int = 0) -> Plan:
    cols = COLS or (4 if p.radius <= 12 else 8)
    rules.multiple("COLS", cols, 4)
    rules.can_unroll(cols)
    return single(file, p, (cover(p.n, 128 * cols),), (128,), RADIUS=p.radius, COLS=cols)


def _over_image(p: Image | RowFilter | Transpose, across: int, down: int) -> tuple[int, int]:
    return cover(p.width, across), cover(p.height, down)


@describes(Image, "2d/basic.cu")
def _basic_2d(file: str, p: Image, across: int = 32, down: int = 8) -> Plan:
    return single(file, p, _over_image(p, across, down), (across, down))


@describes(Image, "2d/fixed.cu", "2d/constant.cu")
def _fixed_2d(file: str, p: Image, across: int = 32, down: int = 8) -> Plan:
    return single(file, p, _over_image(p, across, down), (across, down), RADIUS=p.radius)


@describes(Image, "2d/output_tile.cu", "2d/cached_halo.cu", "2d/tiled.cu")
def _output_tile(file: str, p: Image, TILE: int = 32) -> Plan:
    halo = 0 if file == "2d/cached_halo.cu" else 2 * p.radius
    rules.fits_a_block((TILE, TILE))
    rules.fits_shared_memory((TILE + halo) ** 2, p.dtype)
    return single(file, p, _over_image(p, TILE, TILE), (TILE, TILE), RADIUS=p.radius, TILE=TILE)


@describes(Image, "2d/input_tile.cu")
def _input_tile(file: str, p: Image, TILE: int = 32) -> Plan:
    if (step := TILE - 2 * p.radius) < 1:
        raise HalolabError(f"At radius {p.radius} a tile of {TILE} is all halo. Use a larger TILE.")
    return single(file, p, _over_image(p, step, step), (TILE, TILE), RADIUS=p.radius, TILE=TILE)


@describes(Image, "2d/registers.cu")
def _registers_2d(file: str, p: Image, ROWS: int = 0, COLS: int = 0, WIDE_LOADS: int = 1) -> Plan:
    # A wider filter needs a larger patch to pay for its halo.
    rows, cols = {1: (2, 4), 2: (4, 4), 3: (4, 8), 4: (3, 8), 5: (4, 8)}.get(
        max(1, p.radius), (6, 8)
    )
    rows, cols = ROWS or rows, COLS or cols
    rules.multiple("COLS", cols, 4)
    rules.can_unroll(rows * max(rows, cols))
    block = (64, 2) if p.radius <= 1 else (32, 4)
    grid = _over_image(p, block[0] * cols, block[1] * rows)
    return single(
        file, p, grid, block, RADIUS=p.radius, ROWS=rows, COLS=cols, WIDE_LOADS=WIDE_LOADS
    )


@describes(RowFilter, "2d/row_filter_direct.cu")
def _row_filter_direct(file: str, p: RowFilter) -> Plan:
    return single(file, p, _over_image(p, 32, 8), (32, 8), RADIUS=p.radius)


@describes(RowFilter, "2d/row_filter.cu")
def _row_filter(file: str, p: RowFilter, PAD: int = 1) -> Plan:
    rules.require(p.radius < 32, "the radius must be less than 32")
    rules.fits_shared_memory(32 * (64 + PAD), p.dtype)
    grid = _over_image(p, 64 - 2 * p.radius, 32)
    return single(file, p, grid, (32, 8), RADIUS=p.radius, PAD=PAD)


@describes(Transpose, "2d/transpose.cu")
def _transpose(file: str, p: Transpose, PAD: int = 1) -> Plan:
    rules.fits_shared_memory(32 * (32 + PAD), p.dtype)
    return single(file, p, _over_image(p, 32, 32), (32, 8), PAD=PAD)


@describes(Transpose, "2d/transpose_swizzled.cu")
def _swizzled(file: str, p: Transpose) -> Plan:
    return single(file, p, _over_image(p, 32, 32), (32, 8))


def layer_defines(p: Layer, fixed: bool = True) -> dict[str, Any]:
    defines = {"REAL": _C_TYPES[p.dtype]}
    return defines | ({"SIZES": ", ".join(map(str, p.struct))} if fixed else {})


_any_size = partial(layer_defines, fixed=False)


def _flat(file: str, p: Layer, threads: int, defines: dict[str, Any]) -> Plan:
    rules.can_unroll(defines.get("UNROLL", 1))
    return single(file, p, (cover(threads, THREADS),), (THREADS,), **defines)


@describes(Layer, "nchw/lanes_along_n.cu")
def _lanes_along_n(file: str, p: Layer) -> Plan:
    grid = p.P * p.Q, min(p.K, MAX_GRID[1])
    return single(file, p, grid, (min(p.N, THREADS),), **_any_size(p))


@describes(Layer, "nchw/lanes_along_q.cu")
def _lanes_along_q(file: str, p: Layer) -> Plan:
    grid = p.P, min(p.K, MAX_GRID[1]), min(p.N, MAX_GRID[2])
    return single(file, p, grid, (min(p.Q, THREADS),), **_any_size(p))


@describes(Layer, "nchw/flat.cu")
def _one_thread_per_output(file: str, p: Layer) -> Plan:
    return _flat(file, p, p.outputs, _any_size(p))


@describes(Layer, "nchw/shared_tile.cu")
def _shared_tile(file: str, p: Layer, side: int = 16) -> Plan:
    def cells(side: int) -> int:
        pairs = zip(p.stride, p.span, strict=True)
        return math.prod((side - 1) * step + span for step, span in pairs)

    itemsize = np.dtype(p.dtype).itemsize
    rules.fits_a_block((side, side))
    while side > 1 and cells(side) * itemsize > MAX_SHARED_BYTES:
        side //= 2
    rules.fits_shared_memory(cells(side), p.dtype)
    grid = (cover(p.Q, side) * cover(p.P, side) * p.K * p.N,)
    return single(file, p, grid, (side, side), cells(side) * itemsize, **_any_size(p))


@describes(Layer, "nchw/loop_order.cu")
def _loop_order(file: str, p: Layer, order: str = "crs", UNROLL: int = 1) -> Plan:
    if not isinstance(order, str) or sorted(order) != ["c", "r", "s"]:
        raise HalolabError(f'order must be the letters c, r and s, such as "rsc", not {order!r}.')
    loops = dict(zip(("OUTER", "MIDDLE", "INNER"), order, strict=True))
    return _flat(file, p, p.outputs, _any_size(p) | loops | {"UNROLL": UNROLL})


@describes(Layer, "nchw/hoisted_test.cu")
def _hoisted_test(file: str, p: Layer, UNROLL: int = 1) -> Plan:
    return _flat(file, p, p.outputs, _any_size(p) | {"UNROLL": UNROLL})


@describes(Layer, "nchw/fixed_sizes.cu", "nchw/sum_in_memory.cu")
def _fixed_sizes(file: str, p: Layer, UNROLL: int = 1) -> Plan:
    return _flat(file, p, p.outputs, layer_defines(p) | {"UNROLL": UNROLL})


@describes(Layer, "nchw/jam.cu")
def _jam(file: str, p: Layer, FILTERS: int = 8) -> Plan:
    rules.can_unroll(FILTERS)
    threads = p.groups * cover(p.K // p.groups, FILTERS) * p.N * p.P * p.Q
    return _flat(file, p, threads, layer_defines(p) | {"FILTERS": FILTERS})

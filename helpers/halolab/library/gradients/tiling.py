"""How tensor_filter.cu cuts up a filter gradient, and is launched. patches.cuh has the terms."""

import math
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from halolab.library.accumulators import TYPES, wgmma_defines
from halolab.library.gradients.parts import Defines, in_parts
from halolab.loading.modules import load
from halolab.plans.launch_functions import cover, solves
from halolab.problems.gradients import GradientByFilter
from halolab.problems.layer import Layer
from halolab.simulator.values import Array

FILE = "gradients/tensor_filter.cu"
UNIT_BYTES = 16


@dataclass(frozen=True)
class FilterTiling:
    WGMMA: int = 0  # 1 for Hopper's instruction, in place of mma.sync
    WARPS: int = 4  # a multiple of 4 with WGMMA
    TILES: int = 1  # of 16 rows, for each warp
    FILTERS: int = 16  # for each block; a multiple of 16
    BLOCKS: int = 1  # that an SM must hold
    IMAGES: int = 1  # of a patch
    ROWS: int = 1
    COLS: int = 16
    STAGES: int = 2  # patches that are in shared memory at once; at least 2
    PARTS: int = 1  # split-K: blocks that share each sum


class Halo(NamedTuple):
    """As in patches.cuh."""

    length: int
    lead: int
    pixel_step: int
    tap_step: int
    separate: int

    @classmethod
    def of(cls, pixels: int, taps: int, stride: int, dilation: int) -> "Halo":
        """The shorter of the two kinds."""
        whole = cls((pixels - 1) * stride + (taps - 1) * dilation + 1, 0, stride, dilation, 0)
        return whole if whole.length <= pixels * taps else cls(pixels * taps, 0, 1, pixels, pixels)


@lru_cache(maxsize=256)
def flattened(problem: GradientByFilter) -> GradientByFilter:
    """To a 1 x 1 filter, all pixels that follow each other in memory are one row.

    In NCHW, two of 16 bits are then moved as one float.
    """
    layer = problem.layer
    if not layer.is_pointwise:
        return problem
    images = 1 if problem.channels_last else layer.N
    row = layer.resized(N=images, H=1, W=layer.pixels // images)
    is_paired = layer.dtype != "float32" and not problem.channels_last and row.W % 2 == 0
    return GradientByFilter(row.resized(W=row.W // 2, dtype="float32") if is_paired else row)


class PatchLayout:
    """Every size that follows from a layer and a patch."""

    def __init__(self, problem: GradientByFilter, images: int, rows: int, cols: int) -> None:
        layer = problem.layer
        self.floats = problem.dtype == "float32"
        self.slice_pixels = 8 if self.floats else 16
        self.slices = cover(images * rows * cols, self.slice_pixels)
        self.count = cover(layer.N, images) * cover(layer.P, rows) * cover(layer.Q, cols)
        self.is_ragged = bool(layer.P % rows or layer.Q % cols)
        self.down = Halo.of(rows, layer.R, layer.stride[0], layer.dilation[0])
        self.across = Halo.of(cols, layer.S, layer.stride[1], layer.dilation[1])
        self.in_run = self.grad_run = 1
        if self.floats and not problem.channels_last:
            self._copy_in_runs(layer, rows, cols)
        # Short rows of single floats begin and end in the middle of a 32-byte sector.
        is_short = self.floats and not problem.channels_last and self.grad_run == 1
        self.overfetch = 7 / cols if is_short and cols < layer.Q else 0
        self.halo_rows = images * self.down.length
        self.positions = self.halo_rows * self.across.length

    def _copy_in_runs(self, layer: Layer, rows: int, cols: int) -> None:
        """A run must be aligned, and lie all inside an image or all outside."""
        in_rows = (rows * cols, layer.P * layer.Q) if cols == layer.Q else (cols, layer.Q)
        self.grad_run = math.gcd(4, *in_rows)
        if not self.across.separate:
            self.in_run = math.gcd(4, layer.W, cols * layer.stride[1] if cols < layer.Q else 0)
            lead = -layer.padding[1] % self.in_run
            length = cover(lead + self.across.length, self.in_run) * self.in_run
            self.across = self.across._replace(length=length, lead=lead)


@lru_cache(maxsize=1024)
def patch_layout(problem: GradientByFilter, images: int, rows: int, cols: int) -> PatchLayout:
    return PatchLayout(problem, images, rows, cols)


@lru_cache(maxsize=1024)
def _float_pitches(patch: PatchLayout, R: int, S: int) -> tuple[int, int, float]:
    """Of a row and of a line, padded for few bank conflicts; and the turns that a read takes."""
    run, (line, r, s) = patch.in_run, np.unravel_index(np.arange(72), (72, R, S))
    rows = patch.across.length + run * np.arange(1 if R == 1 else 3)[:, None]
    rows, lines = np.broadcast_arrays(rows, patch.halo_rows * rows + np.arange(0, 32, run))
    rows, lines = rows.reshape(-1, 1), lines.reshape(-1, 1)
    firsts = line * lines + r * patch.down.tap_step * rows + s * patch.across.tap_step
    words = np.sort((firsts[..., None] + patch.across.pixel_step * np.arange(4)).reshape(-1, 32))
    banks = 32 * np.arange(len(words))[:, None] + words % 32
    asked = np.bincount(banks[np.diff(words, prepend=-1) > 0], minlength=words.size)
    turns = asked.reshape(len(rows), -1, 32).max(2).mean(1)
    best = np.argmin(turns + lines[:, 0] / lines.min())
    return int(rows[best, 0]), int(lines[best, 0]), float(turns[best])


class TiledGradient:
    """Every size that follows from a flattened problem and a tiling."""

    def __init__(self, problem: GradientByFilter, tiling: FilterTiling) -> None:
        layer, self.problem, self.tiling = problem.layer, problem, tiling
        self.patch = patch = patch_layout(problem, tiling.IMAGES, tiling.ROWS, tiling.COLS)
        self.block_rows = 16 * tiling.TILES * tiling.WARPS
        line_channels = 1 if patch.floats else 8
        line_rows = line_channels * layer.R * layer.S
        all_lines = cover(layer.group_channels, line_channels)
        row_blocks = cover(all_lines * line_rows, self.block_rows)
        self.part_blocks = row_blocks * cover(layer.group_filters, tiling.FILTERS) * layer.groups
        latest_start = line_rows - math.gcd(line_rows, self.block_rows)
        self.lines = min(all_lines, cover(latest_start + self.block_rows, line_rows))

        if patch.floats:
            self.row_pitch, self.pitch, self.read_turns = _float_pitches(patch, layer.R, layer.S)
            self.input_units = cover(self.lines * self.pitch, 4)
            self.grad_units = 8 * cover(patch.slices, 4) * tiling.FILTERS
        else:
            self.row_pitch, self.pitch = patch.across.length, self.lines | 1
            self.read_turns = math.gcd(patch.across.pixel_step, 8)
            self.input_units = patch.positions * self.pitch
            self.grad_units = 8 * cover(tiling.FILTERS, 64) * 16 * patch.slices
        self.stage_bytes = UNIT_BYTES * (self.input_units + self.grad_units)

    def defines(self, dtype: str) -> Defines:
        """`dtype` is that of the arrays, before they were flattened."""
        return {
            **self.problem.layer.array_defines,
            **asdict(self.tiling),
            **self._product(dtype),
            "PAIRS": dtype != self.problem.dtype,
            "HALO_DOWN": ", ".join(map(str, self.patch.down)),
            "HALO_ACROSS": ", ".join(map(str, self.patch.across)),
            "IN_RUN": self.patch.in_run,
            "GRAD_RUN": self.patch.grad_run,
            "LINES": self.lines,
            "ROW_PITCH": self.row_pitch,
            "PITCH": self.pitch,
            "INPUT_UNITS": self.input_units,
            "GRAD_UNITS": self.grad_units,
        }

    def _product(self, dtype: str) -> dict[str, str]:
        if self.tiling.WGMMA:
            return wgmma_defines(self.tiling.FILTERS, dtype, True, transposed=not self.patch.floats)
        return {"MMA_TYPES": '"' + TYPES[dtype].replace(".", ".row.col.", 1) + '.f32"'}


@solves(GradientByFilter)
def launch(x: Array, grad: Array, problem: GradientByFilter, **options: int) -> Array:
    tiling = FilterTiling(**options)
    tiled = TiledGradient(flattened(problem), tiling)
    shared_bytes = tiling.STAGES * tiled.stage_bytes + UNIT_BYTES

    def multiply(defines: Defines, sums: Array) -> None:
        defines = defines | tiled.defines(problem.dtype)
        kernel = load(FILE, defines).get_function("tensor_filter_gradient")
        kernel.max_dynamic_shared_size_bytes = shared_bytes
        blocks = tiled.part_blocks * tiling.PARTS
        kernel(blocks, 32 * tiling.WARPS, (x, grad, sums), shared_mem=shared_bytes)

    return in_parts(problem, x, tiling.PARTS, not tiled.patch.floats, multiply)

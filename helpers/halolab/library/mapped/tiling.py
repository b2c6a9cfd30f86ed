"""How this folder's kernel cuts up a layer. tiles.cuh explains the terms."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from halolab.library.mapped import maps
from halolab.library.mapped.maps import ROW_BYTES, UNIT_BYTES
from halolab.plans.launch_functions import cover
from halolab.problems.core import MAX_ELEMENTS
from halolab.problems.tensor_layer import TensorLayer

PATCH = 8  # pixels down and across
_MOST_GATHERED = 200  # terms, whose places a lane keeps in registers
_MOST_HALO_TAPS = 25  # are unrolled


class InputMode(IntEnum):
    POINTWISE, IM2COL, HALO, GATHER = range(4)


@dataclass(frozen=True)
class MappedTiling:
    MODE: int = InputMode.POINTWISE
    TEAMS: int = 1  # of four warps
    TILES: int = 1  # of 64 pixels, for each team
    FILTERS: int = 64
    STAGES: int = 2
    SLOTS: int = 2  # panels of outputs that a warp has in shared memory
    KEEPS_WEIGHTS: int = 0  # 1 to load a block's weights only on its first turn
    BLOCKS: int = 1  # on an SM
    PROCESSORS: int = 1  # SMs


class MappedLayer:
    """Every size that follows from a layer and a tiling."""

    def __init__(self, layer: TensorLayer, tiling: MappedTiling) -> None:
        self.layer, self.tiling, self.mode = layer, tiling, InputMode(tiling.MODE)
        self.itemsize = np.dtype(layer.dtype).itemsize
        self.row, self.in_patches = ROW_BYTES // self.itemsize, self.mode >= InputMode.HALO
        self._share_out_the_outputs()
        self._lay_out_the_inputs()

        chunks, taps = cover(layer.C, self.row), layer.R * layer.S
        self.steps = chunks * (1 if self.in_patches else taps)
        self.term_rows = cover(layer.terms, self.row) if self.gathers else chunks * taps
        self.weight_slots = self.term_rows if tiling.KEEPS_WEIGHTS else tiling.STAGES
        self.panels = tiling.TILES * tiling.FILTERS // self.row  # of a warp on one turn
        slots = 4 * tiling.TEAMS * tiling.SLOTS
        rows = tiling.STAGES * tiling.TEAMS * tiling.TILES * self.input_rows
        rows += self.weight_slots * tiling.FILTERS + 16 * slots
        self.shared_bytes = ROW_BYTES * rows + 8 * (2 * tiling.STAGES + slots)

    @property
    def gathers(self) -> bool:
        return self.mode == InputMode.GATHER

    def _share_out_the_outputs(self) -> None:
        layer, tiling = self.layer, self.tiling
        patches = layer.N * cover(layer.P, PATCH) * cover(layer.Q, PATCH)
        self.pixels = patches * PATCH**2 if self.in_patches else layer.pixels
        self.block_pixels = 64 * tiling.TEAMS * tiling.TILES
        filter_blocks = cover(layer.K, tiling.FILTERS)
        self.all_turns = cover(self.pixels, self.block_pixels) * filter_blocks
        # To keep its weights, a block must come back to the same filters.
        step = filter_blocks if tiling.KEEPS_WEIGHTS else 1
        self.blocks = min(self.all_turns, max(tiling.BLOCKS * tiling.PROCESSORS // step, 1) * step)
        self.turns = cover(self.all_turns, self.blocks)

    def _lay_out_the_inputs(self) -> None:
        """`box` is what one copy moves, and a tile's inputs fill `input_rows`."""
        layer, unit = self.layer, UNIT_BYTES // self.itemsize
        rows, cols = ((PATCH - 1) * a + b for a, b in zip(layer.stride, layer.span, strict=True))
        self.row_pixels = layer.stride[1] if self.mode == InputMode.HALO else 1
        if self.gathers:
            self.lead = -layer.padding[1] * layer.C % unit
            cols = cover(self.lead + cols * layer.C, unit) * unit
            self.box = [cols, rows, 1]
        else:
            self.lead = -layer.padding[1] % self.row_pixels
            cols = cover(self.lead + cols, self.row_pixels)
            self.box = [self.row, *([cols, rows, 1] if self.in_patches else [self.block_pixels])]
        self.halo_cols = cols
        self.input_bytes = self.itemsize * (
            math.prod(self.box) if self.in_patches else 64 * self.row
        )
        self.input_rows = 8 * cover(self.input_bytes, 8 * ROW_BYTES)

    @property
    def is_possible(self) -> bool:
        """Whether tensor maps can describe the arrays, and wgmma take what they hold."""
        layer, tiling = self.layer, self.tiling
        runs = layer.K, layer.W * layer.C if self.gathers else layer.C
        return (
            maps.holds_operands(layer, *runs)
            and (layer.weights_last or layer.R == layer.S == 1 or self.gathers)
            and max(self.box) <= maps.LONGEST_BOX
            and self.pixels <= MAX_ELEMENTS
            and tiling.FILTERS % self.row == 0
            and min(tiling.STAGES, tiling.SLOTS) >= 2
            and (bool(tiling.KEEPS_WEIGHTS) or not self.in_patches)
            and self._suits_the_mode
        )

    @property
    def _suits_the_mode(self) -> bool:
        layer, across = self.layer, self.layer.stride[1]
        match self.mode:
            case InputMode.POINTWISE:
                return layer.is_pointwise
            case InputMode.IM2COL:
                return not layer.is_pointwise and maps.can_gather_windows(layer)
            case InputMode.HALO:
                # An instruction takes two units, and both must be of one pixel.
                is_whole = layer.C * self.itemsize % (2 * UNIT_BYTES) == layer.W % across == 0
                fits_rows = across == 1 or (is_whole and across * layer.C <= self.row)
                return fits_rows and 1 < layer.R * layer.S <= _MOST_HALO_TAPS
            case InputMode.GATHER:
                is_short = layer.terms <= _MOST_GATHERED and layer.C * self.itemsize <= UNIT_BYTES
                return is_short and self.tiling.TILES == 1

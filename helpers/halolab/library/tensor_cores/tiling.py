"""How the kernels of this folder cut up a layer. sizes.cuh explains the terms."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from halolab.plans import option_rules as rules
from halolab.plans.launch_functions import cover
from halolab.problems.core import MAX_ELEMENTS
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime.tensor_maps import MapLayout

UNIT_BYTES = 16
_LOADER_REGISTERS = 56
_FORMATS = {"float16": "FLOAT16", "bfloat16": "BFLOAT16", "tf32": "TF32", None: "SPLIT"}


class TensorTiling(NamedTuple):
    WGMMA: int = 0  # 1 for Hopper's instruction, in place of mma.sync
    WARPS: int = 4
    TILES: int = 1  # of 16 pixels, for each warp
    FILTERS: int = 32  # for each block
    UNITS: int = 4  # of 16 bytes, in a chunk of channels
    STRIP: int = 0  # the width of a strip of outputs; 0 fetches inputs anew for each tap
    STEP_TAPS: int = 1  # one, or whole rows of the filter
    STAGES: int = 2  # steps whose weights are in shared memory at once
    BATCH: int = 2  # slices whose inputs are read together
    PARTS: int = 1  # split-K: blocks that share each sum
    PACKED: int = 1  # 1 to prepare the weights in a launch of their own
    BLOCKS: int = 1  # that an SM's registers must hold
    PRODUCER: int = 0  # 1 for hopper.cu, where four more warps do the loading
    LATE: int = 0  # 1 to begin a step while the tensor cores finish the last
    TRANSPOSES: int = 0  # 1 to store NCHW outputs by way of shared memory
    SHORT: int = 0  # 1 for SHORT_SPLIT

    @property
    def options(self) -> dict[str, int]:
        """The fields that differ from their defaults."""
        usual = self._field_defaults
        return {name: value for name, value in self._asdict().items() if value != usual[name]}


class TiledTensorLayer:
    """Every size that follows from a layer and a tiling."""

    def __init__(self, layer: TensorLayer, tiling: TensorTiling) -> None:
        self.layer, self.tiling = layer, tiling
        self._share_out_the_sums()
        self._share_out_the_outputs()
        self._lay_out_the_inputs()
        self._lay_out_the_weights()
        self._share_out_the_registers()
        self.shared_bytes = self._shared_bytes(self.stages)

    def _share_out_the_sums(self) -> None:
        layer, tiling = self.layer, self.tiling
        self.chunks = cover(layer.group_channels, tiling.UNITS * unit_channels(layer))
        self.chunk_steps = cover(layer.R * layer.S, tiling.STEP_TAPS)
        self.step_slices = cover(tiling.STEP_TAPS * tiling.UNITS, 2)
        self.batches = cover(self.step_slices, tiling.BATCH)  # in a step
        self.parts = cover(self.chunks, cover(self.chunks, tiling.PARTS))  # none is left idle
        self.steps = cover(self.chunks, self.parts) * self.chunk_steps  # of one block
        self.stages = min(tiling.STAGES, self.steps)

    def _share_out_the_outputs(self) -> None:
        layer, tiling = self.layer, self.tiling
        P, Q = layer.P, layer.Q
        self.block_pixels = 16 * tiling.TILES * tiling.WARPS
        self.strip = tiling.STRIP or Q
        self.strips = layer.N * cover(Q, self.strip)
        pixel_blocks = cover(self.strips * P * self.strip, self.block_pixels)
        self.filter_blocks = layer.groups * cover(layer.group_filters, tiling.FILTERS)
        self.blocks = pixel_blocks * self.filter_blocks * self.parts

        self._result_type = layer.c_type if self.parts == 1 else "float"
        self.result_bytes = 4 if self._result_type == "float" else 2
        self._transposed_filters = math.gcd(tiling.FILTERS, 64) if tiling.TRANSPOSES else 0
        # A tile's eight neighbouring pixels may fill only parts of 32-byte sectors.
        run = P * Q if self.strip == Q else math.gcd(self.strip, Q)
        self.stores_ragged = not layer.channels_last and (run % 8 != 0 or self.result_bytes == 2)

    def _lay_out_the_inputs(self) -> None:
        layer, tiling = self.layer, self.tiling
        self.positions = self.block_pixels  # the most that any block holds
        if tiling.STRIP:
            self.positions = _positions(layer, self.strip, self.block_pixels)
        self.input_in_units = layer.channels_last and _holds_units(layer)
        self.planar = not layer.has_narrow_operands and not self.input_in_units
        in_rows = self.planar and not layer.channels_last and not tiling.STRIP
        self.input_in_quads = in_rows and layer.is_pointwise and layer.H * layer.W % 4 == 0

        # An odd multiple of 8 floats, or an odd number of units.
        self.pitch = (cover(self.positions, 8) | 1) * 8 if self.planar else tiling.UNITS | 1
        rows = tiling.UNITS if self.planar else self.positions
        self.buffer_bytes = UNIT_BYTES * self.pitch * rows
        is_reused = tiling.STRIP or (layer.R == layer.S == 1 and tiling.PRODUCER)
        self.keeps_sources = bool(is_reused) and self.steps > self.chunk_steps

    def _lay_out_the_weights(self) -> None:
        layer, tiling = self.layer, self.tiling
        in_runs = layer.weights_last or layer.R == layer.S == 1
        self.weights_in_units = in_runs and _holds_units(layer)
        widest_run = UNIT_BYTES // self.result_bytes
        self.run = math.gcd(widest_run, tiling.FILTERS // 4) if layer.channels_last else 2
        can_map = self.weights_in_units and layer.group_filters % (4 * self.run) == 0
        self.maps_weights = can_map and tiling.UNITS > 1 and tiling.PRODUCER > tiling.PACKED
        pieces = 1 if layer.precision else 2
        piece_units = 2 * self.step_slices * self.tiling.FILTERS
        self.stage_bytes = UNIT_BYTES * pieces * piece_units
        self.weight_units = self.filter_blocks * self.chunks * self.chunk_steps * piece_units
        self.packed_bytes = UNIT_BYTES * pieces * self.weight_units

    def _share_out_the_registers(self) -> None:
        tiling = self.tiling
        self.threads = 32 * tiling.WARPS + (128 if tiling.PRODUCER else 0)
        warps = cover(self.threads // 32 * tiling.BLOCKS, 4)  # in each quarter of a processor
        self.even_registers = min(512 // warps // 8 * 8, 248)  # what each thread starts with
        # A thread that multiplies may use more, once those that load have handed theirs over.
        self.registers = self.even_registers
        if tiling.PRODUCER and _LOADER_REGISTERS < self.even_registers <= 168:
            self.registers += (self.even_registers - _LOADER_REGISTERS) * 4 // tiling.WARPS // 8 * 8

    def _buffers(self, stages: int) -> int:
        """Of inputs: one in use, and those that the steps loaded ahead belong to."""
        buffer_steps = self.chunk_steps if self.tiling.STRIP else 1
        return min(1 + cover(stages - 1, buffer_steps), self.steps // buffer_steps)

    def _data_units(self, stages: int) -> int:
        sources = 4 * self.positions if self.keeps_sources else 0
        operands = stages * self.stage_bytes + self._buffers(stages) * self.buffer_bytes + sources
        sums = 4 * self._transposed_filters * (self.block_pixels + 4)
        return cover(max(operands, sums), UNIT_BYTES)

    def _shared_bytes(self, stages: int) -> int:
        barriers = 16 * stages if self.tiling.PRODUCER else 0
        return UNIT_BYTES * self._data_units(stages) + barriers

    def stages_within(self, room: int, most: int) -> int:
        return next((n for n in range(most, 2, -1) if self._shared_bytes(n) <= room), 2)

    def check(self) -> None:
        layer, tiling = self.layer, self.tiling
        rules.require(tiling.UNITS in (1, 2, 4, 8, 16), "UNITS must be 1, 2, 4, 8 or 16")
        rules.require(
            tiling.FILTERS == 8 or (tiling.FILTERS % 16 == 0 and tiling.FILTERS <= 256),
            "FILTERS must be 8, or a multiple of 16 up to 256",
        )
        rules.multiple("WARPS", tiling.WARPS, 4 if tiling.WGMMA else 1)
        in_rows = tiling.STEP_TAPS % layer.S == 0 and layer.R * layer.S % tiling.STEP_TAPS == 0
        rules.require(
            tiling.STEP_TAPS == 1 or (in_rows and tiling.STRIP > 0),
            "STEP_TAPS must be 1 or, with a STRIP, whole rows that divide the filter",
        )
        rules.require(tiling.STAGES >= 2, "STAGES must be at least 2")
        rules.require(bool(tiling.PACKED or layer.precision), "split weights must be PACKED")
        rules.require(tiling.TILES in (1, 2, 4), "TILES must be 1, 2 or 4")
        rules.require(not (tiling.TRANSPOSES and layer.channels_last), "only NCHW TRANSPOSES")
        if tiling.PRODUCER:
            is_ready = tiling.PACKED or (self.weights_in_units and layer.has_narrow_operands)
            is_ready = is_ready or self.maps_weights
            rules.require(bool(tiling.WGMMA and is_ready), "a PRODUCER needs WGMMA and PACKED")
        rules.require(
            not tiling.LATE or bool(tiling.PRODUCER and layer.precision),
            "LATE needs a PRODUCER and a precision",
        )
        rules.require(not (tiling.SHORT and layer.precision), "SHORT is for no precision")
        rules.can_unroll(self.step_slices * tiling.TILES)
        numbered = self.strips * math.prod(_strip_shape(layer, self.strip)) if tiling.STRIP else 0
        rules.require(
            max(numbered, self.packed_bytes // 4, self.parts * layer.outputs) <= MAX_ELEMENTS,
            "its indices would not fit 32 bits",
        )

    @property
    def weight_map(self) -> MapLayout:
        """Its middle axes put the filters in the order of weights.cuh's row_of_filter."""
        layer, tiling, run = self.layer, self.tiling, self.run
        row = min(tiling.UNITS, 8) * unit_channels(layer)
        return MapLayout(
            format=str(layer.precision),
            sizes=[layer.terms, 2, 4, run // 2, layer.K // (4 * run)],
            strides=[layer.terms * filters for filters in (1, run, 2, 4 * run)],
            box=[row, 2, 4, run // 2, tiling.FILTERS // (4 * run)],
            is_swizzled=True,
        )

    @property
    def _layer_defines(self) -> dict[str, object]:
        return dict(self.layer.array_defines)

    @property
    def pack_defines(self) -> dict[str, object]:
        layer, tiling = self.layer, self.tiling
        return self._layer_defines | {
            "FORMAT": "SHORT_SPLIT" if tiling.SHORT else _FORMATS[layer.precision],
            "FILTERS": tiling.FILTERS,
            "UNITS": tiling.UNITS,
            "STEP_TAPS": tiling.STEP_TAPS,
            "RUN": self.run,
            "WEIGHTS_LAST": layer.weights_last,
            "WEIGHTS_IN_UNITS": self.weights_in_units,
        }

    @property
    def add_defines(self) -> dict[str, object]:
        return self._layer_defines | {
            "PARTS": self.parts,
            "CHANNELS_LAST": self.layer.channels_last,
        }

    @property
    def defines(self) -> dict[str, object]:
        layer, tiling = self.layer, self.tiling
        return {
            **{name: value for name, value in tiling._asdict().items() if name != "SHORT"},
            **self.pack_defines,
            **(self._wgmma_defines if tiling.WGMMA else {}),
            "CHANNELS_LAST": layer.channels_last,
            "RESULT": self._result_type,
            "PARTS": self.parts,
            **(self._producer_defines if tiling.PRODUCER else {}),
            "STAGES": self.stages,
            "TRANSPOSED_FILTERS": self._transposed_filters or 8,
            "HALO": tiling.STRIP > 0,
            "STRIP": self.strip,
            "POSITIONS": self.positions,
            "BUFFERS": self._buffers(self.stages),
            "KEEPS_SOURCES": self.keeps_sources,
            "PLANAR": self.planar,
            "PITCH": self.pitch,
            "INPUT_IN_UNITS": self.input_in_units,
            "INPUT_IN_QUADS": self.input_in_quads,
        }

    @property
    def _producer_defines(self) -> dict[str, int]:
        gains = self.registers > self.even_registers
        return {
            "MAPS_WEIGHTS": self.maps_weights,
            "DATA_UNITS": self._data_units(self.stages),
            "REGISTERS": min(self.registers, 248) if gains else 0,
            "LOADER_REGISTERS": _LOADER_REGISTERS,
        }

    @property
    def _wgmma_defines(self) -> dict[str, str]:
        """The instruction names each of a lane's accumulators, which no C macro can list."""
        filters, count = self.tiling.FILTERS, self.tiling.FILTERS // 2
        names = [f"%{number}" for number in range(count + 6)]
        sums, inputs = ", ".join(names[:count]), ", ".join(names[count:-2])
        descriptor, keeps_sums = names[-2:]
        return {
            "WGMMA_SHAPE": f'"m64n{filters}"',
            "WGMMA_OPERANDS": f'" {{{sums}}}, {{{inputs}}}, {descriptor}, {keeps_sums}"',
            "WGMMA_WRITES": ", ".join(f'"=f"(sum[{i}])' for i in range(count)),
            "WGMMA_UPDATES": ", ".join(f'"+f"(sum[{i}])' for i in range(count)),
        }


def unit_channels(layer: TensorLayer) -> int:
    return 8 if layer.has_narrow_operands else 4


def _strip_shape(layer: TensorLayer, width: int) -> tuple[int, int]:
    """The rows and columns of a strip's padded input."""
    (down, across), (rows, cols) = layer.stride, layer.span
    return (layer.P - 1) * down + rows, (width - 1) * across + cols


@lru_cache(maxsize=256)
def _positions(layer: TensorLayer, width: int, block_pixels: int) -> int:
    rows, cols = _strip_shape(layer, width)
    strip_pixels = layer.P * width
    pixels = layer.N * cover(layer.Q, width) * strip_pixels
    period = math.lcm(strip_pixels, block_pixels)
    first = np.arange(0, min(pixels, period), block_pixels, dtype=np.int64)
    strip, within = np.divmod(
        np.minimum([first, first + block_pixels - 1], pixels - 1), strip_pixels
    )
    p, q = np.divmod(within, width)
    start, end = (strip * rows + p * layer.stride[0]) * cols + q * layer.stride[1]
    return int((end - start).max()) + (layer.span[0] - 1) * cols + layer.span[1]


def _holds_units(layer: TensorLayer) -> bool:
    """Whether neighbouring channels can be copied 16 bytes at a time, just as they are."""
    is_operand = not layer.has_narrow_operands or layer.dtype == layer.precision
    return is_operand and layer.group_channels % unit_channels(layer) == 0

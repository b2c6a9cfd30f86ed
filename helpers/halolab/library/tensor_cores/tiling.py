"""How the kernels of this folder cut up a layer. sizes.cuh explains the terms."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache

import numpy as np

from halolab.plans import option_rules as rules
from halolab.plans.launch_functions import cover
from halolab.problems.core import MAX_ELEMENTS
from halolab.problems.tensor_layer import TensorLayer

UNIT_BYTES = 16
_LOADER_REGISTERS = 56
_FORMATS = {"float16": "FLOAT16", "tf32": "TF32", None: "SPLIT"}


@dataclass(frozen=True)
class TensorTiling:
    WGMMA: int = 0  # 1 for Hopper's instruction, in place of mma.sync
    WARPS: int = 4
    TILES: int = 1  # of 16 pixels, for each warp
    FILTERS: int = 32  # for each block
    UNITS: int = 4  # of 16 bytes, in a chunk of channels
    STRIP: int = 0  # the width of a strip of outputs; 0 fetches inputs anew for each tap
    STEP_TAPS: int = 1  # one, or whole rows of the filter
    STAGES: int = 2  # steps whose weights are in shared memory at once
    BATCH: int = 2  # slices whose inputs are read together
    PARTS: int = 1  # blocks that share each sum
    PACKED: int = 1  # 1 to prepare the weights in a launch of their own
    BLOCKS: int = 1  # that a multiprocessor's registers must hold
    PRODUCER: int = 0  # 1 for hopper.cu, where four more warps do the loading
    LATE: int = 0  # 1 to begin a step while the tensor cores finish the last
    TRANSPOSES: int = 0  # 1 to store NCHW outputs by way of shared memory
    SHORT: int = 0  # 1 for SHORT_SPLIT

    @property
    def options(self) -> dict[str, int]:
        """The fields that differ from their defaults."""
        usual = asdict(TensorTiling())
        return {name: value for name, value in asdict(self).items() if value != usual[name]}


@dataclass(frozen=True)
class TiledTensorLayer:
    layer: TensorLayer
    tiling: TensorTiling

    @cached_property
    def threads(self) -> int:
        return 32 * self.tiling.WARPS + (128 if self.tiling.PRODUCER else 0)

    @cached_property
    def block_pixels(self) -> int:
        return 16 * self.tiling.TILES * self.tiling.WARPS

    @cached_property
    def strip(self) -> int:
        return self.tiling.STRIP or self.layer.Q

    @cached_property
    def strips(self) -> int:
        return self.layer.N * cover(self.layer.Q, self.strip)

    @cached_property
    def pixel_blocks(self) -> int:
        return cover(self.strips * self.layer.P * self.strip, self.block_pixels)

    @cached_property
    def filter_blocks(self) -> int:
        return self.layer.groups * cover(self.layer.group_filters, self.tiling.FILTERS)

    @cached_property
    def blocks(self) -> int:
        return self.pixel_blocks * self.filter_blocks * self.parts

    @cached_property
    def chunks(self) -> int:
        return cover(self.layer.group_channels, self.tiling.UNITS * unit_channels(self.layer))

    @cached_property
    def chunk_steps(self) -> int:
        return self.layer.R * self.layer.S // self.tiling.STEP_TAPS

    @cached_property
    def step_slices(self) -> int:
        return cover(self.tiling.STEP_TAPS * self.tiling.UNITS, 2)

    @cached_property
    def batches(self) -> int:
        """In a step."""
        return cover(self.step_slices, self.tiling.BATCH)

    @cached_property
    def result_bytes(self) -> int:
        return 2 if self._result_type == "__half" else 4

    @cached_property
    def stores_ragged(self) -> bool:
        """Whether a tile's eight neighbouring pixels would fill only parts of 32-byte sectors."""
        layer = self.layer
        run = layer.P * layer.Q if self.strip == layer.Q else math.gcd(self.strip, layer.Q)
        return not layer.channels_last and (run % 8 != 0 or self.result_bytes == 2)

    @cached_property
    def parts(self) -> int:
        """About as many as were asked for, with none left idle."""
        return cover(self.chunks, cover(self.chunks, self.tiling.PARTS))

    @cached_property
    def steps(self) -> int:
        """Of one block."""
        return cover(self.chunks, self.parts) * self.chunk_steps

    @cached_property
    def stages(self) -> int:
        return min(self.tiling.STAGES, self.steps)

    def _buffers(self, stages: int) -> int:
        """Of inputs: one in use, and those that the steps loaded ahead belong to."""
        buffer_steps = self.chunk_steps if self.tiling.STRIP else 1
        return min(1 + cover(stages - 1, buffer_steps), self.steps // buffer_steps)

    @cached_property
    def positions(self) -> int:
        """The most that any block holds."""
        if not self.tiling.STRIP:
            return self.block_pixels
        return _positions(self.layer, self.strip, self.block_pixels)

    @cached_property
    def input_in_units(self) -> bool:
        return self.layer.channels_last and _holds_units(self.layer)

    @cached_property
    def weights_in_units(self) -> bool:
        layer = self.layer
        return (layer.weights_last or layer.R == layer.S == 1) and _holds_units(layer)

    @cached_property
    def planar(self) -> bool:
        return self.layer.precision != "float16" and not self.input_in_units

    @cached_property
    def input_in_quads(self) -> bool:
        layer = self.layer
        is_pointwise = (layer.span, layer.stride, layer.padding) == ((1, 1), (1, 1), (0, 0))
        in_rows = self.planar and not layer.channels_last and not self.tiling.STRIP
        return in_rows and is_pointwise and layer.H * layer.W % 4 == 0

    @cached_property
    def pitch(self) -> int:
        """An odd multiple of 8 floats, or an odd number of units."""
        return (cover(self.positions, 8) | 1) * 8 if self.planar else self.tiling.UNITS | 1

    @cached_property
    def buffer_bytes(self) -> int:
        return UNIT_BYTES * self.pitch * (self.tiling.UNITS if self.planar else self.positions)

    @cached_property
    def _piece_units(self) -> int:
        return 2 * self.step_slices * self.tiling.FILTERS

    @cached_property
    def _pieces(self) -> int:
        return 1 if self.layer.precision else 2

    @cached_property
    def stage_bytes(self) -> int:
        return UNIT_BYTES * self._pieces * self._piece_units

    @cached_property
    def keeps_sources(self) -> bool:
        is_pointwise = self.layer.R == self.layer.S == 1
        is_reused = self.tiling.STRIP or (is_pointwise and self.tiling.PRODUCER)
        return bool(is_reused) and self.steps > self.chunk_steps

    @cached_property
    def _transposed_filters(self) -> int:
        return math.gcd(self.tiling.FILTERS, 64) if self.tiling.TRANSPOSES else 0

    def _data_units(self, stages: int) -> int:
        sources = 4 * self.positions if self.keeps_sources else 0
        operands = stages * self.stage_bytes + self._buffers(stages) * self.buffer_bytes + sources
        sums = 4 * self._transposed_filters * (self.block_pixels + 4)
        return cover(max(operands, sums), UNIT_BYTES)

    def _shared_bytes(self, stages: int) -> int:
        barriers = 16 * stages if self.tiling.PRODUCER else 0
        return UNIT_BYTES * self._data_units(stages) + barriers

    @cached_property
    def shared_bytes(self) -> int:
        return self._shared_bytes(self.stages)

    def stages_within(self, room: int, most: int) -> int:
        return next((n for n in range(most, 2, -1) if self._shared_bytes(n) <= room), 2)

    @cached_property
    def even_registers(self) -> int:
        """What each thread starts with, at most."""
        warps = cover(self.threads // 32 * self.tiling.BLOCKS, 4)  # in each quarter of a processor
        return min(512 // warps // 8 * 8, 248)

    @cached_property
    def registers(self) -> int:
        """What a thread that multiplies may use, once those that load have handed theirs over."""
        even = self.even_registers
        if not self.tiling.PRODUCER or even > 168 or even <= _LOADER_REGISTERS:
            return even
        return even + (even - _LOADER_REGISTERS) * 4 // self.tiling.WARPS // 8 * 8

    @cached_property
    def weight_units(self) -> int:
        return self.filter_blocks * self.chunks * self.chunk_steps * self._piece_units

    @cached_property
    def packed_bytes(self) -> int:
        return UNIT_BYTES * self._pieces * self.weight_units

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
            is_ready = tiling.PACKED or (self.weights_in_units and layer.precision == "float16")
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

    @cached_property
    def _result_type(self) -> str:
        return self.layer.c_type if self.parts == 1 else "float"

    @cached_property
    def _layer_defines(self) -> dict[str, object]:
        return {name: self.layer.defines[name] for name in ("REAL", "SIZES")}

    @cached_property
    def pack_defines(self) -> dict[str, object]:
        layer, tiling = self.layer, self.tiling
        widest_run = UNIT_BYTES // self.result_bytes
        return self._layer_defines | {
            "FORMAT": "SHORT_SPLIT" if tiling.SHORT else _FORMATS[layer.precision],
            "FILTERS": tiling.FILTERS,
            "UNITS": tiling.UNITS,
            "STEP_TAPS": tiling.STEP_TAPS,
            "RUN": math.gcd(widest_run, tiling.FILTERS // 4) if layer.channels_last else 2,
            "WEIGHTS_LAST": layer.weights_last,
            "WEIGHTS_IN_UNITS": self.weights_in_units,
        }

    @cached_property
    def add_defines(self) -> dict[str, object]:
        return self._layer_defines | {
            "PARTS": self.parts,
            "CHANNELS_LAST": self.layer.channels_last,
        }

    @cached_property
    def defines(self) -> dict[str, object]:
        layer, tiling = self.layer, self.tiling
        return {
            **{name: value for name, value in asdict(tiling).items() if name != "SHORT"},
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

    @cached_property
    def _producer_defines(self) -> dict[str, int]:
        gains = self.registers > self.even_registers
        return {
            "DATA_UNITS": self._data_units(self.stages),
            "REGISTERS": min(self.registers, 248) if gains else 0,
            "LOADER_REGISTERS": _LOADER_REGISTERS,
        }

    @cached_property
    def _wgmma_defines(self) -> dict[str, str]:
        """The instruction names each of a lane's sums, which no C macro can count out."""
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
    return 8 if layer.precision == "float16" else 4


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
    is_operand = layer.precision != "float16" or layer.dtype == "float16"
    return is_operand and layer.group_channels % unit_channels(layer) == 0

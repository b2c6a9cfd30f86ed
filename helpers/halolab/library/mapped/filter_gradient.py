"""How filter_gradient.cu is launched, and which of its tilings could suit a layer."""

import math
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import cast

import numpy as np

from halolab.library.accumulators import wgmma_defines
from halolab.library.candidate import Candidate
from halolab.library.gradients.parts import MOST_PARTS_BYTES, Defines, in_parts
from halolab.library.mapped import maps
from halolab.loading.modules import load
from halolab.plans.launch_functions import cover, solves
from halolab.problems.gradients import GradientByFilter
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime.cards import Card
from halolab.runtime.tensor_maps import TensorMap
from halolab.simulator.values import Array

FILE = "mapped/filter_gradient.cu"
_BARRIER_BYTES, _MOST_STAGES = 16, 8
# The first four fields of a tiling.
_NARROW_SHAPES = [(k, terms, terms, 64) for k, terms in product((64, 128), (64, 128, 192, 256))]
_TF32_SHAPES = [(*shape, 32, 32) for shape in ((64, 128), (128, 64), (128, 192), (64, 288))]
_TF32_SHAPES += [(*shape, 64, 32) for shape in ((128, 128), (64, 256), (256, 64))]


@dataclass(frozen=True)
class PanelTiling:
    FILTERS: int  # of a block
    TERMS: int
    WARP_TERMS: int
    STEP: int  # pixels
    STAGES: int = 2
    PARTS: int = 1  # split-K: blocks that share each sum


class PanelledLayer:
    """Every size that follows from a layer and a tiling."""

    def __init__(self, layer: TensorLayer, tiling: PanelTiling) -> None:
        self.layer, self.tiling, itemsize = layer, tiling, np.dtype(layer.dtype).itemsize
        self.row, self.uses_wgmma = maps.ROW_BYTES // itemsize, itemsize == 2
        self.tiles = 1 if self.uses_wgmma else 4
        self.warps = tiling.FILTERS // (16 * self.tiles) * tiling.TERMS // tiling.WARP_TERMS
        terms = layer.R * layer.S * cover(layer.C, self.row) * self.row
        self.part_blocks = cover(layer.K, tiling.FILTERS) * cover(terms, tiling.TERMS)
        self.steps = cover(layer.pixels, tiling.STEP)
        self.stage_bytes = itemsize * tiling.STEP * (tiling.FILTERS + tiling.TERMS) + _BARRIER_BYTES


@solves(GradientByFilter)
def launch(x: Array, grad: Array, problem: GradientByFilter, **options: int) -> Array:
    layer, tiling = cast(TensorLayer, problem.layer), PanelTiling(**options)
    cut = PanelledLayer(layer, tiling)
    box, shared_bytes = [cut.row, tiling.STEP], tiling.STAGES * cut.stage_bytes
    inputs = TensorMap(x, maps.of_taps(layer, box))
    grads = TensorMap(grad, maps.dense(layer.precision, [layer.K, layer.pixels], box))

    def multiply(defines: Defines, sums: Array) -> None:
        defines = defines | asdict(tiling) | {"TILES": cut.tiles, "WGMMA": cut.uses_wgmma}
        defines |= wgmma_defines(tiling.TERMS, layer.dtype, transposed=True)
        module = load(FILE, defines | {"IS_POINTWISE": layer.is_pointwise})
        kernel = module.get_function("mapped_filter_gradient")
        kernel.max_dynamic_shared_size_bytes = shared_bytes
        blocks, threads = cut.part_blocks * tiling.PARTS, 32 * cut.warps + 32
        kernel(blocks, threads, (inputs, grads, sums), shared_mem=shared_bytes)

    return in_parts(problem, x, tiling.PARTS, True, multiply)


def candidates(problem: GradientByFilter, card: Card) -> list[Candidate]:
    """The likeliest first. Empty if the card or the layer does not suit."""
    layer = problem.layer
    if not (card.has_wgmma and isinstance(layer, TensorLayer) and _can_be_mapped(layer)):
        return []
    shapes = _TF32_SHAPES if layer.dtype == "float32" else _NARROW_SHAPES
    cuts = (_fitted(layer, PanelTiling(*shape), card) for shape in shapes)
    ranked = sorted(cuts, key=lambda cut: _cycles(cut, card.processors))
    return [Candidate(FILE, asdict(cut.tiling)) for cut in ranked]


def _can_be_mapped(layer: TensorLayer) -> bool:
    has_maps = maps.holds_operands(layer, layer.C, layer.K) and maps.can_gather_windows(layer)
    return has_maps and (layer.weights_last or layer.R == layer.S == 1)


def _fitted(layer: TensorLayer, shape: PanelTiling, card: Card) -> PanelledLayer:
    """Longer steps if three stages of them fit, and as many parts as fill the GPU."""
    cut, room = PanelledLayer(layer, replace(shape, STEP=2 * shape.STEP)), card.room(1)
    if room < 3 * cut.stage_bytes:
        cut = PanelledLayer(layer, shape)
    most = min(cut.steps, MOST_PARTS_BYTES // (4 * layer.K * layer.terms))
    parts = max(1, min(card.processors // cut.part_blocks, most))
    stages = min(room // cut.stage_bytes, _MOST_STAGES)
    return PanelledLayer(layer, replace(cut.tiling, STAGES=stages, PARTS=parts))


def _cycles(cut: PanelledLayer, processors: int) -> float:
    """Roughly an H100's, on its busiest SM. They serve only to put tilings in order."""
    tiling, balance = cut.tiling, cut.warps / (4 * cover(cut.warps, 4))
    sums, blocks = tiling.FILTERS * tiling.TERMS, cut.part_blocks * tiling.PARTS
    products = sums * tiling.STEP / (2000 if cut.uses_wgmma else 650 * balance)
    one = cover(cut.steps, tiling.PARTS) * math.hypot(products, cut.stage_bytes / 80) + sums / 5
    return cover(blocks, processors) * one + (3000 + blocks * sums / 400) * (tiling.PARTS > 1)

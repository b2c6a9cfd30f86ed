"""Tilings of fourier/layer.cu that could beat summing a layer's terms, the likeliest first.

The costs are rough microseconds on an H100. They only put kernels in order: none is ever shown.
"""

from dataclasses import asdict, replace
from functools import lru_cache
from itertools import product

from halolab.convolution.fourier_tiles import SIDES, TiledLayer, Tiling, good_outputs
from halolab.convolution.launch_functions import cover
from halolab.convolution.layer import Layer
from halolab.ops.cards import Card
from halolab.ops.choice import Choice

FILE = "fourier/layer.cu"
_MOST_SCRATCH_BYTES = 1 << 30
_TILE_SIZES = 2
_LEAST_TAPS = 16
_LEAST_FLOPS = 1_000_000_000
_BYTES_PER_US, _FLOPS_PER_US, _LAUNCHES_US = 2.6e6, 45e6, 10


@lru_cache(maxsize=1024)
def candidates(layer: Layer, card: Card) -> list[tuple[float, Choice]]:
    """Each with its cost. Empty for most layers."""
    is_possible = card.capability >= 80 and layer.dtype == "float32" and layer.stride == (1, 1)
    is_large = layer.R * layer.S >= _LEAST_TAPS and layer.flops >= _LEAST_FLOPS
    if not (is_possible and is_large):
        return []
    sides = ([side for side in SIDES if good_outputs(layer, axis, side) > 0] for axis in (0, 1))
    every = (_with_blocks(layer, rows, cols) for rows, cols in product(*sides))
    best = sorted((tiled for tiled in every if _fits(tiled, card)), key=_cost)[:_TILE_SIZES]
    wider = (TiledLayer(layer, replace(tiled.tiling, PLANES=16)) for tiled in best[:1])
    best += (tiled for tiled in wider if _fits(tiled, card))
    return [(_cost(tiled), (FILE, asdict(tiled.tiling))) for tiled in best]


def _with_blocks(layer: Layer, rows: int, cols: int) -> TiledLayer:
    """The largest block of the product that is nearly full."""
    tiles = TiledLayer(layer, Tiling(rows, cols)).tiles

    def waste(block: tuple[int, int]) -> float:
        down, across = block
        padded = cover(tiles, down) * down * cover(layer.group_filters, across) * across
        return padded * (1 + 4 / down + 4 / across)

    down, across = min([(64, 64), (32, 64), (64, 32), (16, 64), (128, 16), (32, 32)], key=waste)
    return TiledLayer(layer, Tiling(rows, cols, BLOCK_TILES=down, BLOCK_FILTERS=across))


def _fits(tiled: TiledLayer, card: Card) -> bool:
    """With two blocks on a multiprocessor, so that one loads while the other transforms."""
    has_room = tiled.shared_bytes <= card.room(2) and _scratch_bytes(tiled) <= _MOST_SCRATCH_BYTES
    return has_room and tiled.layer.group_filters >= tiled.tiling.PLANES


def _scratch_bytes(tiled: TiledLayer) -> int:
    return 4 * sum(tiled.spectra.values())


def _cost(tiled: TiledLayer) -> float:
    layer, spectra = tiled.layer, _scratch_bytes(tiled)
    sums = tiled.product_blocks * tiled.tiling.BLOCK_TILES * tiled.tiling.BLOCK_FILTERS
    arithmetic = 8 * sums * 8 * cover(layer.group_channels, 8) / _FLOPS_PER_US
    transforms = (layer.bytes + spectra) / _BYTES_PER_US
    return _LAUNCHES_US + transforms + max(arithmetic, spectra / _BYTES_PER_US)

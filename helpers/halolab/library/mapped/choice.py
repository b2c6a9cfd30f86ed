"""Tilings of this folder's kernel that could suit a layer, the likeliest first."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import lru_cache
from itertools import product

from halolab.library.candidate import Candidate
from halolab.library.mapped.launch import FILE
from halolab.library.mapped.maps import ROW_BYTES
from halolab.library.mapped.tiling import InputMode, MappedLayer, MappedTiling
from halolab.plans.launch_functions import cover
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime.cards import Card

_TEAMS_AND_TILES = (1, 1), (2, 1), (3, 1), (1, 2), (2, 2)
_OTHER_REGISTERS, _GATHERING_REGISTERS = 32, 8  # than accumulators and the places of terms
_MOST_STAGES, _MOST_SLOTS = 8, 8
_MOST_WASTE, _FEW_TAPS, _MANY_FILTERS = 1.2, 9, 128


@lru_cache(maxsize=1024)
def ranked(layer: TensorLayer, card: Card) -> list[MappedLayer]:
    """Empty if the card or the layer does not suit."""
    shapes = _shapes(layer, card) if card.has_wgmma else ()
    return sorted(filter(None, (_fitted(shape, card) for shape in shapes)), key=cycles)


def rivals(cut: MappedLayer) -> int | None:
    """How many of the general kernels could be faster than the best of these. None means all."""
    layer = cut.layer
    has_whole_rows = layer.K % cut.row == 0 and (cut.gathers or layer.C % cut.row == 0)
    is_busy = 2 * cut.all_turns > cut.tiling.PROCESSORS  # if not, split-K may win
    if not (has_whole_rows and is_busy and cut.pixels < _MOST_WASTE * layer.pixels):
        return None
    if cut.mode != InputMode.IM2COL or layer.R * layer.S == 1:
        return 0
    # This fetches an input anew for each tap, and they only once.
    if layer.R * layer.S > _FEW_TAPS or layer.K < _MANY_FILTERS:
        return None
    return 0 if min(layer.stride) > 1 else 2


def candidate(cut: MappedLayer) -> Candidate:
    return Candidate(FILE, asdict(cut.tiling))


def _shapes(layer: TensorLayer, card: Card) -> Iterator[MappedLayer]:
    row = MappedLayer(layer, MappedTiling()).row
    shares = (cover(layer.K, cover(layer.K, most)) for most in (row, 64, 128, 192, 256))
    widths = sorted({row * cover(share, row) for share in shares})
    for mode, (teams, tiles), filters, blocks in product(
        InputMode, _TEAMS_AND_TILES, widths, (1, 2, 3)
    ):
        tiling = MappedTiling(int(mode), teams, tiles, filters, BLOCKS=blocks)
        keeps = int(mode >= InputMode.HALO)
        cut = MappedLayer(layer, replace(tiling, KEEPS_WEIGHTS=keeps, PROCESSORS=card.processors))
        registers = tiles * filters // 2 + _OTHER_REGISTERS
        registers += _GATHERING_REGISTERS + _places(cut) if cut.gathers else 0
        fits = registers <= 512 // cover((4 * teams + 1) * blocks, 4) // 8 * 8
        if fits and cut.all_turns > (blocks - 1) * card.processors and cut.is_possible:
            yield cut


def _places(cut: MappedLayer) -> int:
    """About how many registers a lane needs to find its terms. Neighbours share one."""
    layer = cut.layer
    in_pairs = cut.itemsize == 2 and layer.weights_last and layer.dilation[1] == 1
    return layer.terms // 8 + layer.R if in_pairs else layer.terms // 4


def _fitted(cut: MappedLayer, card: Card) -> MappedLayer | None:
    """Shared memory goes first to a few stages, then to outputs, and then to more stages."""

    def changed(cut: MappedLayer, **fields: int) -> MappedLayer:
        return MappedLayer(cut.layer, replace(cut.tiling, **fields))

    def fits(cut: MappedLayer) -> bool:
        return cut.shared_bytes <= card.room(cut.tiling.BLOCKS)

    def grown(cut: MappedLayer, name: str, most: int) -> MappedLayer:
        larger = (changed(cut, **{name: n}) for n in range(most, getattr(cut.tiling, name), -1))
        return next(filter(fits, larger), cut)

    fewest = 2 if cut.in_patches or cut.steps == 1 else 3
    cut = changed(cut, STAGES=fewest)
    keeping = changed(cut, KEEPS_WEIGHTS=1)
    if keeping.turns == cut.turns > 1 and fits(keeping):
        cut = keeping
    if not fits(cut):
        return None
    cut = grown(cut, "STAGES", min(cut.steps + 1, 3 if cut.layer.residual else 4))
    cut = grown(cut, "SLOTS", min(cut.panels + cut.layer.residual, _MOST_SLOTS))
    return grown(cut, "STAGES", min(cut.steps * cut.turns, _MOST_STAGES))


def cycles(cut: MappedLayer) -> float:
    """Roughly an H100's, on its busiest SM. They serve only to put tilings in order."""
    layer, tiling = cut.layer, cut.tiling
    pixels, filters, tiles = cut.block_pixels, tiling.FILTERS, tiling.TEAMS * tiling.TILES
    turns = cut.turns * cover(cut.blocks, tiling.PROCESSORS)
    reads = 64 * (3 if cut.gathers else 1) + filters  # of shared memory, for each tile
    products = cut.term_rows * tiles * max(2 * filters, reads) * (1 + 24 / filters)
    weights = cut.term_rows * filters * ROW_BYTES / (cut.turns if tiling.KEEPS_WEIGHTS else 1)
    fetched = (cut.steps * tiles * cut.input_bytes + weights / 2) / 45
    summing = max(products, fetched) + 0.2 * min(products, fetched)
    storing = pixels * filters * cut.itemsize * (1 + layer.residual) / 40
    # What a team waits for, while others on its SM may work.
    waiting = 500 + max(0, cut.steps * max(330, 1800 / (tiling.STAGES - 1)) - summing)
    if layer.residual and cut.panels >= tiling.SLOTS:
        waiting += cut.panels * 800 / (tiling.SLOTS - 1)
    alone = cut.turns * (summing + (storing + waiting) / tiling.TEAMS)
    together = turns * (max(summing, storing) + 0.3 * min(summing, storing))
    return max(alone, together) + 0.1 * min(alone, together) + 300 * tiling.BLOCKS

"""Tilings of layer.cu that could suit a layer, the likeliest first."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import product

from halolab.base.errors import HalolabError
from halolab.library.candidate import Candidate
from halolab.library.tensor_cores import costs
from halolab.library.tensor_cores.launch import FILE
from halolab.library.tensor_cores.tiling import TensorTiling, TiledTensorLayer, unit_channels
from halolab.plans.launch_functions import cover
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime.cards import Card

_CANDIDATES = 6
_SHAPES_REFINED = 12
_MOST_STAGES = 6
_MOST_PARTS = 16
_MOST_PARTS_BYTES = 32 << 20
_MOST_STEP_SLICES = 28  # are unrolled
_OTHER_REGISTERS = 28  # than those of accumulators and inputs
_SHORT_TAPS, _SHORT_CHANNELS = 25, 64


@lru_cache(maxsize=1024)
def candidates(layer: TensorLayer, card: Card) -> list[Candidate]:
    """Empty if no tiling fits."""
    return [Candidate(FILE, tiling.options) for tiling in _varied(ranked(layer, card), _CANDIDATES)]


def ranked(layer: TensorLayer, card: Card, shapes: int = _SHAPES_REFINED) -> list[TensorTiling]:
    """Each shape of block is first tried with one likely kind of step, then the best with all."""
    fit = cache(partial(_fitted, layer, card=card))

    def by_cost(tilings: Iterable[TensorTiling]) -> list[TensorTiling]:
        fitted = filter(None, map(fit, tilings))
        cycles = {tiled.tiling: costs.cycles(tiled, card.processors) for tiled in fitted}
        return sorted(cycles, key=cycles.__getitem__)

    def with_steps(shape: TensorTiling) -> Iterator[TensorTiling]:
        for strip, units, taps in _steps(layer, shape):
            yield shape._replace(STRIP=strip, UNITS=units, STEP_TAPS=taps)

    def first_that_fits(shape: TensorTiling) -> Iterable[TensorTiling]:
        likely = next((t for t in with_steps(shape) if fit(t)), None)
        return _parts(layer, likely, card) if likely else ()

    roughly = by_cost(t for shape in _shapes(layer, card) for t in first_that_fits(shape))
    best = list(dict.fromkeys(map(_shape_of, roughly)))[:shapes]
    stepped = (tiling for shape in best for tiling in with_steps(shape))
    finely = by_cost(tiling for whole in stepped for tiling in _parts(layer, whole, card))
    finest = _varied(finely, 2 * shapes) + finely[:shapes]
    return by_cost(each for tiling in finest for each in _deliveries(layer, tiling))


def _varied(tilings: list[TensorTiling], count: int) -> list[TensorTiling]:
    """The costs are rough, so near twins must not crowd out other sizes of block."""
    by_size: dict[object, dict[TensorTiling, TensorTiling]] = {}
    for tiling in tilings:
        size = tiling.WARPS * tiling.TILES, tiling.FILTERS, tiling.BLOCKS, tiling.PRODUCER
        by_size.setdefault(size, {}).setdefault(tiling._replace(TRANSPOSES=0), tiling)
    ranks = [list(twins.values()) for twins in by_size.values()]
    firsts = [twins[0] for twins in ranks]
    seconds = [second for twins in ranks for second in twins[1:2]]
    return [*firsts[: count - 2], *seconds[:2], *firsts[count - 2 :]][:count]


def _shape_of(tiling: TensorTiling) -> TensorTiling:
    names = "WGMMA", "WARPS", "TILES", "FILTERS", "BLOCKS", "PRODUCER", "SHORT"
    return TensorTiling(**{name: getattr(tiling, name) for name in names})


def _shapes(layer: TensorLayer, card: Card) -> Iterator[TensorTiling]:
    """A block's warps and outputs, and how many blocks share an SM."""
    # SHORT errs by 7e-7. Only on such long sums is that within three times of what cuDNN does.
    is_long = layer.R * layer.S >= _SHORT_TAPS and layer.group_channels >= _SHORT_CHANNELS
    common = TensorTiling(WGMMA=int(card.has_wgmma), SHORT=int(is_long and not layer.precision))
    if card.has_wgmma:
        lockstep = [(4, 2), (4, 4), (4, 6), (8, 1), (8, 2), (8, 3)]
        teams = [(*team, 0) for team in lockstep] + [(4, 1, 1), (4, 2, 1), (8, 1, 1), (8, 2, 1)]
    else:
        teams = [(4, 1, 0), (4, 2, 0), (8, 1, 0)]
    for (warps, blocks, producer), tiles, filters in product(teams, (1, 2, 4), _widths(layer)):
        yield common._replace(
            WARPS=warps, BLOCKS=blocks, PRODUCER=producer, TILES=tiles, FILTERS=filters
        )


def _widths(layer: TensorLayer) -> list[int]:
    """Filters for each block, such that the last block is nearly full too."""
    filters = layer.group_filters
    if filters <= 8:
        return [8]
    shares = {cover(filters, cover(filters, most)) for most in (32, 64, 128, 256)}
    return sorted({16 * cover(share, 16) for share in shares})


def _steps(layer: TensorLayer, shape: TensorTiling) -> Iterator[tuple[int, int, int]]:
    """STRIP, UNITS and STEP_TAPS: the likeliest first, and last one that always fits."""
    needed = cover(layer.group_channels, unit_channels(layer))
    widths = [units for units in (8, 4, 2, 1) if units < 2 * needed]
    widths = [units for units in widths if _waste(needed, units) < 1.2][:3]
    taps = layer.R * layer.S
    for strip in _strips(layer, 16 * shape.WARPS * shape.TILES):
        for units, step_taps in product(widths, dict.fromkeys((taps, layer.S, 1))):
            slices = cover(units * step_taps, 2)
            is_too_short = slices < 3 and step_taps < taps
            if slices <= _MOST_STEP_SLICES and not is_too_short:
                yield strip, units, step_taps
    if taps == 1 or layer.stride != (1, 1):
        yield from ((0, units, 1) for units in widths[:2])
        if needed % 16 == 0:
            yield 0, 16, 1
    yield 0, min(widths[0], 2), 1


@lru_cache(maxsize=64)
def _strips(layer: TensorLayer, block_pixels: int) -> list[int]:
    """Whole rows, or strips narrow enough that a block has several rows and so a small halo."""
    if layer.R == layer.S == 1:
        return []
    widths = [width for width in range(8, min(block_pixels // 2, 64) + 1) if width < layer.Q]

    def cost(width: int) -> float:
        (rows, cols), (down, across) = layer.span, layer.stride
        halo = (1 + (cols - 1) / (width * across)) * (1 + (rows - 1) * width / block_pixels / down)
        return _waste(layer.Q, width) * (3 + halo) + (0.3 if width % 8 else 0)

    return sorted([layer.Q, *sorted(widths, key=cost)[:1]], key=cost)[: 2 if layer.Q <= 128 else 1]


def _waste(length: int, piece: int) -> float:
    return cover(length, piece) * piece / length


def _parts(layer: TensorLayer, tiling: TensorTiling, card: Card) -> Iterator[TensorTiling]:
    """As it is and, if that leaves SMs idle, with split-K."""
    whole = TiledTensorLayer(layer, tiling)
    most = min(whole.chunks, _MOST_PARTS, _MOST_PARTS_BYTES // (4 * layer.outputs))
    filling = (blocks * card.processors // whole.blocks for blocks in (1, tiling.BLOCKS))
    for parts in sorted({1, *(max(min(parts, most), 1) for parts in filling)}):
        yield tiling._replace(PARTS=parts)


def _deliveries(layer: TensorLayer, tiling: TensorTiling) -> Iterator[TensorTiling]:
    """The ways in which weights can reach a block, and sums can leave it."""
    for packed, transposes in product((1, 0), (0,) if layer.channels_last else (0, 1)):
        tiled = TiledTensorLayer(layer, tiling._replace(PACKED=packed, TRANSPOSES=transposes))
        if tiled.tiling.PACKED or tiled.weights_in_units or tiled.steps == 1:
            yield tiled.tiling


def _fitted(layer: TensorLayer, tiling: TensorTiling, card: Card) -> TiledTensorLayer | None:
    """With as many stages as shared memory holds, and batches as long as the registers do."""
    tiled = TiledTensorLayer(layer, tiling._replace(STAGES=2, LATE=0))
    room = card.room(tiling.BLOCKS)
    if not (batch := _batch(tiled)) or tiled.shared_bytes > room:
        return None
    stages = tiled.stages_within(room, min(tiled.steps, _MOST_STAGES if tiling.PRODUCER else 4))
    # Two batches' inputs take turns in the registers, so a step must end with the second.
    can_overlap = cover(tiled.step_slices, batch) % 2 == 0 and stages >= 3
    late = int(bool(tiling.PRODUCER and layer.precision and can_overlap))
    fitted = TiledTensorLayer(layer, tiling._replace(STAGES=stages, BATCH=batch, LATE=late))
    try:
        fitted.check()
    except HalolabError:
        return None
    return fitted


def _batch(tiled: TiledTensorLayer) -> int:
    """Zero if not even the accumulators fit."""
    tiling, slices = tiled.tiling, tiled.step_slices
    lane_sums = tiling.FILTERS // 2
    if tiled.even_registers < lane_sums + 30:  # the assembler wants as many for one wgmma
        return 0
    spare = tiled.registers - _OTHER_REGISTERS - tiling.TILES * lane_sums
    if not tiled.layer.precision:
        most = min((spare - lane_sums) // 8, 6)
        return cover(slices, cover(slices, most)) if most >= min(slices, 2) else 0
    most = min(spare // (8 * tiling.TILES), 4)
    return cover(slices, 2 * cover(slices, 2 * most)) if most > 0 else 0

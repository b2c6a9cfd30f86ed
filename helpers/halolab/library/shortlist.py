"""The kernels that are tried for a layer on a card, from the library's three families."""

from halolab.library import choice, direct_choice, tensor_choice
from halolab.library.cards import Card
from halolab.library.choice import Choice
from halolab.plans.plan import Plan
from halolab.plans.planner import library_plan
from halolab.problems.core import Problem
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer

_TAKE_TENSOR_LAYERS = (tensor_choice.FILE, direct_choice.FILE)
_SHORT_SUM = 56  # terms. Up to here a layer waits for memory, whatever does its arithmetic
_LARGE_FLOPS = 50_000_000


def shortlist(layer: Layer, card: Card) -> list[Choice]:
    """Never empty, and the likeliest comes first."""
    return _rounding(layer, card) if isinstance(layer, TensorLayer) else _exact(layer, card)


def _is_plain(layer: Layer) -> bool:
    """Whether all of its arrays are float32 and NCHW."""
    is_last = isinstance(layer, TensorLayer) and (layer.channels_last or layer.weights_last)
    return layer.dtype == "float32" and not is_last


def _exact(layer: Layer, card: Card) -> list[Choice]:
    taught = choice.candidates(layer, card.processors)
    # Three products for one pay only at the rate of Hopper's tensor cores.
    if layer.dtype != "float32" or not card.has_wgmma:
        return taught
    exact = TensorLayer.of(layer)
    if not _fills_tiles(layer):
        return taught + direct_choice.candidates(exact, card.processors)
    split = tensor_choice.candidates(exact, card)
    if layer.terms <= _SHORT_SUM or layer.flops < _LARGE_FLOPS:
        return taught + split[:3]
    return split + taught[:1]


def _rounding(layer: TensorLayer, card: Card) -> list[Choice]:
    """A precision allows rounding. Where a kernel that does none is faster, that one is used."""
    exact = choice.candidates(layer.plain, card.processors) if _is_plain(layer) else []
    direct = direct_choice.candidates(layer, card.processors)
    if not _fills_tiles(layer):
        return exact + direct
    tiled = tensor_choice.candidates(layer, card)
    if layer.terms <= _SHORT_SUM:
        return tiled[:4] + (exact or direct)[:3]
    return tiled + (exact[:2] if layer.flops < _LARGE_FLOPS else []) or exact or direct


def _fills_tiles(layer: Layer) -> bool:
    """A matrix instruction has at least eight filters, and four channels at a tap."""
    return layer.group_filters * min(layer.group_channels, 4) > 4


def plan_of(chosen: Choice, problem: Problem) -> Plan:
    file, options = chosen
    if isinstance(problem, Layer) and file in _TAKE_TENSOR_LAYERS:
        problem = TensorLayer.of(problem)
    elif isinstance(problem, TensorLayer):
        problem = problem.plain
    return library_plan(file, problem, **options)

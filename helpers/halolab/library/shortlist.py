"""The kernels that are tried for a problem on a card. Nothing here knows any layer by name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from halolab.library.candidate import Candidate
from halolab.library.cuda_cores import choice as plain_choice
from halolab.library.direct import any_filter, odd_filters
from halolab.library.direct import choice as direct_choice
from halolab.library.gradients import choice as filter_choice
from halolab.library.gradients import phases
from halolab.library.gradients import plain as plain_gradients
from halolab.library.mapped import choice as mapped_choice
from halolab.library.mapped import filter_gradient as mapped_gradient
from halolab.library.tensor_cores import choice as tensor_choice
from halolab.problems.core import Image, Problem, Signal
from halolab.problems.gradients import Gradient, GradientByFilter, GradientByInput
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime import cards
from halolab.runtime.cards import Card

SIMULATOR = replace(cards.H100, capability=80, shared_bytes=48 << 10)  # it runs no wgmma
# The compute capability whose mma.sync we need.
_FIRST_WITH = {"float16": 75, "tf32": 80, "bfloat16": 80}
_ODD_FILTERS = {Signal: odd_filters.SIGNAL, Image: odd_filters.SQUARE}
_SHORT_SUM = 56  # terms. Up to here a layer waits for memory, whatever does its arithmetic
_LARGE_FLOPS = 50_000_000
_MAPPED = 4  # candidates
_WIDE = 48  # channels or filters. Fewer leave much of the copy engine's boxes empty


def card_of(device: int | None) -> Card:
    """None stands for the simulator."""
    return SIMULATOR if device is None else cards.of_device(device)


def supports(card: Card, layer: TensorLayer) -> bool:
    return not layer.precision or card.capability >= _FIRST_WITH[layer.precision]


def runnable(problem: Problem, devices: Sequence[int | None]) -> Problem:
    """The problem itself or, for a card that lacks its format, the same in plain float32."""
    if isinstance(problem, Gradient):
        layer = runnable(problem.layer, devices)
        return problem if layer is problem.layer else type(problem)(cast(Layer, layer))
    if isinstance(problem, TensorLayer) and not all(supports(card_of(d), problem) for d in devices):
        return problem.plain
    return problem


def shortlist(problem: Problem, card: Card) -> list[Candidate]:
    """Never empty, and the likeliest comes first."""
    if isinstance(problem, GradientByInput):
        return _for_input(problem, card)
    if isinstance(problem, Gradient):
        return _for_filter(problem, card)
    if not isinstance(problem, Layer):
        return [Candidate(_ODD_FILTERS.get(type(problem), any_filter.FILE), {})]
    return _rounding(problem, card) if isinstance(problem, TensorLayer) else _exact(problem, card)


def _is_plain(layer: Layer) -> bool:
    """Whether all of its arrays are float32 and NCHW."""
    is_last = isinstance(layer, TensorLayer) and (layer.channels_last or layer.weights_last)
    return layer.dtype == "float32" and not is_last


def _exact(layer: Layer, card: Card) -> list[Candidate]:
    plain = plain_choice.candidates(layer, card.processors)
    # Three products for one pay only at the rate of Hopper's tensor cores.
    if layer.dtype != "float32" or not card.has_wgmma:
        return plain
    exact = TensorLayer.of(layer)
    if not _fills_tiles(layer):
        return plain + direct_choice.candidates(exact, card.processors)
    split = tensor_choice.candidates(exact, card)
    if layer.terms <= _SHORT_SUM or layer.flops < _LARGE_FLOPS:
        return plain + split[:3]
    return split + plain[:1]


def _rounding(layer: TensorLayer, card: Card) -> list[Candidate]:
    if not (cuts := mapped_choice.ranked(layer, card)[:_MAPPED]):
        return _general(layer, card)
    mapped, rivals = list(map(mapped_choice.candidate, cuts)), mapped_choice.rivals(cuts[0])
    if rivals is None:
        first, *others = _general(layer, card)
        return [first, mapped[0], *others, *mapped[1:2]]
    return mapped + (_general(layer, card)[:rivals] if rivals else [])


def _general(layer: TensorLayer, card: Card) -> list[Candidate]:
    """A precision allows rounding. Where a kernel that does none is faster, that one is used."""
    exact = plain_choice.candidates(layer.plain, card.processors) if _is_plain(layer) else []
    direct = direct_choice.candidates(layer, card.processors)
    if not _fills_tiles(layer):
        return exact + direct
    tiled = tensor_choice.candidates(layer, card)
    if layer.terms <= _SHORT_SUM:
        return tiled[:4] + (exact or direct)[:3]
    return tiled + (exact[:2] if layer.flops < _LARGE_FLOPS else []) or exact or direct


def _for_input(problem: GradientByInput, card: Card) -> list[Candidate]:
    """A candidate with phases has the n-th candidate of each."""
    layer, plain = problem.layer, plain_gradients.for_input(problem, card.processors)
    lists = [shortlist(phase.layer, card) for phase in phases.phases_of(layer)]
    count = min(max(map(len, lists), default=0), 6 if len(lists) == 1 else 3)
    rows = ([list(each[n % len(each)]) for each in lists] for n in range(count))
    forward = [Candidate(phases.FILE, {"convolutions": row}) for row in rows]
    if layer.group_channels < 8:
        return plain + (forward[:3] if len(lists) == 1 else [])
    if layer.flops < _LARGE_FLOPS:
        return plain[:1] + forward[:3] if len(lists) > 1 else forward[:3] + plain[:1]
    return forward or plain


def _for_filter(problem: Gradient, card: Card) -> list[Candidate]:
    layer, plain = problem.layer, plain_gradients.for_filter(problem, card.processors)
    may_round = problem.precision and card.capability >= _FIRST_WITH["tf32"]
    if not (isinstance(problem, GradientByFilter) and may_round and layer.group_filters > 4):
        return plain
    mapped = mapped_gradient.candidates(problem, card)
    if mapped and min(layer.C, layer.K) >= _WIDE:
        return mapped[:3]
    tiled = filter_choice.candidates(problem, card)
    is_thin = layer.terms <= _SHORT_SUM or layer.flops < _LARGE_FLOPS
    return (tiled[:3] + plain[:2] if is_thin else tiled or plain) + mapped[:2]


def _fills_tiles(layer: Layer) -> bool:
    """A matrix instruction has at least eight filters, and four channels at a tap."""
    return layer.group_filters * min(layer.group_channels, 4) > 4

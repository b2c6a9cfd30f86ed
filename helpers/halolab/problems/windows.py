"""The products that make one output, learnt from a problem's reference by probing it.

So a clamped edge, a layout or an instructor's own reference needs no second description.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.problems.comparing import agrees
from halolab.problems.core import Problem
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer
from halolab.simulator.values import Array

Element = tuple[int, ...]
Pairing = tuple[int, int | None]  # positions in the flat input and filter
_MOST_PROBES = 4_000
_MOST_WORK = 2 * 10**9  # in all the probes, counted as in `_Prober`


class Window(NamedTuple):
    """If an output is no sum of an input times a weight, the weights are part of the scales."""

    scales: dict[Pairing, float]
    is_paired: bool
    rest: float = 0  # what is added to them, such as a bias


class _TooCostlyError(Exception):
    pass


class _Prober:
    def __init__(self, problem: Problem, inputs: Sequence[Array], output: Element) -> None:
        self._problem, self._inputs, self._output = problem, inputs, output
        cost = problem.flops + 10 * problem.bytes + 4000 * min(problem.terms, 500)
        self._left = min(_MOST_PROBES, _MOST_WORK // cost)

    def __call__(self, *given: Array) -> float:
        """The output for some first inputs, flat, and zeros in place of the others."""
        self._left -= 1
        if self._left < 0:
            raise _TooCostlyError
        arrays = [np.zeros(each.shape) for each in self._inputs]
        for array, values in zip(arrays, given, strict=False):
            array.reshape(-1)[:] = values
        return float(self._problem.reference(*arrays)[self._output])


def window_of(problem: Problem, inputs: Sequence[Array], output: Element) -> Window | None:
    """None unless what the probes show gives the right output for these inputs too."""
    if any(each.dtype.kind != "f" for each in inputs):
        return None
    is_plain = type(problem).reference in (Layer.reference, TensorLayer.reference)
    if isinstance(problem, Layer) and is_plain:
        return _of_layer(problem, inputs, output)
    x, *others = (each.astype(float).ravel() for each in inputs)
    right, tolerance = problem.reference(*inputs)[output], np.max(problem.tolerance(*inputs))
    probe = _Prober(problem, inputs, output)
    try:
        rest = probe(0 * x, *others)  # a bias
        ones = np.ones_like(x)
        if others and math.isclose(probe(ones, 3 * others[0]), 3 * probe(ones, others[0])):
            pairs = dict(_pairs(probe, len(x), len(others[0])))
            total = sum(scale * x[i] * others[0][j] for (i, j), scale in pairs.items())
            if agrees(total + rest, right, tolerance).all():
                return Window({(i, j): scale for (i, j), scale in pairs.items()}, True, rest)
        scales = dict(_scales(lambda values: probe(values, *others[:1]), len(x)))
    except (_TooCostlyError, HalolabError):  # a reference may refuse what is no case
        return None
    total = sum(scale * x[i] for i, scale in scales.items())
    if not agrees(total + rest, right, tolerance).all():
        return None
    return Window({(i, None): scale for i, scale in scales.items()}, False, rest)


def _of_layer(layer: Layer, inputs: Sequence[Array], output: Element) -> Window:
    """Its reference is too slow to probe for each of some thousand weights."""
    are_last = getattr(layer, "channels_last", False), getattr(layer, "weights_last", False)
    x_axes, weight_axes = ((0, 2, 3, 1) if each else (0, 1, 2, 3) for each in are_last)
    n, k, p, q = (output[x_axes.index(axis)] for axis in range(4))
    c, r, s = np.indices((layer.group_channels, layer.R, layer.S)).reshape(3, -1)
    row, col = (
        at * stride - padding + tap * dilation
        for at, tap, stride, padding, dilation in zip(
            (p, q), (r, s), layer.stride, layer.padding, layer.dilation, strict=True
        )
    )
    channel = k // layer.group_filters * layer.group_channels + c
    is_real = (row >= 0) & (row < layer.H) & (col >= 0) & (col < layer.W)

    def positions(index: Sequence[Any], axes: Sequence[int], shape: Sequence[int]) -> list[int]:
        stored = [np.broadcast_to(index[axis], is_real.shape)[is_real] for axis in axes]
        return list(np.ravel_multi_index(stored, shape).tolist())

    pairs = zip(
        positions((n, channel, row, col), x_axes, layer.input_shapes[0]),
        positions((k, c, r, s), weight_axes, layer.input_shapes[1]),
        strict=True,
    )
    bias, residual = layer.bias_and_residual(inputs[2:])
    rest = (0 if bias is None else float(bias[k])) + (
        0 if residual is None else float(residual[output])
    )
    return Window(dict.fromkeys(pairs, 1.0), True, rest)


def elements_of(problem: Problem, inputs: Sequence[Array], output: Element) -> set[Element] | None:
    """Those of the input."""
    if (window := window_of(problem, inputs, output)) is None:
        return None
    return {tuple(map(int, np.unravel_index(i, inputs[0].shape))) for i, _ in window.scales}


def _matter(function: Callable[[Array], float], size: int) -> Iterator[int]:
    """The positions on which a linear function depends, by halving. Random values do not cancel."""
    values = np.random.default_rng(0).uniform(1, 2, size)

    def part(start: int, end: int) -> float:
        only = np.zeros(size)
        only[start:end] = values[start:end]
        return function(only)

    pending = [(0, size, part(0, size))]
    noise = 1e-9 * abs(pending[0][2])
    while pending:
        start, end, total = pending.pop()
        if abs(total) <= noise:
            continue
        if end - start == 1:
            yield start
            continue
        first = part(start, middle := (start + end) // 2)
        pending += [(middle, end, total - first), (start, middle, first)]


def _unit(position: int, size: int) -> Array:
    return (np.arange(size) == position).astype(float)


def _scales(function: Callable[[Array], float], size: int) -> Iterator[tuple[int, float]]:
    return ((i, function(_unit(i, size))) for i in _matter(function, size))


def _pairs(probe: _Prober, inputs: int, weights: int) -> Iterator[tuple[tuple[int, int], float]]:
    """Usually a weight meets one input, which then names itself by a mark of its own."""
    marks = np.random.default_rng(1).uniform(1, 2, inputs)
    for j in _matter(lambda values: probe(marks, values), weights):
        weight = _unit(j, weights)
        if len(met := np.flatnonzero(marks == probe(marks, weight))) == 1:
            yield (int(met[0]), j), 1.0
        else:
            scales = _scales(lambda values, weight=weight: probe(values, weight), inputs)  # type: ignore[misc]
            yield from (((i, j), scale) for i, scale in scales)

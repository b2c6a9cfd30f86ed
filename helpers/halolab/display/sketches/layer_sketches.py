"""What a layer computes: one output's sum, where its windows lie, and which channels it sees."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from halolab.base.errors import HalolabError
from halolab.display.kinds import numbers
from halolab.display.picture import GREEN, GREY, ORANGE, PALE, SKY, canvas, drawing, key_below
from halolab.display.sketches.cell_grids import WHITE, blank, paint, tint, written
from halolab.problems.layer import Layer
from halolab.simulator.values import Array

_MOST_PLANES, _MOST_SIDE, _MOST_PANELS = 4, 16, 4
_MOST_NUMBERED_SIDE = 8
_written = partial(written, digits=3)


def taps(shape: Layer, p: int, q: int) -> tuple[Array, Array]:
    """Indexes the padded plane with the inputs of output (p, q)."""
    rows = p * shape.stride[0] + np.arange(shape.R) * shape.dilation[0]
    cols = q * shape.stride[1] + np.arange(shape.S) * shape.dilation[1]
    return rows[:, None], cols[None, :]


def _padded(shape: Layer, plane: Array, ghost: Any) -> Array:
    margins = [(margin, margin) for margin in shape.padding]
    return np.pad(plane, margins, constant_values=ghost)


def _input_colours(shape: Layer) -> Array:
    return _padded(shape, blank((shape.H, shape.W)), PALE)


def _require_small(shape: Layer, most: int) -> None:
    if max(shape.H + 2 * shape.padding[0], shape.W + 2 * shape.padding[1]) > most:
        raise HalolabError(
            f"This picture draws every cell, so the padded image can be at most {most} x {most}."
        )


def _require_few(layers: Mapping[str, Layer]) -> None:
    if len(layers) > _MOST_PANELS:
        raise HalolabError(f"This picture has room for {_MOST_PANELS} layers, not {len(layers)}.")


@drawing
def layer_sum(shape: Layer, x: Array, weights: Array, k: int = 0, p: int = 0, q: int = 0) -> Figure:
    """How out[0, k, p, q] is made from a window in each channel, with the numbers."""
    x, weights = numbers("x", x, 4), numbers("weights", weights, 4)
    if (x.shape, weights.shape) != shape.input_shapes:
        raise HalolabError(
            f"This layer needs arrays of the shapes {shape.input_shapes}, and was given "
            f"{(x.shape, weights.shape)}."
        )
    for name, index, size in (("k", k, shape.K), ("p", p, shape.P), ("q", q, shape.Q)):
        if not 0 <= index < size:
            raise HalolabError(f"{name} must be from 0 to {size - 1}, not {index}.")
    _require_small(shape, _MOST_NUMBERED_SIDE)
    channels = shape.group_channels
    if channels > _MOST_PLANES:
        raise HalolabError(f"This picture has room for {_MOST_PLANES} channels, not {channels}.")

    first, window = k // shape.group_filters * channels, taps(shape, p, q)
    planes = [_padded(shape, x[0, first + c], 0) for c in range(channels)]
    sums = np.array([(plane[window] * weights[k, c]).sum() for c, plane in enumerate(planes)])
    title = f"out[0, {k}, {p}, {q}] = {' + '.join(_written(sums))} = {_written(sums.sum())}"
    figure, panels = canvas(
        f"One window in every channel: {title}",
        5,
        rows=2,
        columns=channels + 1,
        height_ratios=(len(planes[0]), shape.R),
    )
    tops, bottoms = panels[: channels + 1], panels[channels + 1 :]
    colours = _input_colours(shape)
    colours[window] = tint(SKY)
    for c, plane in enumerate(planes):
        paint(tops[c], colours, _written(plane))
        tops[c].set_title(f"in[0, {first + c}]")
        paint(bottoms[c], blank((shape.R, shape.S), tint(ORANGE)), _written(weights[k, c]))
        bottoms[c].set_title(f"× filter[{k}, {c}]")
        bottoms[c].set_xlabel(f"products add up to {_written(sums[c])}")

    colours = blank((shape.P, shape.Q))
    colours[p, q] = tint(GREEN)
    paint(tops[-1], colours, _written(shape.reference(x, weights)[0, k]))
    tops[-1].set_title(f"out[0, {k}]")
    bottoms[-1].set_visible(False)
    return figure


@drawing
def windows(layers: Mapping[str, Layer], title: str = "Where the windows lie") -> Figure:
    """For each of {label: layer}, the inputs of its first two outputs."""
    _require_few(layers)
    figure, panels = canvas(title, 4.3, columns=len(layers))
    first, second, both = tint(SKY, 0.9), tint(ORANGE, 0.9), tint(GREEN, 0.9)
    for axes, (label, shape) in zip(panels, layers.items(), strict=True):
        _require_small(shape, _MOST_SIDE)
        colours = _input_colours(shape)
        texts = np.where(colours == PALE, "0", "")
        colours[taps(shape, 0, 0)] = first
        if shape.Q > 1:
            window = taps(shape, 0, 1)
            colours[window] = np.where(colours[window] == first, both, second)
        paint(axes, colours, texts, size=11)
        axes.set(title=str(label), xlabel=f"{shape.P} × {shape.Q} outputs")
    key = {"read by output (0, 0)": first, "by output (0, 1)": second, "by both": both}
    return key_below(figure, {**key, "0: ghost cell": Patch(facecolor=PALE, edgecolor=GREY)})


@drawing
def groups(layers: Mapping[str, Layer], title: str = "Which channels a filter sees") -> Figure:
    """For each of {label: layer}, a mark wherever filter k has weights for channel c."""
    _require_few(layers)
    figure, panels = canvas(title, 4.2, columns=len(layers))
    for axes, (label, shape) in zip(panels, layers.items(), strict=True):
        if max(shape.C, shape.K) > _MOST_SIDE:
            raise HalolabError(f"This picture has room for {_MOST_SIDE} channels and filters.")
        k, c = np.indices((shape.K, shape.C))
        sees = k // shape.group_filters == c // shape.group_channels
        paint(axes, np.where(sees, tint(ORANGE, 0.9), WHITE))
        axes.set_title(f"{label}\n{shape.K * shape.terms:,} weights")
        axes.set(xlabel="channel c", xticks=range(shape.C))
        axes.set(ylabel="filter k", yticks=range(shape.K))
    return figure

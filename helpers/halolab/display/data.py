"""Pictures of data and of ideas: signals, photographs, windows, layers, counts and errors."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from halolab.base.errors import HalolabError
from halolab.checking.report import Report
from halolab.display.kinds import numbers
from halolab.display.picture import (
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    RED,
    SKY,
    canvas,
    colour_of,
    drawing,
    footnote,
    line_styles,
    number,
    side_legend,
    swept_axis,
)
from halolab.display.sketches.window_2d import window_2d
from halolab.problems.layer import Layer
from halolab.simulator.values import Array


@drawing
def signals(curves: Mapping[str, Array], title: str) -> Figure:
    """The first curve is drawn faintly, as the input."""
    figure, (axes,) = canvas(title, 3.8)
    faint: dict[str, Any] = {"color": "#B0B0B0", "linewidth": 1}
    styles = itertools.chain([faint], line_styles())
    lines = {
        label: axes.plot(numbers(repr(label), values, 1, 2), label=str(label), **next(styles))[0]
        for label, values in curves.items()
    }
    axes.set(xlabel="sample", ylabel="value")
    side_legend(axes, lines)
    return figure


@drawing
def images(
    planes: Mapping[str, Array], title: str, to_scale: bool = False, padding: int = 0
) -> Figure:
    """Side by side in grey. A plane with negative values has zero at mid grey.

    What lies inside `padding` cells on each side gets an outline.
    """
    planes = {label: numbers(repr(label), plane, 2, 3) for label, plane in planes.items()}
    for label, plane in planes.items():
        if plane.shape[2:] not in ((), (1,), (3,), (4,)):
            raise HalolabError(f"{label!r} has shape {plane.shape}. Give one plane, or RGB last.")
        if padding not in range((min(plane.shape[:2]) + 1) // 2):
            raise HalolabError(
                f"{label!r} has shape {plane.shape}: no padding of {padding!r} fits."
            )
    rows, columns = next(iter(planes.values())).shape[:2]
    widths = [plane.shape[1] if to_scale else 1 for plane in planes.values()]
    height = 1.2 + 0.5 * to_scale + min(4, 9.6 * widths[0] / sum(widths) * rows / columns)
    figure, panels = canvas(title, height, columns=len(planes), width_ratios=widths)
    for axes, (label, plane) in zip(panels, planes.items(), strict=True):
        top = np.nanpercentile(np.abs(plane, dtype=float), 95 if np.nanmin(plane) < 0 else 99) or 1
        axes.imshow(
            plane,
            cmap="gray",
            vmin=-top if np.nanmin(plane) < 0 else 0,
            vmax=top,
            interpolation="antialiased",
        )
        if padding:
            height, width = (side - 2 * padding for side in plane.shape[:2])
            corner = padding - 0.5, padding - 0.5
            axes.add_patch(Rectangle(corner, width, height, fill=False, edgecolor=ORANGE, lw=2.5))
        axes.set_title(str(label))
        axes.axis("off")
    return figure


def _cell(axes: Any, x: float, y: float, text: str, colour: str, **style: Any) -> None:
    axes.add_patch(
        Rectangle((x - 0.45, y - 0.32), 0.9, 0.64, facecolor=colour, edgecolor=INK, **style)
    )
    axes.text(x, y, text, ha="center", va="center", fontsize=15)


@drawing
def window(x: Array, weights: Array, at: int | tuple[int, int]) -> Figure:
    """How output `at` of a convolution is made. In 2D, `at` is (row, col)."""
    if isinstance(at, tuple):
        return window_2d(numbers("x", x, 2), numbers("weights", weights, 2), at)
    x, weights = numbers("x", x, 1), numbers("weights", weights, 1)
    if len(weights) % 2 == 0:
        raise HalolabError(f"The filter needs an odd number of weights, not {len(weights)}.")
    if not 0 <= at < len(x):
        raise HalolabError(f"at must be from 0 to {len(x) - 1}, not {at}.")
    radius = len(weights) // 2
    padded = np.pad(x, radius)
    terms = [f"{v:g}×{w:g}" for v, w in zip(padded[at:], weights, strict=False)]
    out = np.correlate(padded, weights)
    figure, (axes,) = canvas(f"out[{at}] = {' + '.join(terms)} = {out[at]:g}", 3.6)
    for i, value in enumerate(padded, -radius):
        real = 0 <= i < len(x)
        _cell(
            axes,
            i,
            2,
            f"{value:g}",
            (SKY if abs(i - at) <= radius else PALE) if real else "white",
            linestyle="-" if real else "--",
        )
        axes.text(i, 2.45, i if real else "ghost", ha="center", color=GREY, fontsize=12)
    for i, weight in enumerate(weights, at - radius):
        _cell(axes, i, 1, f"{weight:g}", ORANGE)
        axes.text(i, 1.5, "×", ha="center", va="center")
        axes.plot([i, at], [0.68, 0.32], color=GREY, linewidth=1.2)
    for i, value in enumerate(out):
        _cell(axes, i, 0, f"{value:g}", "#7FD4BC" if i == at else PALE)
    axes.set(xlim=(-radius - 0.6, len(x) + radius - 0.4), ylim=(-0.4, 2.7), xticks=[])
    axes.set_yticks([2, 1, 0], ["in", "filter", "out"], fontsize=15)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


@drawing
def layer(shape: Layer) -> Figure:
    """One window in every channel of one image, one filter, and the output that they make."""
    figure, panels = canvas(
        "One output is one window in every channel, times one filter",
        4,
        columns=3,
        width_ratios=(3, 2, 3),
    )
    p, q = shape.P // 2, shape.Q // 2
    rows = {p * shape.stride[0] - shape.padding[0] + r * shape.dilation[0] for r in range(shape.R)}
    cols = {q * shape.stride[1] - shape.padding[1] + s * shape.dilation[1] for s in range(shape.S)}
    stacks: list[tuple[str, int, int, int, str, Callable[[int, int, int], bool]]] = [
        (
            f"image n of N={shape.N}\nC={shape.C}, H={shape.H}, W={shape.W}",
            shape.C,
            shape.H,
            shape.W,
            SKY,
            lambda c, y, x: y in rows and x in cols,
        ),
        (
            f"filter k of K={shape.K}\nC={shape.C}, R={shape.R}, S={shape.S}",
            shape.C,
            shape.R,
            shape.S,
            ORANGE,
            lambda c, y, x: True,
        ),
        (
            f"output n\nK={shape.K}, P={shape.P}, Q={shape.Q}",
            shape.K,
            shape.P,
            shape.Q,
            GREEN,
            lambda k, y, x: (k, y, x) == (0, p, q),
        ),
    ]
    if shape.outputs > 4000 or shape.C * shape.H * shape.W > 2000:
        raise HalolabError(
            "This picture draws every cell. Give it a layer of about 8 x 8 with a few channels."
        )
    extent = max(shape.H, shape.W) + 0.8 * max(shape.C, shape.K)
    for axes, (title, planes, height, width, colour, marked), scale in zip(
        panels, stacks, (1, 2 / 3, 1), strict=True
    ):
        for plane, y, x in reversed(list(np.ndindex(planes, height, width))):
            corner = (
                x + 0.8 * plane - (width + 0.8 * planes) / 2,
                -y + 0.8 * plane + (height - 0.8 * planes) / 2 - 0.6,
            )
            axes.add_patch(
                Rectangle(
                    corner,
                    1,
                    1,
                    facecolor=colour if marked(plane, y, x) else "white",
                    edgecolor=GREY,
                )
            )
        axes.set(
            title=title,
            xlim=(-extent * scale / 2, extent * scale / 2),
            ylim=(-extent / 2, extent / 2),
            aspect=1,
        )
        axes.axis("off")
    return figure


@drawing
def counts(values: Mapping[str, Any], title: str, unit: str, x: str = "") -> Figure:
    """Bars for {label: count}, or curves for {label: {x: count}}."""
    if any(isinstance(row, Mapping) for row in values.values()):
        figure = _count_curves(values, title, unit, x)
    else:
        figure = _count_bars(values, title, unit)
    return footnote(figure, "Counted, not timed: the same on every machine with this compiler.")


def _count_bars(values: Mapping[str, Any], title: str, unit: str) -> Figure:
    lengths = [numbers(repr(label), count, 0) for label, count in values.items()]
    figure, (axes,) = canvas(title, 1.7 + 0.4 * len(values))
    bars = axes.barh(range(len(values)), lengths, color=GREY, tick_label=list(map(str, values)))
    axes.bar_label(bars, fmt=number, padding=5)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel(unit)
    return figure


def _count_curves(values: Mapping[str, Any], title: str, unit: str, x: str) -> Figure:
    figure, (axes,) = canvas(title, 4.6)
    lines, markers = {}, itertools.cycle("os^Dv<>p")
    for (label, row), style in zip(values.items(), line_styles(), strict=False):
        if not isinstance(row, Mapping):
            raise HalolabError(f"{label!r} needs a dict of counts, as the other curves have.")
        across = numbers(f"the keys of {label!r}", list(row), 1)
        up = numbers(f"the counts of {label!r}", list(row.values()), 1)
        if str(label).endswith(".cu"):
            style["color"] = colour_of(str(label))
        (lines[label],) = axes.plot(across, up, marker=next(markers), label=str(label), **style)
    swept_axis(axes, sorted({key for row in values.values() for key in row}))
    axes.set(xlabel=x, ylabel=unit, ylim=(0, None))
    axes.grid()
    if len(values) > 1:
        side_legend(axes, lines)
    return figure


@drawing
def errors(report: Report) -> Figure:
    """Where the outputs of a failed check are wrong."""
    plane = report.error_plane()
    if plane is None or report.clearest is None:
        raise HalolabError("This report has no wrong outputs to draw.")
    is_1d = len(plane) == 1
    figure, (axes,) = canvas("Where the outputs are wrong", 2.7 if is_1d else 4.4)
    count = f"{np.count_nonzero(plane):,} of {plane.size:,} positions have a wrong output"
    axes.set_title(f"{report.clearest.problem!r}\n{count}")
    if is_1d:  # lines stay visible where single pixels would not
        axes.vlines(np.flatnonzero(plane), 1.1, 1.9, color=RED)
        axes.vlines(np.flatnonzero(~plane), 0.1, 0.9, color=GREY)
        axes.set_yticks([1.5, 0.5], ["wrong", "right"])
        axes.set(xlim=(-0.01 * plane.size - 0.5, 1.01 * plane.size), ylim=(0, 2), xlabel="output")
        return figure
    axes.imshow(plane, cmap=ListedColormap([PALE, RED]), vmin=0, vmax=1)
    axes.set(xlabel="column", ylabel="row")
    axes.locator_params(integer=True, nbins=7)
    handles = [Patch(color=RED, label="wrong"), Patch(color=PALE, label="right")]
    axes.legend(handles=handles, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure

"""Charts of times. Each names its GPU, says how they were found, and shows their spread."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from halolab.base.errors import HalolabError
from halolab.display.picture import CYCLE, GREY, INK, canvas, drawing, number, swept_axis
from halolab.display.times import time_style as style
from halolab.display.times.bars import bars
from halolab.display.times.time_style import sign
from halolab.measuring.comparison import Comparison
from halolab.measuring.timing import Timing

_LINES = (("-", "o"), ("--", "s"), ("-.", "^"), ("-", "D"))
_MOST_LINEAR_SPAN = 15
_HEAT = LinearSegmentedColormap.from_list(
    "heat", ["#FFFBEB", "#F0A030"]
)  # black reads on all of it


@drawing
def times(results: Comparison, title: str = "Times", x: str = "") -> Figure:
    """Bars, or curves if the comparison sweeps a number; `x` names what is swept."""
    keys = style.swept(results)
    if all(isinstance(key, Real) for key in keys):
        return sign(_curves(results, keys, title, x), results, has_bound=True)
    return sign(bars(results, keys, title), results, has_bound=True)


def _estimates(axes: Any, name: str, x: Sequence[float], y: Any, look: dict[str, Any]) -> None:
    """Large hatched markers, which a measured one can lie on top of."""
    if np.isnan(y).all():
        return
    if look["linestyle"] != "none":
        axes.plot(x, y, color=look["color"], linewidth=0.8, zorder=1)
    colours = style.hatched(look["color"], 2)
    axes.scatter(
        x, y, 190, marker=look["marker"], label=f"{name}, estimated", zorder=1.5, **colours
    )


def _curves(results: Comparison, keys: list[Any], title: str, x: str) -> Figure:
    figure, (axes,) = canvas(title, 5.4)
    keys, repeats = sorted(keys), style.repeats(results)
    bounds: dict[str, list[float]] = {}
    colours = {}
    for name, row in results.series.items():
        timings = list(row.values())
        line, marker = _LINES[repeats[name] % len(_LINES)]
        colour = style.tinted(style.colour(timings[0]), repeats[name])
        if len(repeats) > 1 and max(repeats.values()) == len(repeats) - 1:  # all have one colour
            colour = CYCLE[repeats[name] % len(CYCLE)]
        look, colours[name] = {"color": colour, "linestyle": line, "marker": marker}, colour
        if not all(timing.estimated for timing in timings):
            medians = list(map(style.measured_us, timings))
            axes.errorbar(list(row), medians, style.spread(timings), label=name, capsize=3, **look)
        _estimates(axes, name, list(row), list(map(style.estimated_us, timings)), look)
        bounds[name] = [
            style.lower_bound(results, row[key]) if key in row else math.nan for key in keys
        ]
    first, *others = bounds.values()
    one_bound = not any((abs(np.divide(other, first) - 1) > 0.05).any() for other in others)
    if one_bound:
        axes.plot(keys, first, color=INK, linestyle=":", label="lower bound")
    for name, bound in () if one_bound else bounds.items():
        axes.plot(keys, bound, color=colours[name], linestyle=":", label=f"lower bound, {name}")
    known = [
        v
        for v in (*np.ravel(list(bounds.values())), *style.shown_times(results))
        if not math.isnan(v)
    ] or [1]
    unit = "µs"
    if style.span(results) > _MOST_LINEAR_SPAN:
        unit = "µs, log scale"
        axes.set_yscale("log")
        style.log_axis(axes.yaxis, max(known) / min(known))
    else:
        axes.set_ylim(bottom=0)
    swept_axis(axes, keys)
    axes.set(xlabel=x, ylabel=f"time ({unit})")
    axes.grid()
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _roofline_series(
    axes: Any, name: str, row: dict[Any, Timing], marker: str
) -> tuple[list[float], Any]:
    """Draw one series, and return where its points are."""
    timings = list(row.values())
    problems = [timing.contestant.problem for timing in timings]
    x, work = [p.flops / p.bytes for p in problems], np.array([p.flops / 1e6 for p in problems])
    line = "none" if isinstance(next(iter(row)), str) else "-"
    look = {"color": style.colour(timings[0]), "marker": marker, "linestyle": line}
    if not all(timing.estimated for timing in timings):
        medians = list(map(style.measured_us, timings))
        below, above = style.spread(timings) / medians * work / medians
        axes.errorbar(x, work / medians, (above, below), label=name, markersize=8, **look)
    _estimates(axes, name, x, work / list(map(style.estimated_us, timings)), look)
    return x, work / [timing.us for timing in timings]


@drawing
def roofline(results: Comparison, title: str = "Roofline") -> Figure:
    """Achieved FLOP/s against arithmetic intensity, with every array moved only once."""
    if idle := [t.contestant.problem for t in results if not t.contestant.problem.flops]:
        raise HalolabError(f"{idle[0]} counts no arithmetic, so it has no place on a roofline.")
    figure, (axes,) = canvas(title, 5.6)
    every = [t.contestant.problem.flops / t.contestant.problem.bytes for t in results]
    intensity = np.geomspace(min(every) / 2, max(every) * 2.5, 200)
    peak = results.ceilings.flops_per_us["float32"]
    axes.plot(
        intensity,
        np.minimum(intensity * results.ceilings.bytes_per_us, peak) / 1e6,
        color=INK,
        label="roofline",
    )
    lowest: dict[Any, tuple[float, float]] = {}
    for name, repeat in style.repeats(results).items():
        row = results.series[name]
        x, y = _roofline_series(axes, name, row, _LINES[repeat % len(_LINES)][1])
        for key, across, up in zip(row, x, y, strict=True):
            if key is not None and up < lowest.get(key, (0, math.inf))[1]:
                lowest[key] = across, up
    for key, place in lowest.items():
        if isinstance(key, str):  # join the dots that share a label
            best = max(
                row[key].contestant.problem.flops / row[key].us
                for row in results.series.values()
                if key in row
            )
            axes.plot([place[0]] * 2, [place[1], best / 1e6], color=GREY, linewidth=1, zorder=1)
        axes.annotate(
            str(key), place, (0, -19), textcoords="offset points", fontsize=12, ha="center"
        )
    axes.margins(y=0.09)
    if math.isnan(peak):  # nothing at all was recorded
        axes.set(xlim=intensity[[0, -1]], ylim=(1, 100))
    axes.set(
        xscale="log", yscale="log", xlabel="arithmetic intensity (FLOP/byte)", ylabel="TFLOP/s"
    )
    style.log_axis(axes.xaxis, intensity[-1] / intensity[0])
    style.log_axis(axes.yaxis, 100)
    axes.grid()
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return sign(figure, results)


@drawing
def heat_map(results: Comparison, title: str, x: str, y: str) -> Figure:
    """A sweep of two settings: a row for each series."""
    if not results.is_sweep:
        raise HalolabError("A heat map needs a sweep: lab.time({row: {column: plan}}).")
    figure, (axes,) = canvas(title, 2.4 + 0.55 * len(results.series))
    rows = list(results.series.values())
    keys = style.swept(results)
    # Colours compare like with like: if any cell is only estimated, all show their estimates.
    us = style.estimated_us if results.has_estimates else style.measured_us
    grid = np.array([[us(row[key]) if key in row else math.nan for key in keys] for row in rows])
    known = grid[np.isfinite(grid)] if np.isfinite(grid).any() else np.ones(1)
    norm = LogNorm(known.min(), known.max() * 1.001)
    image = axes.imshow(grid, cmap=_HEAT, norm=norm, aspect="auto")
    for (row, column), value in np.ndenumerate(grid):
        timing, is_best = rows[row].get(keys[column]), value == known.min()
        corner = column - 0.5, row - 0.5
        if timing and timing.estimate:
            axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=GREY, hatch="//"))
        if is_best:
            axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=INK, lw=3, zorder=2))
        text = "-" if math.isnan(value) else f"{number(value)} µs"
        if timing and timing.estimate:
            text += ", est."
        if timing and timing.entry and results.has_estimates:
            text += f"\n{number(timing.us)} measured"
        elif is_best:
            text += "\nlowest estimate" if results.has_estimates else "\nbest"
        look = {"color": INK, "fontsize": 14, "weight": "bold" if is_best else None}
        backing = {"color": image.to_rgba(value), "pad": 1}
        axes.text(column, row, text, ha="center", va="center", bbox=backing, **look)
    axes.set_xticks(range(len(keys)), keys)
    axes.set_yticks(range(len(rows)), results.series)
    axes.set(xlabel=x, ylabel=y)
    spread = max(
        (t.entry.slowest_us / t.entry.fastest_us - 1 for t in results if t.entry), default=0
    )
    bound = style.lower_bound(results, next(iter(results)))
    return sign(
        figure,
        results,
        f"Medians; runs differ by up to {spread:.0%}. Lower bound: {number(bound)} µs.",
    )

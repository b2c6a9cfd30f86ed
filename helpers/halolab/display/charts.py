"""Charts of times. Each names its GPU, says live or recorded, and shows spread and floor."""

import math
from collections import Counter
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from halolab.convolution.plans import Plan
from halolab.display.picture import (
    GREY,
    INK,
    canvas,
    colour_of,
    drawing,
    number,
)
from halolab.display.provenance import sign, why_missing
from halolab.errors import HalolabError
from halolab.measuring.comparison import Comparison
from halolab.measuring.timing import Timing

_FLOOR = "floor: the GPU's bandwidth or arithmetic rate"
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
_LINES = (("-", "o"), ("--", "s"), ("-.", "^"), ("-", "D"))


def _name(timing: Timing) -> str:
    contestant = timing.contestant
    return contestant.file if isinstance(contestant, Plan) else contestant.name


def _colour(timing: Timing) -> str:
    return colour_of(_name(timing))


def _range(results: Comparison) -> float:
    """The longest time over the shortest."""
    known = [timing.us for timing in results if timing.entry] or [1]
    return max(known) / min(known)


def _spread(timings: Iterable[Timing]) -> Any:
    entries = [timing.entry for timing in timings]
    return np.array(
        [(e.median_us - e.fastest_us, e.slowest_us - e.median_us) if e else (0, 0) for e in entries]
    ).T


def _log_axis(axis: Any, span: float) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(NullFormatter())


def _floor(results: Comparison, timing: Timing) -> float:
    """With Winograd's saving counted, if anything in the chart can use it."""
    uses = any(_name(t).startswith(("halolab", "layers/winograd")) for t in results)
    return results.ceilings.floor_us(timing.contestant.problem, winograd=uses)


@drawing
def times(results: Comparison, title: str, x: str = "") -> Figure:
    """Bars, or curves if the comparison sweeps a number; `x` names what is swept."""
    keys = list(dict.fromkeys(key for row in results.series.values() for key in row))
    if all(isinstance(key, Real) for key in keys):
        return sign(_curves(results, keys, title, x), results)
    return sign(_bars(results, keys, title), results)


def _bars(results: Comparison, keys: list[Any], title: str) -> Figure:
    grouped = results.is_sweep
    groups: dict[str, dict[str, Timing]] = (
        {
            str(key): {name: row[key] for name, row in results.series.items() if key in row}
            for key in keys
        }
        if grouped
        else {name: {name: row[None]} for name, row in results.series.items()}
    )
    slots = sum(len(group) + (0.7 if grouped else 0.3) for group in groups.values())
    figure, (axes,) = canvas(title, 2.3 + slots * (0.22 if grouped else 0.3))
    hatches, seen = {}, Counter[str]()
    for name, row in results.series.items():
        colour = _colour(next(iter(row.values())))
        hatches[name] = ("", "///", "...", "xxx")[seen[colour] % 4] if grouped else ""
        seen[colour] += 1
    known = [v for t in results for v in (t.us, _floor(results, t)) if not math.isnan(v)] or [1]
    left, right = min(known), max(known + [t.entry.slowest_us for t in results if t.entry])
    logarithmic = _range(results) > 15
    start, at, ticks, legend = left / 2 if logarithmic else 0, 0.0, [], {}
    for group in groups.values():
        ticks.append(at + (len(group) - 1) / 2)
        floor = _floor(results, next(iter(group.values())))
        (legend[_FLOOR],) = axes.plot(
            [floor] * 2,
            [at - 0.65, at + len(group) - 0.35],
            color=INK,
            linestyle=":",
            gapcolor="white",
        )
        for name, timing in group.items():
            style = {
                "color": _colour(timing),
                "hatch": hatches[name],
                "edgecolor": "white",
                "linewidth": 0,
            }
            bar = axes.barh(
                at,
                timing.us,
                0.9,
                xerr=_spread([timing]),
                error_kw={"capsize": 3, "lw": 1},
                **style,
            )
            legend |= {name: bar[0]} if grouped else {}
            end, text = (
                (timing.entry.slowest_us, number(timing.us))
                if timing.entry
                else (start, why_missing(timing))
            )
            axes.annotate(
                text,
                (end, at),
                (6, 0),
                textcoords="offset points",
                va="center",
                fontsize=11.5,
                bbox=_BACKING,
            )
            at += 1
        at += 0.7 if grouped else 0.3
    if logarithmic:
        axes.set_xscale("log")
        _log_axis(axes.xaxis, right / left)
    axes.set_yticks(ticks, groups)
    axes.set(
        xlim=(start, right * ((right / start) ** 0.11 if logarithmic else 1.12)),
        ylim=(at - 0.4, -0.9),
    )
    axes.set_xlabel(f"time (µs{', log scale' * logarithmic}); shorter is better")
    axes.grid(axis="x")
    axes.legend(
        legend.values(),
        legend,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2,
        borderaxespad=0,
    )
    return figure


def _curves(results: Comparison, keys: list[Any], title: str, x: str) -> Figure:
    figure, (axes,) = canvas(title, 5.4)
    keys, seen = sorted(keys), Counter[str]()
    floors: dict[str, list[float]] = {}
    for name, row in results.series.items():
        colour = _colour(next(iter(row.values())))
        line, marker = _LINES[seen[colour] % 4]
        seen[colour] += 1
        medians = [timing.us for timing in row.values()]
        axes.errorbar(
            list(row),
            medians,
            _spread(row.values()),
            label=name,
            color=colour,
            linestyle=line,
            marker=marker,
            capsize=3,
        )
        floors[name] = [_floor(results, row[key]) if key in row else math.nan for key in keys]
    first, *others = floors.values()
    one_floor = all(np.allclose(first, other, rtol=0.05, equal_nan=True) for other in others)
    for name, floor in floors.items():
        label = "floor" if floor is first else None
        if label or not one_floor:
            axes.plot(keys, floor, color=INK, linestyle=":", label=label)
        if not one_floor:
            axes.annotate(
                f"floor for {name}",
                (keys[0], floor[0]),
                (0, 5),
                textcoords="offset points",
                fontsize=11,
            )
    known = [
        v for v in (*np.ravel(list(floors.values())), *(t.us for t in results)) if not math.isnan(v)
    ] or [1]
    if logarithmic := _range(results) > 6:
        axes.set_yscale("log")
        _log_axis(axes.yaxis, max(known) / min(known))
    else:
        axes.set_ylim(bottom=0)
    if keys[0] > 0 and keys[-1] / keys[0] >= 16:
        axes.set_xscale("log")
        axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    axes.set_xticks(keys, [f"{key:,}" for key in keys])
    axes.set(xlabel=x, ylabel=f"time (µs{', log scale' * logarithmic})")
    axes.grid()
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


@drawing
def roofline(results: Comparison, title: str) -> Figure:
    """Achieved FLOP/s against operations per byte of the least possible traffic."""
    if idle := [t.contestant.problem for t in results if not t.contestant.problem.flops]:
        raise HalolabError(f"{idle[0]} does no arithmetic, so it has no place on a roofline.")
    figure, (axes,) = canvas(title, 5.6)
    every = [t.contestant.problem.flops / t.contestant.problem.bytes for t in results]
    intensity = np.geomspace(min(every) / 2, max(every) * 2.5, 200)
    peak = results.ceilings.flops_per_us["float32"]
    axes.plot(
        intensity,
        np.minimum(intensity * results.ceilings.bytes_per_us, peak) / 1e6,
        color=INK,
        label="roof: bandwidth,\nthen arithmetic",
    )
    lowest: dict[Any, tuple[float, float]] = {}
    for name, row in results.series.items():
        problems = [timing.contestant.problem for timing in row.values()]
        x = [p.flops / p.bytes for p in problems]
        y = np.array([p.flops / t.us / 1e6 for p, t in zip(problems, row.values(), strict=True)])
        below, above = _spread(row.values()) / [timing.us for timing in row.values()] * y
        line = "none" if isinstance(next(iter(row)), str) else "-"
        axes.errorbar(
            x,
            y,
            (above, below),
            label=name,
            color=_colour(next(iter(row.values()))),
            marker="o",
            markersize=8,
            linestyle=line,
        )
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
    axes.set(xscale="log", yscale="log", xlabel="operations per byte", ylabel="TFLOP/s")
    _log_axis(axes.xaxis, intensity[-1] / intensity[0])
    _log_axis(axes.yaxis, 100)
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
    keys = list(dict.fromkeys(key for row in rows for key in row))
    grid = np.array([[row[key].us if key in row else math.nan for key in keys] for row in rows])
    known = grid[np.isfinite(grid)] if np.isfinite(grid).any() else np.ones(1)
    norm = LogNorm(known.min(), known.max() * 1.001)
    axes.imshow(grid, cmap="cividis_r", norm=norm, aspect="auto")
    for (row, column), value in np.ndenumerate(grid):
        best, dark = value == known.min(), not math.isnan(value) and norm(value) > 0.38
        text = "-" if math.isnan(value) else f"{number(value)} µs" + "\nbest" * int(best)
        axes.text(
            column,
            row,
            text,
            ha="center",
            va="center",
            color="white" if dark else INK,
            weight="bold" if best else None,
        )
    axes.set_xticks(range(len(keys)), keys)
    axes.set_yticks(range(len(rows)), results.series)
    axes.set(xlabel=x, ylabel=y)
    spread = max(
        (t.entry.slowest_us / t.entry.fastest_us - 1 for t in results if t.entry), default=0
    )
    floor = _floor(results, next(iter(results)))
    return sign(
        figure, results, f"Medians; runs differ by up to {spread:.0%}. Floor: {number(floor)} µs."
    )

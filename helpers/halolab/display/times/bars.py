"""Times with their spread and lower bound: as bars, or as dots if they need a log scale."""

import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from halolab.display.picture import GREY, INK, canvas, number
from halolab.display.times import time_style as style
from halolab.display.times.time_style import why_missing
from halolab.measuring.comparison import Comparison
from halolab.measuring.timing import Timing

_BOUND = "lower bound, from the roofline"
_MOST_LINEAR_SPAN = 40  # a bar that is shorter than this allows could not be seen
_Groups = dict[str, dict[str, Timing]]


def _groups(results: Comparison, keys: list[Any]) -> _Groups:
    series = results.series.items()
    if results.is_sweep:
        return {str(key): {name: row[key] for name, row in series if key in row} for key in keys}
    return {name: {name: row[None]} for name, row in series}


def _rows(timing: Timing) -> int:
    """A measurement and an estimate each have a bar."""
    return 2 if timing.entry and timing.estimate else 1


def bars(results: Comparison, keys: list[Any], title: str) -> Figure:
    groups, repeats = _groups(results, keys), style.repeats(results)
    gap, inches = (0.7, 0.22) if results.is_sweep else (0.3, 0.3)
    slots = sum(map(_rows, results)) + gap * len(groups)
    figure, (axes,) = canvas(title, 2.3 + slots * inches)
    start = _scale(axes, results)
    at, ticks, legend = 0.0, [], {}
    for group in groups.values():
        rows = sum(map(_rows, group.values()))
        ticks.append(at + (rows - 1) / 2)
        bound = style.lower_bound(results, next(iter(group.values())))
        (legend[_BOUND],) = axes.plot(
            [bound] * 2, [at - 0.65, at + rows - 0.35], color=INK, linestyle=":", gapcolor="white"
        )
        for name, timing in group.items():
            colour = style.tinted(style.colour(timing), repeats[name] if results.is_sweep else 0)
            if results.is_sweep:
                legend[name] = Patch(color=colour)
            _draw(axes, timing, at, colour, start)
            at += _rows(timing)
        at += gap
    if results.has_estimates:
        legend["estimated"] = Patch(**style.hatched(GREY))
    axes.set_yticks(ticks, groups)
    axes.set_ylim(at - 0.4, -0.9)
    axes.legend(
        legend.values(),
        legend,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2,
        borderaxespad=0,
    )
    return figure


def _scale(axes: Any, results: Comparison) -> float:
    """Set the time axis up, and return where it starts."""
    bounds = [style.lower_bound(results, timing) for timing in results]
    known = [us for us in (*style.shown_times(results), *bounds) if not math.isnan(us)] or [1]
    left, right = min(known), max(known + [t.entry.slowest_us for t in results if t.entry])
    room = 0.5 if results.has_estimates else 0.12  # for the words after the longest bar
    if style.span(results) > _MOST_LINEAR_SPAN:
        start, scale = left / 2, ", log scale"
        axes.set_xscale("log")
        style.log_axis(axes.xaxis, right / left)
        axes.set_xlim(start, right * (right / start) ** room)
    else:
        start, scale = 0, ""
        axes.set_xlim(start, right * (1 + room))
    axes.set_xlabel(f"time (µs{scale}); less is better")
    axes.grid(axis="both" if scale else "x")
    return start


def _draw(axes: Any, timing: Timing, at: float, colour: Any, start: float) -> None:
    """On a log scale the length of a bar would mean nothing."""
    is_log = axes.get_xscale() == "log"
    if entry := timing.entry:
        if is_log:
            axes.scatter(entry.median_us, at, 150, color=colour)
        else:
            axes.barh(at, entry.median_us, 0.9, color=colour, linewidth=0)
        axes.errorbar(entry.median_us, at, xerr=style.spread([timing]), color=INK, **style.WHISKERS)
        style.label_bar(axes, number(entry.median_us), entry.slowest_us, at)
        at += 1
    if estimate := timing.estimate:
        if is_log:
            axes.scatter(estimate.us, at, 190, **style.hatched(colour, 2))
        else:
            axes.barh(at, estimate.us, 0.8, **style.hatched(colour))
        text = f"{number(estimate.us)} estimated ({estimate.limit_label})"
        style.label_bar(axes, text, estimate.us, at)
    elif not entry:
        style.label_bar(axes, why_missing(timing), start, at)

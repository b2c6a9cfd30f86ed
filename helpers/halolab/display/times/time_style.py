"""What all charts of times share. An estimate is hatched, and nothing else is."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from halolab.display.picture import colour_of, footnote, number
from halolab.measuring.comparison import Comparison, precision_of
from halolab.measuring.forms import Form
from halolab.measuring.peers import Peer
from halolab.measuring.timing import ESTIMATED, Timing
from halolab.plans.plan import Plan
from halolab.problems.layer import Layer

HATCH = "////"
HATCHED = f"Hatched: {ESTIMATED} by a model, not measured."
MEDIANS = "Medians; whiskers show the range."
_TENSOR_BOUND = (
    "With tensor cores, the bound uses the rate of mma.sync. The H100's wgmma is faster."
)
WHISKERS = {"capsize": 3, "lw": 1}
_TINTS = (0, 0.45, -0.45, 0.7)  # towards white, or black


def name_of(timing: Timing) -> str:
    contestant = timing.contestant
    return contestant.file if isinstance(contestant, Plan) else contestant.name


def colour(timing: Timing) -> str:
    return colour_of(name_of(timing))


def repeats(results: Comparison) -> dict[str, int]:
    """For each series, how many earlier ones have its colour."""
    seen, counts = Counter[str](), {}
    for label, row in results.series.items():
        own = colour(next(iter(row.values())))
        counts[label] = seen[own]
        seen[own] += 1
    return counts


def tinted(base: str, repeat: int) -> str:
    tint, rgb = _TINTS[repeat % len(_TINTS)], np.array(to_rgb(base))
    return to_hex(tuple(rgb + tint * (1 - rgb if tint > 0 else rgb)))


def measured_us(timing: Timing) -> float:
    return timing.entry.median_us if timing.entry else math.nan


def estimated_us(timing: Timing) -> float:
    return timing.estimate.us if timing.estimate else math.nan


def shown_times(results: Comparison) -> list[float]:
    every = (us for timing in results for us in (measured_us(timing), estimated_us(timing)))
    return [us for us in every if not math.isnan(us)]


def span(results: Comparison) -> float:
    """The longest time over the shortest."""
    known = shown_times(results) or [1]
    return max(known) / min(known)


def spread(timings: Iterable[Timing]) -> Any:
    entries = [timing.entry for timing in timings]
    return np.array(
        [(e.median_us - e.fastest_us, e.slowest_us - e.median_us) if e else (0, 0) for e in entries]
    ).T


def log_axis(axis: Any, span: float) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(NullFormatter())


def lower_bound(results: Comparison, timing: Timing) -> float:
    """With Winograd's saving counted, if anything in the chart can use it."""
    uses = any(name_of(t).startswith(("halolab", "layers/winograd")) for t in results)
    contestant, problem = timing.contestant, timing.contestant.problem
    if isinstance(contestant, Peer) and contestant.precision and isinstance(problem, Layer):
        problem = Form(contestant.precision).of(problem, "nchw")
    return results.ceilings.floor_us(problem, winograd=uses)


def hatched(colour: Any, density: int = 1) -> dict[str, Any]:
    """The look of an estimate's bar or marker."""
    return {"facecolor": "white", "edgecolor": colour, "hatch": density * HATCH}


def label_bar(axes: Any, text: str, end: float, at: float, **look: Any) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    look = {"fontsize": 11.5, "va": "center", "bbox": backing, **look}
    gap = 10 if axes.get_xscale() == "log" else 6  # in points. There it must clear a dot.
    axes.annotate(text, (end, at), (gap, 0), textcoords="offset points", **look)


def swept(results: Comparison) -> list[Any]:
    """The keys of all series, in the order in which they first come."""
    return list(dict.fromkeys(key for row in results.series.values() for key in row))


def why_missing(timing: Timing) -> str:
    return "needs PyTorch" if timing.live else "no recording: timing it needs a GPU"


def sign(
    figure: Figure,
    results: Comparison,
    note: str = MEDIANS,
    first: str = "",
    has_bound: bool = False,
) -> Figure:
    """The footer of every timing figure: which GPU, how times were found, and what is missing."""
    lines = [first] if first else []
    if origins := dict.fromkeys(timing.origin for timing in results if not timing.estimated):
        lines.append(f"{'; '.join(origins)}. {note}")
    if has_bound and any(precision_of(timing.contestant) for timing in results):
        lines.append(_TENSOR_BOUND)
    if results.has_estimates:
        lines += [HATCHED, *results.caveats]
    if missing := [
        label for label, row in results.series.items() if not all(t.is_known for t in row.values())
    ]:
        reason = next(why_missing(timing) for timing in results if not timing.is_known)
        lines.append(f"Missing: {', '.join(map(str, missing))} ({reason}).")
    return footnote(figure, *lines)

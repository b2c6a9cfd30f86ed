"""Which unit of the GPU an estimated launch keeps busiest."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from halolab.base.errors import HalolabError
from halolab.display.picture import GREY, INK, RED, canvas, drawing, key_below, number
from halolab.display.times import time_style as style
from halolab.estimating import Estimate

_MOST_COLUMNS, _MOST_ESTIMATES = 3, 12
_LABEL_CHARACTERS = 26


@drawing
def bottlenecks(estimates: Estimate | Mapping[Any, Estimate], title: str = "") -> Figure:
    """The time that each unit needs, in one estimate or in {label: estimate}, on one scale."""
    labelled = {"": estimates} if isinstance(estimates, Estimate) else dict(estimates)
    if len(labelled) > _MOST_ESTIMATES:
        raise HalolabError(
            f"draw.bottlenecks has room for {_MOST_ESTIMATES} estimates, and was given "
            f"{len(labelled)}. Draw them in several pictures."
        )
    rows = math.ceil(len(labelled) / _MOST_COLUMNS)
    columns = math.ceil(len(labelled) / rows)
    where = f" for an {Estimate.gpu}" if title else ""  # our own titles name the GPU
    title = title or _point(list(labelled.values()))
    words = _words(list(labelled.values()))
    figure, panels = canvas(
        title, 1.2 + 3.3 * rows + 0.22 * len(words), rows, columns, sharex=True, sharey=True
    )
    longest = max(estimate.us for estimate in labelled.values())
    for axes, (label, estimate) in zip(panels, labelled.items(), strict=False):
        _panel(axes, str(label), estimate, longest)
    for axes in panels[len(labelled) :]:
        axes.set_visible(False)
    panels[0].invert_yaxis()
    key = {
        "busiest unit, estimated": Patch(**style.hatched(RED)),
        "other units, estimated": Patch(**style.hatched(GREY)),
        f"whole time, estimated{where}": panels[0].lines[0],
    }
    key_below(figure, key)
    if words:
        panels[0].set_xlabel("\n".join([panels[0].get_xlabel(), "", *words]))
    return figure


def _words(estimates: list[Estimate]) -> list[str]:
    """A single estimate has room for its explanation."""
    if len(estimates) > 1:
        return []
    return textwrap.wrap(" ".join([estimates[0].explanation, *estimates[0].caveats]), 80)


def _point(estimates: list[Estimate]) -> str:
    first, *others = dict.fromkeys(estimate.limit for estimate in estimates)
    start = f"Estimated for an {Estimate.gpu}"
    if not others:
        return f"{start}: the limit is {first}"
    if len(others) == 1 and estimates[-1].limit != first:
        return f"{start}: the limit moves from {first} to {others[0]}"
    return f"{start}: the limit moves from unit to unit"


def _panel(axes: Any, label: str, estimate: Estimate, longest: float) -> None:
    for place, (unit, us) in enumerate(estimate.limits.items()):
        is_limit = unit == estimate.limit
        colour = RED if is_limit else GREY
        axes.barh(place, us, 0.7, linewidth=1.5, **style.hatched(colour))
        weight = "bold" if is_limit else "normal"
        style.label_bar(axes, f"{us / estimate.us:.0%}", us, place, fontsize=12, weight=weight)
    axes.axvline(estimate.us, color=INK, linestyle="--", linewidth=1.2, zorder=1)
    axes.set_yticks(range(len(estimate.limits)), estimate.limits)
    axes.set_xlim(0, 1.22 * longest)
    axes.set_xlabel("estimated time (µs)")
    axes.tick_params(labelbottom=True)
    axes.locator_params("x", nbins=4)
    if len(label) > _LABEL_CHARACTERS:
        label = f"{label[: _LABEL_CHARACTERS - 1]}…"
    axes.set_title(f"{label}\n{number(estimate.us)} µs, estimated".strip())

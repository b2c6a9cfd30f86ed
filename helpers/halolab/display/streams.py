"""Charts of a batch that is split across streams or GPUs."""

import math

import numpy as np
from matplotlib.figure import Figure

from halolab.display.picture import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    canvas,
    drawing,
)
from halolab.display.provenance import sign, why_missing
from halolab.errors import HalolabError
from halolab.measuring.comparison import Comparison
from halolab.ops.devices import PHASES


def _require_phases(results: Comparison) -> None:
    if any(timing.estimate or (timing.entry and not timing.entry.timeline) for timing in results):
        raise HalolabError("Only the times of lab.split(layer, streams) have phases to draw.")


@drawing
def timeline(results: Comparison, title: str) -> Figure:
    """When each stream of a split batch copied in, computed and copied out."""
    _require_phases(results)
    runs = {
        name if key is None else f"{name}, {key}": timing
        for name, row in results.series.items()
        for key, timing in row.items()
    }
    heights = [len(t.entry.timeline) + 0.6 if t.entry else 1 for t in runs.values()]
    figure, panels = canvas(
        title,
        2 + 0.45 * len(runs) + 0.27 * sum(heights),
        len(runs),
        sharex=True,
        height_ratios=heights,
    )
    for axes, (name, timing) in zip(panels, runs.items(), strict=True):
        entry = timing.entry
        total = (
            f"{entry.median_us / 1e3:.2f} ms ({entry.fastest_us / 1e3:.2f} to "
            f"{entry.slowest_us / 1e3:.2f})"
            if entry
            else why_missing(timing)
        )
        axes.set_title(f"{name}: {total}", loc="left")
        marks = np.array(entry.timeline if entry else [[0] * (len(PHASES) + 1)]) / 1e3
        for phase, (label, colour) in enumerate(zip(PHASES, (BLUE, GREEN, ORANGE), strict=True)):
            axes.barh(
                range(len(marks)),
                np.diff(marks)[:, phase],
                0.8,
                marks[:, phase],
                color=colour,
                label=label,
            )
        axes.set(yticks=[], ylim=(len(marks) - 0.4, -0.6))
        axes.grid(axis="x")
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
    panels[-1].set_xlabel(
        "time (ms); a row for each stream, and a bar includes waiting for its turn"
    )
    return sign(figure, results, "The median run.")


@drawing
def scaling_model(results: Comparison, title: str, most: int = 8) -> Figure:
    """What several GPUs would take, worked out from the phases of one stream on one GPU."""
    _require_phases(results)
    figure, (axes,) = canvas(title, 4.8)
    entry = next(iter(results)).entry
    copy_in, kernel, copy_out = np.diff(entry.timeline[0]) / 1e3 if entry else [math.nan] * 3
    n = np.arange(1, most + 1)
    axes.plot(
        n, copy_in + copy_out + kernel / n, "--s", color=ORANGE, label="model: one link for all"
    )
    axes.plot(
        n, (copy_in + copy_out + kernel) / n, "--o", color=BLUE, label="model: a link for each"
    )
    axes.plot(n, kernel / n, "--^", color=GREEN, label="model: data already there")
    axes.plot(1, copy_in + copy_out + kernel, "o", color=GREY, markersize=13, label="measured")
    axes.set(xlabel="GPUs", ylabel="time (ms)", ylim=(0, None))
    axes.grid()
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return sign(figure, results, "Only one GPU was measured: the curves are a model.")

"""The footer of every timing figure: which GPU, how the times were found, and what is missing."""

import textwrap

from matplotlib.figure import Figure

from halolab.measuring.comparison import Comparison
from halolab.measuring.timing import ESTIMATED, Timing


def why_missing(timing: Timing) -> str:
    return "needs PyTorch" if timing.live else "no recording: timing it needs a GPU"


def sign(
    figure: Figure, results: Comparison, note: str = "Medians; whiskers span the runs."
) -> Figure:
    lines = []
    if origins := dict.fromkeys(timing.origin for timing in results if not timing.estimated):
        lines.append(f"{'; '.join(origins)}. {note}")
    if results.has_estimates:
        lines.append(f"Hatched: {ESTIMATED} by a model, not measured.")
        lines += results.caveats
    if missing := [
        label for label, row in results.series.items() if not all(t.is_known for t in row.values())
    ]:
        reason = next(why_missing(timing) for timing in results if not timing.is_known)
        lines.append(f"Missing: {', '.join(map(str, missing))} ({reason}).")
    figure.supxlabel(
        "\n".join(textwrap.fill(line, 115) for line in lines), fontsize=11, color="#444444"
    )
    return figure

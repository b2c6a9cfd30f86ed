"""The footer of every timing figure: which GPU, live or recorded, and what is missing."""

import textwrap

from matplotlib.figure import Figure

from halolab.measuring.comparison import Comparison
from halolab.measuring.timing import Timing


def why_missing(timing: Timing) -> str:
    return "needs PyTorch" if timing.live else "no recording: timing it needs a GPU"


def sign(
    figure: Figure, results: Comparison, note: str = "Medians; whiskers span the runs."
) -> Figure:
    lines = ["; ".join(dict.fromkeys(timing.origin for timing in results)) + f". {note}"]
    if missing := [
        label for label, row in results.series.items() if not all(t.entry for t in row.values())
    ]:
        reason = next(why_missing(timing) for timing in results if not timing.entry)
        lines.append(f"Missing: {', '.join(missing)} ({reason}).")
    figure.supxlabel(
        "\n".join(textwrap.fill(line, 115) for line in lines), fontsize=11, color="#444444"
    )
    return figure

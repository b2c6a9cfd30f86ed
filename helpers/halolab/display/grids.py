"""How the blocks of a grid lie on the outputs that they are to compute."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from halolab.base.errors import HalolabError
from halolab.display.kinds import numbers
from halolab.display.picture import INK, PALE, RED, SKY, canvas, drawing, key_below

_MOST_LINES, _MOST_LABELS = 100, 12


def _sides(what: str, given: Any) -> list[int]:
    sides = np.atleast_1d(numbers(what, given, 0, 1))
    if sides.dtype.kind not in "iu" or len(sides) > 2 or (sides < 1).any():
        raise HalolabError(f"{what} must be one or two whole numbers above 0, not {given!r}.")
    return sides.tolist()


@drawing
def grid(shape: Any, blocks: Any, outputs: Any) -> Figure:
    """A grid of `blocks`, each computing `outputs`, on an array of this shape.

    The shape is (height, width), as in NumPy. The other two have x first, as in a launch.
    """
    is_1d = len(_sides("shape", shape)) == 1
    width, height = [*_sides("shape", shape)[::-1], 1][:2]
    across, down = [*_sides("blocks", blocks), 1][:2]
    step_x, step_y = [*_sides("outputs", outputs), 1][:2]
    right, bottom = across * step_x, down * step_y
    computed = min(width, right) * min(height, bottom)
    missed, spare = width * height - computed, right * bottom - computed
    count = f"{across:,}" if is_1d else f"{across:,} × {down:,}"
    point = f"misses {missed:,} of" if missed else "covers all"
    noun = "block" if across * down == 1 else "blocks"
    title = f"A grid of {count} {noun} {point} {width * height:,} outputs"

    far_x, far_y = max(width, right), max(height, bottom)
    figure, (axes,) = canvas(title, 2.4 if is_1d else 2 + min(3.6, 9 * far_y / far_x))
    areas = (
        (PALE, right, bottom, f"past the edge ({spare:,})", spare),
        (RED, width, height, f"missed ({missed:,})", missed),
        (SKY, min(width, right), min(height, bottom), f"computed ({computed:,})", computed),
    )
    for colour, x, y, _, _ in areas:
        axes.add_patch(Rectangle((0, 0), x, y, facecolor=colour))
    _outline(axes, across, down, step_x, step_y)
    if across <= _MOST_LABELS and down <= _MOST_LABELS and right > far_x / 2:
        for x, y in np.ndindex(across, down):
            centre = (x + 0.5) * step_x, (y + 0.5) * step_y
            axes.text(*centre, x if is_1d else f"{x},{y}", ha="center", va="center", fontsize=11)
    axes.set(xlim=(0, far_x), ylim=(far_y, 0))
    if is_1d:
        axes.set(xlabel="output", yticks=[])
    else:
        axes.set(xlabel="column (x)", ylabel="row (y)", aspect=1)
    return key_below(figure, {label: colour for colour, _, _, label, n in areas[::-1] if n})


def _outline(axes: Any, across: int, down: int, step_x: int, step_y: int) -> None:
    """Every block's edges, or only the grid's if the lines would hide everything else."""
    if max(across, down) > _MOST_LINES:
        across, down, step_x, step_y = 1, 1, across * step_x, down * step_y
    look = {"color": INK, "linewidth": 0.8, "clip_on": False}
    axes.vlines(step_x * np.arange(across + 1), 0, down * step_y, **look)
    axes.hlines(step_y * np.arange(down + 1), 0, across * step_x, **look)

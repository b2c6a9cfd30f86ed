"""Which lane of a warp moves which cell of each matrix, drawn from a trace."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from halolab.base.errors import HalolabError
from halolab.display.picture import ORANGE, PALE, SKY, canvas, drawing
from halolab.runtime.trace import Trace
from halolab.simulator.values import WARP, Array

SIDE = 16
NOBODY = -1


def owners(trace: Trace, array: str) -> tuple[Array, tuple[int, int]] | None:
    """The first square of an array that the block's first warp reaches, and its corner.

    Each cell holds the first lane that loaded or stored it. A row is the array's last axis.
    """
    size, columns = trace.item_sizes[array], (trace.shapes[array] or (1,))[-1]
    lanes: dict[tuple[int, int], int] = {}
    for event in (e for e in trace.events if e.space == "global" and e.array == array):
        for lane in np.flatnonzero(event.offsets[:WARP] >= 0).tolist():
            first = int(event.offsets[lane]) // size
            for index in range(first, first + max(1, event.width // size)):
                lanes.setdefault(divmod(index, columns), lane)
    if not lanes:
        return None
    top, left = min(lanes)
    square = [
        [lanes.get((top + row, left + col), NOBODY) for col in range(SIDE)] for row in range(SIDE)
    ]
    return np.array(square), (top, left)


@drawing
def fragments(trace: Trace, lane: int = 0) -> Figure:
    """16 x 16 cells of each array, numbered with the lane of the first warp that moves them."""
    if not 0 <= lane < WARP:
        raise HalolabError(f"lane must be from 0 to {WARP - 1}, not {lane}.")
    squares = {array: found for array in trace.shapes if (found := owners(trace, array))}
    if not squares:
        raise HalolabError(f"The first warp of {trace.kernel} reaches none of its arrays.")
    title = f"The lane that moves each cell, with lane {lane}'s in orange"
    figure, panels = canvas(title, 4.6, columns=len(squares))
    colours = ListedColormap(["white", PALE, SKY, ORANGE])
    for axes, (array, (square, (top, left))) in zip(panels, squares.items(), strict=True):
        shades = np.select([square == NOBODY, square == lane], [0, 3], 1 + square % 2)
        axes.pcolormesh(shades, cmap=colours, vmin=0, vmax=3, edgecolors="white", linewidth=0.4)
        for row, col, length in _runs(square):
            number = axes.text(
                col + length / 2, row + 0.55, square[row, col], ha="center", va="center", size=8
            )
            if length > 1:  # there is room, but a line between two cells would cross the number
                number.set(size=10, bbox={"fc": colours(shades[row, col]), "lw": 0, "pad": 0})
        ticks = np.array([0, SIDE // 2, SIDE - 1])
        axes.set_xticks(ticks + 0.5, ticks + left)
        axes.set_yticks(ticks + 0.5, ticks + top)
        axes.set(title=f"{array}[]", ylim=(SIDE, 0), xlabel="column")
        axes.spines[:].set_visible(False)
    panels[0].set_ylabel("row")
    return figure


def _runs(square: Array) -> list[tuple[int, int, int]]:
    """Neighbours in a row that have one owner share a number: the row, first column and length."""
    runs = []
    for row, lanes in enumerate(square):
        starts = np.flatnonzero(np.diff(lanes, prepend=WARP)).tolist()
        for start, stop in zip(starts, [*starts[1:], SIDE], strict=True):
            if lanes[start] != NOBODY:
                runs.append((row, start, stop - start))
    return runs

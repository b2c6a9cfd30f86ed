"""Small arrays drawn cell by cell, with row 0 at the top."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle

from halolab.display.picture import GREY
from halolab.simulator.values import Array

WHITE = "#FFFFFF"


def tint(colour: str, strength: float = 0.55) -> str:
    """A colour mixed with white, so that black text reads on it."""
    channels = (round(255 * (1 - strength + strength * part)) for part in to_rgb(colour))
    return "#" + "".join(f"{channel:02X}" for channel in channels)


def blank(shape: tuple[int, ...], colour: str = WHITE) -> Array:
    return np.full(shape, colour, object)


def written(values: Array, digits: int = 4) -> Array:
    """Each number as text, with a proper minus sign and never a minus zero."""
    texts: Array = np.vectorize(lambda value: f"{value:.{digits}g}".replace("-", "−"))(values + 0.0)
    return texts


def paint(axes: Any, colours: Array, texts: Array | None = None, size: float = 13) -> None:
    """Cell (row, col) is centred on x = col, y = row. A colour of None leaves the cell out."""
    for (row, col), colour in np.ndenumerate(colours):
        if colour is None:
            continue
        corner = col - 0.5, row - 0.5
        axes.add_artist(Rectangle(corner, 1, 1, facecolor=colour, edgecolor=GREY, linewidth=0.7))
        if texts is not None and texts[row, col]:
            words = axes.text(col, row, texts[row, col], ha="center", va="center", fontsize=size)
            words.set_in_layout(False)
    rows, cols = colours.shape
    axes.set(xlim=(-0.55, cols - 0.45), ylim=(rows - 0.45, -0.55), aspect=1, xticks=[], yticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

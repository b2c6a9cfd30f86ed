"""Where the cells of a small tile lie in the banks, for a layout that is given as numbers."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from halolab.base.errors import HalolabError
from halolab.display.kinds import numbers
from halolab.display.picture import ORANGE, PALE, SKY, canvas, drawing
from halolab.display.sketches.cell_grids import blank, paint, tint
from halolab.simulator.values import Array

_MOST_SIDE, _MOST_LAYOUTS = 8, 3


def _checked(label: str, layout: Array) -> Array:
    words = numbers(repr(label), layout, 2)
    if max(words.shape) > _MOST_SIDE:
        raise HalolabError(f"{label!r} is too large to draw: the most is 8 x 8 cells.")
    if words.dtype.kind not in "iu" or words.min() < 0 or words.max() >= 2 * words.size:
        raise HalolabError(f"{label!r} needs whole numbers from 0 to {2 * words.size - 1}.")
    if len(np.unique(words)) < words.size:
        raise HalolabError(f"{label!r} puts two cells in one word.")
    return words.astype(int)


@drawing
def bank_map(layouts: Mapping[str, Array], column: int = 0) -> Figure:
    """Each layout gives the word that holds cell [row, col]. There is a bank for each column."""
    if len(layouts) > _MOST_LAYOUTS:
        raise HalolabError(f"This picture has room for {_MOST_LAYOUTS} layouts.")
    checked = {label: _checked(label, layout) for label, layout in layouts.items()}
    title = f"Where column {column} lies in the banks (a cell is labelled row, column)"
    figure, panels = canvas(title, 5.2, columns=len(layouts))
    for axes, (label, words) in zip(panels, checked.items(), strict=True):
        banks = words.shape[1]
        if not 0 <= column < banks:
            raise HalolabError(f"column must be from 0 to {banks - 1}, not {column}.")
        degree = np.bincount(words[:, column] % banks).max()
        colours = blank((words.max() // banks + 1, banks), PALE)
        texts = np.full(colours.shape, "", object)
        for (row, col), word in np.ndenumerate(words):
            place = divmod(word, banks)
            texts[place] = f"{row},{col}"
            colours[place] = "white"
            if col == column:
                colours[place] = tint(ORANGE if degree > 1 else SKY, 0.8)
        paint(axes, colours, texts, size=11)
        axes.set(title=f"{label}\nconflict degree {degree}", xlabel="bank", xticks=range(banks))
        axes.set_aspect("auto")
    return figure

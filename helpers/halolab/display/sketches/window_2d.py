"""One output of a 2D convolution, worked with numbers."""

import numpy as np
from matplotlib.figure import Figure

from halolab.base.errors import HalolabError
from halolab.display.picture import GREEN, ORANGE, PALE, SKY, canvas
from halolab.display.sketches.cell_grids import WHITE, blank, paint, tint, written
from halolab.simulator.values import Array

_MOST_CELLS = 12  # along a side


def window_2d(x: Array, weights: Array, at: tuple[int, ...]) -> Figure:
    _check(x, weights, at)
    (row, col), taps, radius = at, len(weights), len(weights) // 2
    padded = np.pad(x, radius)
    windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape)
    out = np.einsum("yxij,ij->yx", windows, weights)
    pairs = zip(windows[row, col].flat, weights.flat, strict=True)
    terms = " + ".join(f"{value:g}×{weight:g}" for value, weight in pairs if weight) or "0"
    title = f"out[{row}][{col}] = {terms} = {out[row, col]:g}".replace("-", "−")
    figure, panels = canvas(title, 4.2, columns=3, width_ratios=(len(padded.T), taps, len(x.T)))

    is_real = np.pad(np.ones(x.shape, bool), radius)
    in_colours = np.where(is_real, PALE, WHITE).astype(object)
    covered = np.s_[row : row + taps, col : col + taps]
    in_colours[covered] = np.where(is_real[covered], SKY, tint(SKY, 0.3))
    out_colours = blank(out.shape, PALE)
    out_colours[row, col] = tint(GREEN)
    parts = (
        ("in, with its ghost cells", padded, in_colours),
        ("filter", weights, blank(weights.shape, ORANGE)),
        ("out", out, out_colours),
    )
    for axes, (name, values, colours) in zip(panels, parts, strict=True):
        paint(axes, colours, written(values, 6), 15)
        axes.set_title(name)
    return figure


def _check(x: Array, weights: Array, at: tuple[int, ...]) -> None:
    if weights.shape[0] != weights.shape[1] or len(weights) % 2 == 0:
        raise HalolabError(f"The filter must be square with an odd side, not {weights.shape}.")
    if max(x.shape + weights.shape) > _MOST_CELLS:
        raise HalolabError(f"This picture writes every number, on sides of at most {_MOST_CELLS}.")
    if len(at) != 2 or any(i not in range(n) for i, n in zip(at, x.shape, strict=True)):
        raise HalolabError(f"at must be a (row, col) within {x.shape}, not {at}.")

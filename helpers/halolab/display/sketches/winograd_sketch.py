"""Winograd's method on one tile, with its numbers."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from halolab.base.errors import HalolabError
from halolab.display.kinds import numbers
from halolab.display.picture import GREEN, INK, ORANGE, PINK, SKY, canvas, drawing
from halolab.display.sketches.cell_grids import blank, paint, tint, written
from halolab.simulator.values import Array

# Each row makes one value of a transform.
INPUTS = np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
WEIGHTS = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
BACK = np.array([[1, 1, 1, 0], [0, 1, -1, -1]])
_LETTERS = (  # the names of the cells of each stage, in 1D
    ("a", "b", "c", "d"),
    ("u", "v", "w"),
    ("a − c", "b + c", "c − b", "b − d"),
    ("u", "(u + v + w) / 2", "(u − v + w) / 2", "w"),
    ("m0", "m1", "m2", "m3"),
    ("m0 + m1 + m2", "m1 − m2 − m3"),
)
_CENTRES = ((2, 2.2), (2, 8), (9.5, 2.2), (9.5, 8), (16.5, 5.1), (22.5, 5.1))
_CAPTIONS = ("inputs", "weights", "transformed", "transformed", "products", "outputs")
_COLOURS = (SKY, ORANGE, SKY, ORANGE, PINK, GREEN)
_ARROWS = ((0, 2), (1, 3), (2, 4), (3, 4), (4, 5))


def stages(x: Array, weights: Array) -> list[Array]:
    """The inputs and weights, both transformed, their products, and the outputs."""

    def transform(matrix: Array, values: Array) -> Array:
        return matrix @ values if values.ndim == 1 else matrix @ values @ matrix.T

    new_x, new_weights = transform(INPUTS, x), transform(WEIGHTS, weights)
    products = new_x * new_weights
    return [x, weights, new_x, new_weights, products, transform(BACK, products)]


@drawing
def winograd(x: Array, weights: Array) -> Figure:
    """Four inputs and three weights, or 4 x 4 and 3 x 3."""
    x, weights = numbers("x", x, 1, 2), numbers("weights", weights, 1, 2)
    if (x.shape, weights.shape) not in (((4,), (3,)), ((4, 4), (3, 3))):
        raise HalolabError("This picture needs 4 inputs and 3 weights, or 4 x 4 and 3 x 3.")
    outputs, direct = 2**x.ndim, 6**x.ndim
    title = f"{outputs} outputs from {x.size} multiplications, in place of {direct}"
    figure, (page,) = canvas(title, 5.2)
    page.set(xlim=(-0.6, 25.4), ylim=(10.6, -0.8), aspect=1)
    page.axis("off")
    widths = []
    for stage, values in enumerate(stages(x, weights)):
        names = _LETTERS[stage] if x.ndim == 1 else ()
        widths.append(_stage(page, stage, values, names))
    for start, end in _ARROWS:
        (x0, y0), (x1, y1) = _CENTRES[start], _CENTRES[end]
        tail = x0 + widths[start] / 2 + 0.2, y0
        head = x1 - widths[end] / 2 - 0.2, y1 + (y0 - y1) / 4
        page.annotate("", head, tail, arrowprops={"arrowstyle": "-|>", "color": INK, "lw": 1.5})
    page.text(13.1, 5.1, "×", ha="center", va="center", fontsize=22)
    return figure


def _stage(page: Any, stage: int, values: Array, names: tuple[str, ...]) -> float:
    """Draw one array, and return its width."""
    texts = written(values)
    if names:
        texts = np.array([[f"{name} = {text}"] for name, text in zip(names, texts, strict=True)])
    rows, cols = texts.shape
    width = 0.7 + 0.285 * max(map(len, texts.flat)) if names else 1.2 * cols
    across, down = _CENTRES[stage]
    box = across - width / 2, down - rows / 2, width, rows
    axes = page.inset_axes(box, transform=page.transData)
    paint(axes, blank(texts.shape, tint(_COLOURS[stage], 0.4)), texts, size=12)
    axes.set(aspect="auto", title=_CAPTIONS[stage])
    return float(width)

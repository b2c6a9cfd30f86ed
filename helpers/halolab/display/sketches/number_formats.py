"""Pictures of floating-point formats: their bits, and what rounding does to an image."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from halolab.base.errors import HalolabError
from halolab.display.kinds import numbers
from halolab.display.picture import INK, ORANGE, PALE, SKY, canvas, drawing, key_below
from halolab.simulator.values import Array

_GREY_LEVELS = 255
_FIELDS = {"sign": PALE, "exponent: the range": ORANGE, "fraction: the precision": SKY}


class Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int

    def nearest(self, value: float) -> tuple[tuple[str, str, str], float]:
        """The sign, exponent and fraction of the nearest number, in binary, and that number."""
        bias, one = 2 ** (self.exponent_bits - 1) - 1, 2**self.fraction_bits
        exponent = max(math.frexp(value)[1] - 1 if value else -bias, 1 - bias)
        steps = round(math.ldexp(abs(value), self.fraction_bits - exponent))  # ties go to even
        # A carry out of the fraction raises the exponent, and a subnormal lacks the leading one.
        code, infinity = (exponent + bias - 1) * one + steps, (2 * bias + 1) * one
        size = math.inf if code >= infinity else math.ldexp(steps, exponent - self.fraction_bits)
        biased, fraction = divmod(min(code, infinity), one)
        sign = "1" if math.copysign(1, value) < 0 else "0"
        fields = sign, f"{biased:0{self.exponent_bits}b}", f"{fraction:0{self.fraction_bits}b}"
        return fields, math.copysign(size, value)


FORMATS = {
    "float32": Format(8, 23),
    "TF32": Format(8, 10),
    "float16": Format(5, 10),
    "bfloat16": Format(8, 7),
}


@drawing
def formats(value: float | int) -> Figure:
    """One number's bits in float32, TF32, float16 and bfloat16, and what each makes of it."""
    if not math.isfinite(value):
        raise HalolabError(f"draw.formats needs a finite number, not {value}.")
    figure, (axes,) = canvas(f"What each format stores for {value:.10g}", 3.3)
    for row, each in enumerate(FORMATS.values()):
        fields, stored = each.nearest(float(value))
        column = 8 - each.exponent_bits  # so that the fractions line up
        for bits, colour in zip(fields, _FIELDS.values(), strict=True):
            for bit in bits:
                axes.add_patch(Rectangle((column, row - 0.35), 1, 0.7, fc=colour, ec=INK, lw=0.6))
                axes.text(column + 0.5, row, bit, ha="center", va="center")
                column += 1
        axes.text(column + 0.4, row, f"= {stored:.9g}", va="center")
    axes.set(xlim=(-0.1, 39), ylim=(len(FORMATS) - 0.5, -0.5), xticks=[])
    axes.set_yticks(range(len(FORMATS)), FORMATS)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    key_below(figure, _FIELDS)
    return figure


@drawing
def rounding(results: Mapping[str, Array], exact: Array, title: str) -> Figure:
    """Grey images from 0 to 1, each above its distance from the exact one, on one scale."""
    exact = numbers("exact", exact, 2)
    count = len(results)
    height = 1.5 + 2 * min(3, 8.6 / count * exact.shape[0] / exact.shape[1])
    figure, panels = canvas(title, height, 2, count)
    scale = LogNorm(1e-3, 1e1, clip=True)
    for above, below, (label, result) in zip(panels, panels[count:], results.items(), strict=False):
        plane = numbers(repr(label), result, 2).astype(float)
        if plane.shape != exact.shape:
            raise HalolabError(f"{label!r} has shape {plane.shape}, and exact has {exact.shape}.")
        errors = _GREY_LEVELS * np.abs(plane - exact)
        above.imshow(plane, cmap="gray", vmin=0, vmax=1, interpolation="antialiased")
        above.set_title(str(label))
        shown = below.imshow(np.maximum(errors, 1e-3), cmap="magma", norm=scale)
        below.set_title(f"worst: {errors.max():.2g}")
        above.axis("off")
        below.axis("off")
    bar = figure.colorbar(shown, ax=panels, shrink=0.8, label="error, in grey levels out of 255")
    bar.set_ticks([0.001, 0.01, 0.1, 1, 10], labels=["0.001", "0.01", "0.1", "1", "10"])
    return figure

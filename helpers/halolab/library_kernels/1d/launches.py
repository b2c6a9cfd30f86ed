"""The library's part of kernels/1d/launches.py."""

import halolab
from halolab.launching import Arithmetic, Array, Signal, blank, cover, rules, solves


@solves(Arithmetic)
def arithmetic(x: Array, weights: Array) -> Array:
    n, out = len(x), blank(x)
    module = halolab.load("1d/arithmetic.cu", {"REAL": "float" if x.itemsize == 4 else "double"})
    module.get_function("arithmetic")(cover(n, 256), 256, (x, weights, out, n))
    return out


@solves(Signal)
def registers(x: Array, weights: Array, COLS: int | None = None) -> Array:
    n, radius, out = len(x), len(weights) // 2, blank(x)
    cols = COLS or (4 if radius <= 12 else 8)  # outputs for each thread
    rules.multiple("COLS", cols, 4)
    rules.can_unroll(cols)
    module = halolab.load("1d/registers.cu", {"RADIUS": radius, "COLS": cols})
    module.set_constant("c_filter", weights)
    module.get_function("conv1d_registers")(cover(n, 128 * cols), 128, (x, weights, out, n))
    return out

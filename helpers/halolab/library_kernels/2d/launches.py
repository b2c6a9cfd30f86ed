"""The library's part of kernels/2d/launches.py."""

import halolab
from halolab.launching import Array, Image, blank, cover, rules, solves

# The rows and columns of a thread's outputs, by radius: a wider halo needs a larger patch.
PATCHES = {0: (2, 4), 1: (2, 4), 2: (4, 4), 3: (4, 8), 4: (3, 8), 5: (4, 8)}


@solves(Image, may_be_zero=["WIDE_LOADS"])
def registers(
    x: Array, weights: Array, ROWS: int | None = None, COLS: int | None = None, WIDE_LOADS: int = 1
) -> Array:
    (height, width), radius, out = x.shape, len(weights) // 2, blank(x)
    rows, cols = PATCHES.get(radius, (6, 8) if radius < 10 else (2, 16))
    rows, cols = ROWS or rows, COLS or cols
    rules.multiple("COLS", cols, 4)
    rules.can_unroll(rows * max(rows, cols))
    defines = {"RADIUS": radius, "ROWS": rows, "COLS": cols, "WIDE_LOADS": WIDE_LOADS}
    module = halolab.load("2d/registers.cu", defines)
    module.set_constant("c_filter", weights)
    across, down = (64, 2) if radius <= 1 else (32, 4)
    grid = cover(width, across * cols), cover(height, down * rows)
    module.get_function("conv2d_registers")(grid, (across, down), (x, weights, out, height, width))
    return out

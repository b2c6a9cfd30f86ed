"""How any_filter.cu is launched."""

from halolab.library.direct.few_filters import MOST_UNROLLED
from halolab.loading.modules import load
from halolab.plans.launch_functions import blank, cover, solves
from halolab.problems.core import Problem
from halolab.simulator.values import Array

FILE = "direct/any_filter.cu"


def _filter_patch(R: int, S: int) -> tuple[int, int]:
    """The rows and columns of a thread's outputs: a wider halo needs a larger patch."""
    if R == 1:
        return (1, 4) if S <= 16 else (1, 8)
    if (R > 8 and S <= 3) or R == S == 8:
        return 8, 4
    for most_weights, patch in ((16, (2, 4)), (40, (4, 4)), (130, (3, 8))):
        if most_weights >= R * S:
            return patch
    return (2, 16) if min(R, S) >= 20 or S > 32 else (4, 8)


@solves(Problem)  # type: ignore[type-abstract]
def launch(x: Array, weights: Array) -> Array:
    (height, width), (R, S) = (1, *x.shape)[-2:], (1, *weights.shape)[-2:]
    rows, cols = _filter_patch(R, S)
    rows, out = min(rows, height), blank(x)
    unroll = rows + R - 1 if rows * cols * R * S <= MOST_UNROLLED else 2
    defines = {"R": R, "S": S, "ROWS": rows, "COLS": cols, "UNROLL": unroll}
    module = load(FILE, defines)
    module.set_constant("c_filter", weights)
    across = 128 if height <= rows else 32
    down = 128 // across
    blocks_across = cover(width, across * cols)
    blocks = blocks_across * cover(height, down * rows)
    kernel = module.get_function("any_filter")
    kernel(blocks, (across, down), (x, out, height, width, blocks_across))
    return out

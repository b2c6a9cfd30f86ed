"""Settings of direct/few_filters.cu that could suit a layer, the likeliest first."""

import math
from typing import NamedTuple

from halolab.plans.launch_functions import cover
from halolab.problems.tensor_layer import TensorLayer

FILE = "direct/few_filters.cu"
_THREADS = 128
_MOST_UNROLLED = 3200  # as in direct/launches.py
_FILTERS_ACROSS = 32  # in a block, channels-last
_BUSY_THREADS = 256  # on a multiprocessor


class _Shape(NamedTuple):
    """Upper limits for a thread's work, and the blocks that must fit on a multiprocessor."""

    pack: int
    rows: int
    cols: int
    blocks: int


def candidates(layer: TensorLayer, processors: int) -> list[tuple[str, dict[str, int]]]:
    """Never empty, but only fast for few filters in a group, or few channels."""
    shapes = _shapes(layer)
    if layer.outputs < math.prod(shapes[0][:3]) * _BUSY_THREADS * processors:
        shapes = [_Shape(4, 2, 1, 1), *shapes[:2]]
    found: list[dict[str, int]] = []
    for shape in shapes:
        if (options := _options(layer, shape)) not in found:
            found.append(options)
    return [(FILE, options) for options in found]


def _shapes(layer: TensorLayer) -> list[_Shape]:
    if not layer.channels_last:
        return [_Shape(4, 7, 1, 4), _Shape(4, 7, 2, 4), _Shape(4, 14, 1, 4)]
    if layer.group_channels > 1:  # each row of a patch keeps many weights in registers
        return [_Shape(4, 1, 4, 3), _Shape(4, 2, 4, 2), _Shape(8, 1, 4, 2)]
    if layer.R * layer.S > 9:
        return [_Shape(2, 4, 7, 4), _Shape(2, 4, 4, 5)]
    if layer.dtype == "float16":
        return [_Shape(4, 7, 2, 4), _Shape(4, 4, 4, 4), _Shape(8, 2, 2, 1)]
    return [_Shape(4, 2, 4, 1), _Shape(4, 4, 1, 1), _Shape(4, 7, 1, 5)]


def _options(layer: TensorLayer, shape: _Shape) -> dict[str, int]:
    filters = _largest_divisor(layer.group_filters, shape.pack)
    channels, groups, lanes = 1, 1, 1
    if layer.channels_last:
        channels = _largest_divisor(layer.group_channels, 4)
        if (filters, channels) == (layer.group_filters, layer.group_channels):
            groups = math.gcd(layer.groups, max(1, shape.pack // max(filters, channels)))
        lanes = min(layer.K, _FILTERS_ACROSS) // (groups * filters)
    rows, cols = _patch(layer, shape, groups * filters * channels)
    return {
        "ROWS": rows,
        "COLS": cols,
        "GROUPS": groups,
        "FILTERS": filters,
        "CHANNELS": channels,
        "LANES": lanes,
        "THREADS": _THREADS // lanes * lanes,
        "MIN_BLOCKS": shape.blocks,
    }


def _patch(layer: TensorLayer, shape: _Shape, products: int) -> tuple[int, int]:
    """`products` are those of one pixel and one tap."""
    rows, cols = shape.rows, shape.cols
    if rows * cols * products * layer.R * layer.S > _MOST_UNROLLED:
        rows, cols = 1, max(cols, 4)  # the loop over a window's rows then needs no unrolling

    def fitted(size: int, outputs: int, stride: int, dilation: int) -> int:
        """Windows that lie far apart share nothing."""
        return min(size, cover(outputs, dilation)) if stride <= 4 else 1

    down, across = map(fitted, (rows, cols), (layer.P, layer.Q), layer.stride, layer.dilation)
    return down, across


def _largest_divisor(number: int, most: int) -> int:
    return max(divisor for divisor in range(1, most + 1) if number % divisor == 0)

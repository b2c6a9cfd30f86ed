"""Tensor maps of a channels-last layer's arrays."""

import numpy as np

from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime.tensor_maps import MapLayout, MapWindows

ROW_BYTES, UNIT_BYTES = 128, 16
LONGEST_BOX, _FARTHEST_CORNER, _LONGEST_STRIDE = 256, 127, 8  # that a tensor map can hold


def holds_operands(layer: TensorLayer, *runs: int) -> bool:
    """Whether tensor cores can take its arrays as they lie, and a map step over such runs."""
    is_operand = layer.precision == ("tf32" if layer.dtype == "float32" else layer.dtype)
    in_units = all(run * np.dtype(layer.dtype).itemsize % UNIT_BYTES == 0 for run in runs)
    return is_operand and in_units and layer.channels_last and layer.groups == 1


def can_gather_windows(layer: TensorLayer) -> bool:
    is_near = max(*layer.padding, *layer.span) <= _FARTHEST_CORNER
    return is_near and max(layer.stride) <= _LONGEST_STRIDE


def dense(format: str | None, sizes: list[int], box: list[int]) -> MapLayout:
    strides = np.cumprod(sizes[:-1], dtype=np.int64).tolist()
    return MapLayout(format=str(format), sizes=sizes, strides=strides, box=box, is_swizzled=True)


def of_taps(layer: TensorLayer, box: list[int]) -> MapLayout:
    """Of x. A box is some channels, by a run of windows at one tap."""
    if layer.is_pointwise:
        return dense(layer.precision, [layer.C, layer.pixels], box)
    layout = dense(layer.precision, [layer.C, layer.W, layer.H, layer.N], box)
    (top, left), (rows, cols), (down, across) = layer.padding, layer.span, layer.stride
    upper = [left - cols + 1, top - rows + 1]
    layout["windows"] = MapWindows(lower=[-left, -top], upper=upper, strides=[across, down])
    return layout

"""`conv2d` and `correlate`: the course's own kernels, compiled for the shape at hand."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.library import layouts, operands, shortcuts
from halolab.library.frozen import FrozenWeights, contents
from halolab.library.running import CheckedCall, run
from halolab.problems.core import Image, Pair, Problem, Shape, Signal, pair, whole_number
from halolab.problems.filtering import Filtering, SignalFiltering
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer, check_precision
from halolab.runtime.limits import MAX_CONSTANT_BYTES, MAX_GRID

_MOST_TAPS = 97  # along a row: a longer window no longer fits in registers
_WIDEST_SQUARE = 31  # of direct/odd_square.cu
Settings = tuple[Any, ...]  # stride, padding, dilation, groups, precision and activation


def convolve(
    x: Any,
    weights: Any,
    bias: Any,
    residual: Any,
    settings: Settings,
    devices: Sequence[int] | None = None,
) -> Any:
    """`halolab.conv2d`, without autograd, autocast or tracing."""
    frozen = None
    if type(weights) is FrozenWeights:
        frozen, weights = weights, contents(weights)
    given: tuple[Any, ...] = (x, weights) if bias is None else (x, weights, bias)
    if residual is not None:
        given += (residual,)
    settings += (bias is not None,)
    if devices is None and (out := shortcuts.take(given, settings, frozen)) is not None:
        return out
    names = ("x", "weights", "residual") if bias is None else ("x", "weights", "bias", "residual")
    arrays = operands.checked(dict(zip(names, given, strict=False)))
    return run(CheckedCall(layer_of(arrays, *settings), arrays, x, settings, devices, frozen))


def correlate(x: Any, weights: Any) -> Any:
    """Slide a 1D or 2D filter over x: same size, zero ghost cells, the filter not flipped.

    NumPy, CuPy or a CUDA tensor in, the same kind out. The centre of a filter is at its size // 2.
    """
    if (out := shortcuts.take((x, weights), ())) is not None:
        return out
    arrays = operands.checked({"x": x, "weights": weights})
    shape, taps = (tuple(array.shape) for array in arrays)
    if len(shape) not in (1, 2) or len(taps) != len(shape):
        raise HalolabError(
            f"x and weights must both be 1D or both 2D; their shapes are {shape} and {taps}. "
            "For channels or batches use conv2d."
        )
    dtype = output_type(arrays[0], None)
    if dtype == "float32" and (problem := _in_registers(shape, taps)):
        return run(CheckedCall(problem, arrays, x, settings=()))
    return run(CheckedCall(one_channel((shape, taps), dtype), arrays, x))


def layer_of(
    arrays: list[Any],
    stride: int | Pair,
    padding: int | Pair | str,
    dilation: int | Pair,
    groups: int,
    precision: str | None,
    activation: str | None,
    has_bias: bool,
) -> Layer:
    x_shape, weights_shape, *addends = (tuple(array.shape) for array in arrays)
    check_ranks(x_shape, weights_shape)
    (N, C, H, W), (K, channels, R, S) = x_shape, weights_shape
    if has_bias and addends[0] != (K,):
        raise HalolabError(
            f"bias needs one number for each filter: its shape must be ({K},), not {addends[0]}."
        )
    _check_channels(x_shape, channels, whole_number("groups", groups, 1))
    refuse_a_bias_as_stride(stride, K)
    if isinstance(padding, str):
        padding = named_padding(padding, (R, S), stride, dilation)
    geometry = N, C, K, H, W, R, S, stride, padding, dilation, groups
    fields = (
        *geometry,
        output_type(arrays[0], precision),
        has_bias,
        len(addends) > has_bias,
        activation,
    )
    if precision is None:
        layer = Layer(*fields)
    else:
        last = layouts.is_channels_last(arrays[0])
        forms = {"channels_last": last, "weights_last": layouts.weights_are_last(arrays[1], last)}
        layer = TensorLayer(*fields, precision=precision, **forms)
    if layer.residual and addends[-1] != (due := layouts.output_shape(layer)):
        raise HalolabError(f"residual must have the output's shape, {due}, not {addends[-1]}.")
    return layer


def check_ranks(x_shape: Shape, weights_shape: Shape) -> None:
    if len(x_shape) != 4 or len(weights_shape) != 4:
        raise HalolabError(
            f"x must be (N, C, H, W) and weights (K, C / groups, R, S); their shapes are {x_shape} "
            f"and {weights_shape}. Add a missing axis with x[None]; for one plane use correlate."
        )


def _check_channels(x_shape: Shape, channels: int, groups: int) -> None:
    if (needed := channels * groups) == x_shape[1]:
        return
    hint = (
        " Is x channels-last? Its shape must be (N, C, H, W), like x.transpose(0, 3, 1, 2)."
        if needed == x_shape[3]
        else ""
    )
    raise HalolabError(
        f"The weights have {channels} channels and groups={groups}, so x should have {needed} "
        f"channels, not {x_shape[1]}.{hint}"
    )


def refuse_a_bias_as_stride(stride: Any, filters: int) -> None:
    """PyTorch's third argument is the bias."""
    is_array = getattr(stride, "shape", None) == (filters,)
    if stride is None or (is_array and "float" in str(stride.dtype)):
        raise HalolabError(
            "The third argument is stride, which must be a whole number or a pair. Unlike "
            "PyTorch's conv2d, this one takes the bias by name: conv2d(x, weights, bias=bias)."
        )


def output_type(x: Any, precision: object) -> str:
    """The output's, which the other arrays take too. Small integers fit float32 exactly."""
    own = operands.dtype_of(x)
    is_wide = np.result_type(own, np.float32).itemsize == 8
    if precision is None:
        return "float64" if is_wide else "float32"
    check_precision(precision)
    if is_wide:
        raise too_wide(own.name, precision)
    return own.name if precision == own.name else "float32"


def too_wide(dtype: str, precision: object) -> HalolabError:
    return HalolabError(
        f"x holds {dtype}, and precision={precision!r} would round it to three digits or fewer. "
        "If you want that, convert x to float32 first. If not, leave precision out."
    )


def reach(size: Shape, dilation: int | Pair) -> Pair:
    """The rows and columns that a filter spans, less one."""
    down, across = pair("dilation", dilation, 1)
    return (size[0] - 1) * down, (size[1] - 1) * across


def named_padding(name: str, size: Pair, stride: int | Pair, dilation: int | Pair) -> Pair:
    if name == "valid":
        return 0, 0
    rows, cols = reach(size, dilation)
    if name != "same" or pair("stride", stride, 1) != (1, 1) or rows % 2 or cols % 2:
        raise HalolabError(
            f'padding={name!r} does not work here. Give numbers, "valid", or "same" with stride 1 '
            "and a filter that spans an odd number of cells."
        )
    return rows // 2, cols // 2


def _in_registers(shape: Shape, taps: Shape) -> Problem | None:
    """The problem of a kernel that keeps its windows in registers, if one can take this filter."""
    R, S = (1, *taps)[-2:]
    if S > _MOST_TAPS or 4 * R * S > MAX_CONSTANT_BYTES:
        return None
    if len(shape) == 1:
        return Signal(shape[0], S // 2) if S % 2 else SignalFiltering(shape[0], S)
    height, width = shape
    if R == S <= _WIDEST_SQUARE and S % 2 and height <= 4 * MAX_GRID[1]:
        return Image(height, width, S // 2)
    return Filtering(height, width, R, S)


def one_channel(shapes: Sequence[Shape], dtype: str = "float32") -> Layer:
    """Filtering as a layer, from the shapes of x and the filter."""
    (H, W), (R, S) = ((1, *shape)[-2:] for shape in shapes)
    return Layer(1, 1, 1, H, W, R, S, padding=(R // 2, S // 2), dtype=dtype)

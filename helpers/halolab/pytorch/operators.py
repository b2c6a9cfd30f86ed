"""A layer and its gradients, as `torch.ops.halolab`.

The result has the type of the first tensor, and is channels-last if `channels_last`. So a fake
tensor can be made from the arguments alone. `precision` is that of `halolab.conv2d`, or PYTORCHS.
16-bit tensors need none. `after` is never read: it orders a call after whatever made that tensor.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from halolab.base.errors import HalolabError
from halolab.library import frameworks, functions, layouts
from halolab.library.gradients import functions as gradients

NARROW = {torch.float16: "float16", torch.bfloat16: "bfloat16"}
TYPES = (torch.float32, torch.float64, *NARROW)
PYTORCHS = "pytorch"  # the precision that PyTorch's settings allow at the time of the call
FORMATS = torch.contiguous_format, torch.channels_last  # by whether it is channels-last
LIBRARY = torch.library.Library("halolab", "DEF")

_FORM = "str? precision, bool channels_last"
_LAYER = f"int[2] stride, int[2] padding, int[2] dilation, int groups, {_FORM}"
_SCHEMAS = {
    "conv2d": "Tensor x, Tensor weights, Tensor? bias=None, Tensor? residual=None, "
    "int[2] stride=1, int[2] padding=0, int[2] dilation=1, int groups=1, "
    "str? precision=None, bool channels_last=False, bool relu=False",
    "input_gradient": f"Tensor grad, Tensor weights, SymInt[] x_shape, {_LAYER}",
    "filter_gradient": f"Tensor x, Tensor grad, SymInt[] weights_shape, {_LAYER}, "
    "bool weights_last",
    "bias_gradient": f"Tensor grad, {_FORM}",
}
# With the second, Inductor gives each input the layout that it has in the graph.
_TAGS = torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order
_CPU_SETTINGS = {"tf32": "tf32", "bf16": "bfloat16"}


def precision_for(dtype: Any, is_cuda: bool, asked: str | None) -> str | None:
    """What the library is told."""
    if dtype in NARROW:
        return NARROW[dtype]
    if asked != PYTORCHS:
        return asked
    if dtype != torch.float32:
        return None
    if not is_cuda:
        return _CPU_SETTINGS.get(torch.backends.mkldnn.conv.fp32_precision)
    cudnn = torch.backends.cudnn
    return "tf32" if cudnn.enabled and cudnn.conv.fp32_precision == "tf32" else None


def is_autocast(x: Any) -> bool:
    """As for PyTorch's own operators, float64 and integers are left alone."""
    is_cast = x.is_floating_point() and x.dtype != torch.float64
    return is_cast and (x.is_cuda or x.is_cpu) and torch.is_autocast_enabled(x.device.type)


def laid_out(x: Any, channels_last: bool) -> Any:
    """With strides from which the library reads this layout, even if x is dense in both."""
    x = x.contiguous(memory_format=FORMATS[channels_last])
    if x.is_contiguous(memory_format=FORMATS[not channels_last]):
        return x.as_strided(x.shape, layouts.dense_strides(x.shape, channels_last))
    return x


def _empty(like: Any, shape: Sequence[int], channels_last: bool) -> Any:
    if like.dtype not in TYPES:
        raise HalolabError(f"The operators take floating-point tensors, not {like.dtype}.")
    form = FORMATS[channels_last]
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=form)


def _as_promised(out: Any, like: Any, channels_last: bool) -> Any:
    """The library gives NumPy for a CPU tensor, and NCHW at full precision."""
    if not like.is_cuda:
        out = frameworks.tensor_of(out)
    elif out.dtype == like.dtype and out.is_contiguous(memory_format=FORMATS[channels_last]):
        return out
    return _empty(like, out.shape, channels_last).copy_(out)


def _form(x: Any, asked: str | None, channels_last: bool) -> tuple[Any, str | None]:
    precision = precision_for(x.dtype, x.is_cuda, asked)
    return (laid_out(x, channels_last) if precision and x.dim() == 4 else x), precision


# The dispatcher leaves out trailing arguments that have their default values.
def _conv2d(
    x: Any,
    weights: Any,
    bias: Any = None,
    residual: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    precision: str | None = None,
    channels_last: bool = False,
    relu: bool = False,
    after: Any = None,
) -> Any:
    x, precision = _form(x, precision, channels_last)
    settings = stride, padding, dilation, groups, precision, "relu" if relu else None
    return _as_promised(functions.convolve(x, weights, bias, residual, settings), x, channels_last)


def _input_gradient(grad: Any, weights: Any, shape: Sequence[int], *settings: Any) -> Any:
    *geometry, asked, last = settings[:6]
    layer: tuple[Any, ...] = *geometry, precision_for(grad.dtype, grad.is_cuda, asked), last
    return _as_promised(gradients.input_gradient(grad, weights, tuple(shape), *layer), grad, last)


def _filter_gradient(x: Any, grad: Any, shape: Sequence[int], *settings: Any) -> Any:
    *geometry, asked, x_last, last = settings[:7]
    x, precision = _form(x, asked, x_last)
    layer: tuple[Any, ...] = *geometry, precision, last
    return _as_promised(gradients.filter_gradient(x, grad, tuple(shape), *layer), x, last)


def _bias_gradient(grad: Any, *settings: Any) -> Any:
    return _as_promised(gradients.bias_gradient(*_form(grad, *settings[:2])), grad, False)


def _fake_conv2d(
    x: Any,
    weights: Any,
    bias: Any = None,
    residual: Any = None,
    stride: Any = (1, 1),
    padding: Any = (0, 0),
    dilation: Any = (1, 1),
    groups: int = 1,
    precision: str | None = None,
    channels_last: bool = False,
    *rest: Any,
) -> Any:
    given = [each for each in (x, weights, bias, residual) if each is not None]
    # Checking symbolic sizes would fix their values. They are checked when the call is made.
    if all(isinstance(size, int) for each in given for size in each.shape):
        functions.layer_of(given, stride, padding, dilation, groups, None, None, bias is not None)
    axes = zip(x.shape[2:], weights.shape[2:], stride, padding, dilation, strict=True)
    plane = [(n + 2 * pad - gap * (taps - 1) - 1) // step + 1 for n, taps, step, pad, gap in axes]
    return _empty(x, (x.shape[0], weights.shape[0], *plane), channels_last)


def _fake_gradient(flag: int, first: Any, second: Any, shape: Any, *settings: Any) -> Any:
    """`flag` is the place among the settings of the one that gives the result's layout."""
    return _empty(first, shape, settings[flag])


def _fake_bias_gradient(grad: Any, *settings: Any) -> Any:
    return _empty(grad, grad.shape[1:2], False)


def _autocast_conv2d(x: Any, *rest: Any) -> Any:
    given = [x, *rest]
    if is_autocast(x):
        dtype = torch.get_autocast_dtype(x.device.type)
        given[:4] = [None if each is None else each.to(dtype) for each in given[:4]]
    with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
        return torch.ops.halolab.conv2d(*given)


def define(name: str, arguments: str, real: Callable[..., Any], fake: Callable[..., Any]) -> None:
    LIBRARY.define(f"{name}({arguments}) -> Tensor", tags=_TAGS)
    LIBRARY.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"halolab::{name}", fake, lib=LIBRARY)


for _name, _real, _fake in (
    ("conv2d", _conv2d, _fake_conv2d),
    ("input_gradient", _input_gradient, partial(_fake_gradient, 5)),
    ("filter_gradient", _filter_gradient, partial(_fake_gradient, 6)),
    ("bias_gradient", _bias_gradient, _fake_bias_gradient),
):
    define(_name, f"{_SCHEMAS[_name]}, Tensor? after=None", _real, _fake)
for _key in "AutocastCPU", "AutocastCUDA":
    LIBRARY.impl("conv2d", _autocast_conv2d, _key)

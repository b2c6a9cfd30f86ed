"""A call of `conv2d` on tensors, as one of the operator. Dynamo can trace all of this."""

from typing import Any

import torch
from torch.autograd.forward_ad import unpack_dual
from torch.fx.experimental.symbolic_shapes import guard_or_false

from halolab.base.errors import HalolabError
from halolab.library import functions, layouts
from halolab.problems.core import pair, whole_number
from halolab.problems.tensor_layer import check_precision
from halolab.pytorch import derivatives, operators  # noqa: F401  (importing it registers them)


def convolve(x: Any, weights: Any, bias: Any, residual: Any, settings: functions.Settings) -> Any:
    stride, padding, dilation, groups, precision, activation = settings
    x = as_tensor("x", x, None)
    check_precision(precision)
    if activation not in (None, "relu"):
        raise HalolabError(f'activation must be None or "relu", not {activation!r}.')
    if operators.is_autocast(x):
        dtype = torch.get_autocast_dtype(x.device.type)
    else:
        dtype = _result_type(x.dtype, precision)
    weights = as_tensor("weights", weights, x).to(dtype)
    bias = None if bias is None else as_tensor("bias", bias, x).to(dtype)
    residual = None if residual is None else as_tensor("residual", residual, x).to(dtype)
    functions.check_ranks(tuple(x.shape), tuple(weights.shape))
    functions.refuse_a_bias_as_stride(stride, weights.shape[0])
    if isinstance(padding, str):
        padding = functions.named_padding(padding, weights.shape[2:], stride, dilation)
    geometry = (
        pair("stride", stride, 1),
        pair("padding", padding, 0),
        pair("dilation", dilation, 1),
        whole_number("groups", groups, 1),
    )
    # An empty batch has nothing to compute, but its gradients are zero. In jit, sizes are tensors.
    if not torch.jit.is_tracing() and guard_or_false(x.shape[0] == 0):
        out = torch.conv2d(x.to(dtype), weights, bias, *geometry)
        return out if residual is None else out + residual
    rounds = precision is not None or dtype in operators.NARROW
    form = precision, rounds and layouts.is_channels_last(x), activation == "relu"
    return torch.ops.halolab.conv2d(x.to(dtype), weights, bias, residual, *geometry, *form)


def as_tensor(name: str, given: Any, x: Any) -> Any:
    """Arrays of other kinds, and those on the host, go to x's device."""
    tensor = given
    if not isinstance(given, torch.Tensor):
        try:
            tensor = torch.as_tensor(given)
        except (TypeError, ValueError, RuntimeError) as error:
            raise HalolabError(f"{name} must be a tensor or an array ({error}).") from None
    if tensor.is_complex():
        raise HalolabError(f"{name} holds {tensor.dtype}. It must hold real numbers.")
    if tensor.layout != torch.strided:
        raise HalolabError(f"{name} is not a dense tensor. Convert it with .to_dense().")
    if unpack_dual(tensor).tangent is not None:
        raise HalolabError(f"{name} has a tangent, and conv2d has no forward-mode differentiation.")
    if x is None or tensor.device == x.device:
        return tensor
    if not (tensor.is_cpu or x.is_cpu):
        raise HalolabError(f"x is on {x.device} and {name} on {tensor.device}. Copy one over.")
    return tensor.to(x.device)


def _result_type(own: Any, precision: str | None) -> Any:
    if own.itemsize < (8 if own.is_floating_point else 4):
        return own if operators.NARROW.get(own, "") == precision else torch.float32
    if precision is not None:
        raise functions.too_wide(str(own).removeprefix("torch."), precision)
    return torch.float64

"""`halolab.conv2d`: through PyTorch's dispatcher where that is needed, or else straight to the
kernels, which takes the host less time. PyTorch is not imported here.
"""

from collections.abc import Sequence
from typing import Any

from halolab.base.errors import HalolabError
from halolab.library import functions
from halolab.library.frameworks import is_tensor
from halolab.library.frozen import FrozenWeights, contents
from halolab.problems.core import Pair, pair


def conv2d(
    x: Any,
    weights: Any,
    stride: int | Pair = 1,
    padding: int | Pair | str = 0,
    dilation: int | Pair = 1,
    groups: int = 1,
    devices: Sequence[int] | None = None,
    bias: Any = None,
    precision: str | None = None,
    residual: Any = None,
    activation: str | None = None,
) -> Any:
    """A convolution layer, as PyTorch's: x is (N, C, H, W) and weights are (K, C / groups, R, S).

    NumPy, CuPy or a CUDA tensor in, the same kind out; tensors have autograd and autocast.
    `devices` splits the batch. `bias` is (K,). `precision`, "tf32", "float16" or "bfloat16", allows
    x and weights to be rounded to that format, and makes the output channels-last if x is. With a
    `residual` of the output's shape and activation="relu", the result is
    relu(convolution + bias + residual).
    """
    if is_tensor(x) and x.dim() == 3:  # one image, as PyTorch allows
        residual = residual[None] if getattr(residual, "ndim", None) == 3 else residual
        rest = stride, padding, dilation, groups, devices, bias, precision, residual, activation
        return conv2d(x[None], weights, *rest)[0]
    if is_tensor(x) and isinstance(padding, str) and padding == "same":
        x, padding = _evened(x, weights, stride, dilation)
    settings = stride, padding, dilation, groups, precision, activation
    if not (is_tensor(x) and _needs_the_operator(x, weights, bias, residual, devices)):
        return functions.convolve(x, weights, bias, residual, settings, devices)
    if devices is not None:
        raise HalolabError(
            "PyTorch cannot take a gradient through a call with `devices`, or trace it. Leave that "
            "out, or call inside `with torch.no_grad():` and outside torch.compile."
        )
    if isinstance(weights, FrozenWeights):
        raise HalolabError(
            "Frozen weights cannot be used with autograd, autocast or tracing. Pass the tensor "
            "itself, or call inside `with torch.no_grad():` and outside the other two."
        )
    from halolab.pytorch import dispatching

    return dispatching.convolve(x, weights, bias, residual, settings)


def _evened(x: Any, weights: Any, stride: Any, dilation: Any) -> tuple[Any, Pair | str]:
    """For "same". The kernels pad both sides alike, so an odd row or column is added to x."""
    given = contents(weights) if isinstance(weights, FrozenWeights) else weights
    if len(shape := getattr(given, "shape", ())) != 4 or pair("stride", stride, 1) != (1, 1):
        return x, "same"
    rows, cols = functions.reach(shape[2:], dilation)
    if rows % 2 or cols % 2:
        import torch

        x = torch.nn.functional.pad(x, (0, int(cols % 2), 0, int(rows % 2)))
    return x, (rows // 2, cols // 2)


def _needs_the_operator(x: Any, weights: Any, bias: Any, residual: Any, devices: Any) -> bool:
    import torch

    if torch.compiler.is_compiling() or torch.jit.is_tracing() or x.is_meta or not x.numel():
        return True
    if torch.is_grad_enabled():
        for each in x, weights, bias, residual:
            if getattr(each, "requires_grad", False):
                return True
    if torch.autograd.forward_ad.unpack_dual(x).primal is not x:  # any operand may have a tangent
        return True
    unwrap = torch.func.debug_unwrap
    if unwrap(x) is not x or (is_tensor(weights) and unwrap(weights) is not weights):  # in vmap
        return True
    if devices is None and torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu"):
        return True
    if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:  # such as a fake tensor
        return True
    if not torch.overrides.has_torch_function_unary(x):
        return False
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    return get_proxy_mode() is not None

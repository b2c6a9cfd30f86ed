"""`halolab.conv2d` for a module's `forward`, where the result must be a tensor even on the CPU."""

from typing import Any

import torch

from halolab.library.frameworks import tensor_of
from halolab.pytorch import dispatching, routing


def conv2d(x: Any, *others: Any, **named: Any) -> Any:
    """As `halolab.conv2d`, but the result is always a tensor, on x's device."""
    out = routing.conv2d(dispatching.as_tensor("x", x, None), *others, **named)
    return out if isinstance(out, torch.Tensor) else tensor_of(out)

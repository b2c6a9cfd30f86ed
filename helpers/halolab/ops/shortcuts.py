"""Skip the checks and choices of a call that is just like an earlier one, on the same GPU."""

from collections.abc import Hashable
from typing import Any

from halolab.convolution.problems import Shape
from halolab.ops.executable import Executable
from halolab.runtime import backend, on_gpu
from halolab.runtime.arguments import is_cupy

_MOST_KEPT = 1024
_kept: dict[Hashable, tuple[Executable, Shape]] = {}


def key_of(x: Any, weights: Any, *settings: object) -> Hashable | None:
    """None unless both arrays can be used where they lie. By repr, a stride of 1.0 is not 1."""
    if not (
        is_cupy(x) and is_cupy(weights) and x.flags.c_contiguous and weights.flags.c_contiguous
    ):
        return None
    device = x.data.device_id
    if not device == weights.data.device_id == on_gpu.current_device() or backend.choose() != "gpu":
        return None
    return device, x.shape, x.dtype, weights.shape, weights.dtype, repr(settings)


def keep(key: Hashable, run: Executable, output_shape: Shape) -> None:
    if len(_kept) >= _MOST_KEPT:
        _kept.clear()
    _kept[key] = run, output_shape


def take(key: Hashable | None, x: Any, weights: Any) -> Any:
    """The output, or None if there has been no such call."""
    if (found := _kept.get(key)) is None:
        return None
    import cupy

    run, output_shape = found
    try:
        return run(x, weights, cupy.empty(output_shape, x.dtype))
    except Exception:
        with on_gpu.explained_errors():  # entering it for every call would take microseconds
            raise

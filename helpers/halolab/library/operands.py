"""Check what a caller gives as arrays, and give a result back as the same kind of array."""

import math
import sys
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.library import layouts
from halolab.library.frameworks import is_tensor, tensor_of
from halolab.loading import standin
from halolab.problems.core import refuse_masked
from halolab.problems.tensor_layer import numpy_type
from halolab.runtime import backend
from halolab.runtime.arguments import is_cupy, is_on_device, to_numpy
from halolab.runtime.simulated_devices import SimulatedArray

_DLPACK_CUDA = (2, 13)  # plain and managed memory


def checked(given: dict[str, Any]) -> list[Any]:
    """NumPy, CuPy or simulated arrays; or, if the first is a tensor on a GPU, also tensors."""
    lead, x = next(iter(given.items()))
    for_pytorch = is_tensor(x) and x.is_cuda
    arrays = {name: checked_one(name, each, for_pytorch) for name, each in given.items()}
    for name, array in arrays.items():
        first, own = device_of(arrays[lead]), device_of(array)
        if None not in (first, own) and first != own:
            raise HalolabError(
                f"{lead} is on device {first} and {name} on device {own}. Copy one over."
            )
    return list(arrays.values())


def checked_one(name: str, given: Any, for_pytorch: bool) -> Any:
    if is_tensor(given):
        _check_tensor(name, given)
        given = given.resolve_neg()  # a view whose memory holds the numbers with the other sign
    try:
        array = _as_array(given, for_pytorch)
        dtype = dtype_of(array)
    except (ValueError, TypeError, RuntimeError, BufferError) as error:
        raise HalolabError(
            f"{name} must be a NumPy or CuPy array, or a tensor ({error})."
        ) from None
    if (dtype.kind not in "biuf" and dtype.name != "bfloat16") or dtype.itemsize > 8:
        raise HalolabError(f"{name} holds {dtype}. It must hold real numbers, float32 or float64.")
    refuse_masked(name, given)
    if not math.prod(array.shape):
        raise HalolabError(f"{name} is empty: its shape is {tuple(array.shape)}.")
    return array


def _check_tensor(name: str, tensor: Any) -> None:
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise HalolabError(
            f"{name} requires a gradient, and PyTorch cannot take one through this call. Pass "
            f"{name}.detach(), or call inside `with torch.no_grad():`."
        )
    if tensor.layout != torch.strided:
        raise HalolabError(f"{name} is not a dense tensor. Convert it with .to_dense().")


def _as_array(given: Any, for_pytorch: bool) -> Any:
    if not is_on_a_gpu(given):
        if is_tensor(given):
            return on_host(given)
        return given if is_on_device(given) else np.asarray(given)
    if for_pytorch:
        return given if is_tensor(given) else sys.modules["torch"].from_dlpack(given)
    return given if is_cupy(given) else _cupy().from_dlpack(_detached(given))


def is_on_a_gpu(given: Any) -> bool:
    if is_tensor(given):
        return bool(given.is_cuda)
    exports = hasattr(given, "__dlpack_device__")
    return is_cupy(given) or (exports and given.__dlpack_device__()[0] in _DLPACK_CUDA)


def _detached(given: Any) -> Any:
    return given.detach() if is_tensor(given) else given


def _cupy() -> Any:
    if not (gpu := backend.gpu_availability()).usable:
        raise HalolabError(f"An array is on a GPU, but {gpu.reason}. {gpu.remedy}")
    return standin.array_module("gpu")


def dtype_of(array: Any) -> np.dtype[Any]:
    return numpy_type(str(array.dtype).removeprefix("torch.") if is_tensor(array) else array.dtype)


def device_of(array: Any) -> int | None:
    if is_tensor(array):
        return int(array.get_device())
    return array.device.id if is_on_device(array) else None


def on_host(array: Any) -> np.ndarray[Any, Any]:
    if not is_tensor(array):
        return to_numpy(array)
    tensor, torch = array.detach().cpu(), sys.modules["torch"]
    if tensor.dtype == torch.bfloat16:
        return np.asarray(tensor.view(torch.int16)).view(dtype_of(tensor))
    return np.asarray(tensor)


def like(x: Any, stored: np.ndarray[Any, Any], channels_last: bool) -> Any:
    """A result on the host, as the kind of array that x is, on x's device."""
    if is_tensor(x):
        return tensor_of(layouts.as_given(stored, channels_last)).to(x.device)
    if not is_on_device(x):
        return layouts.as_given(stored, channels_last)
    with x.device:
        xp = standin.array_module("sim" if isinstance(x, SimulatedArray) else "gpu")
        return layouts.as_given(xp.asarray(stored), channels_last)


def handed_back(given: Any, out: Any) -> Any:
    """If x came through DLPack from a library that can take an array back, give it one."""
    if is_cupy(out) and not is_cupy(given) and hasattr(given, "__array_namespace__"):
        return given.__array_namespace__().from_dlpack(out)
    return out

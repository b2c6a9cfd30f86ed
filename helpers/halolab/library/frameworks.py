"""The owners of GPU memory: CuPy and PyTorch.

A call takes its stream and all of its memory from the owner of x. That orders it among the owner's
other work, and lets PyTorch's CUDA graphs keep what it allocates.
"""

import math
import sys
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from halolab.library import layouts
from halolab.problems.core import Shape
from halolab.runtime import on_gpu
from halolab.runtime.arguments import is_cupy, to_numpy

ALIGNMENT = 16  # bytes: the layer kernels' widest access
Maker = Callable[[], tuple[Any, int]]  # of a new array, with its address


def is_tensor(value: object) -> bool:
    """Without importing PyTorch. Nor may it read `sys.modules`, which Dynamo cannot trace."""
    return hasattr(value, "untyped_storage") and hasattr(value, "requires_grad")


def tensor_of(array: np.ndarray[Any, Any]) -> Any:
    torch = sys.modules["torch"]
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def is_in_pytorchs_graph(x: object) -> bool:
    return is_tensor(x) and sys.modules["torch"].cuda.is_current_stream_capturing()


def owner_of(x: object) -> "Framework":
    """Arrays from the host are copied to CuPy's memory."""
    return _pytorch() if is_tensor(x) else _cupy()


@cache
def _converter(dtype: str) -> Any:
    """From float32 to float64, or back. CuPy's own conversions flush subnormal numbers to zero."""
    import cupy

    if dtype == "float64":
        source, code = "float32", 'asm("cvt.f64.f32 %0, %1;" : "=d"(y) : "f"(x))'
    else:
        source, code = "float64", 'asm("cvt.rn.f32.f64 %0, %1;" : "=f"(y) : "d"(x))'
    return cupy.ElementwiseKernel(f"{source} x", f"{dtype} y", code, f"halolab_to_{dtype}")


class CuPy:
    def __init__(self) -> None:
        import cupy

        self._cupy, self._allocate = cupy, cupy.cuda.alloc
        self.current_device: Callable[[], int] = cupy.cuda.runtime.getDevice
        self.stream: Callable[[int], Any] = cupy.cuda.get_current_stream

    def describe(self, arrays: Sequence[Any], key: list[Hashable]) -> list[int] | None:
        """Add to `key` all that a call's checks look at, and return the arrays' addresses."""
        addresses = []
        for array in arrays:
            if not isinstance(array, self._cupy.ndarray):
                return None
            data = array.data
            address = data.ptr
            key += array.shape, array.strides, array.dtype, data.device_id, address % ALIGNMENT
            addresses.append(address)
        return addresses

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def dense(self, array: Any, dtype: str, channels_last: bool) -> Any:
        """The array itself if it already has that type and layout, or else a copy."""
        if is_cupy(array) and array.dtype == dtype and layouts.is_dense(array, channels_last):
            return array
        given = array if is_cupy(array) else np.asarray(to_numpy(array), dtype)
        stored = layouts.as_stored(given, channels_last)
        if {stored.dtype.name, dtype} == {"float32", "float64"}:
            stored = _converter(dtype)(stored, self._cupy.empty(stored.shape, dtype))
        return layouts.as_given(self._cupy.asarray(stored, dtype, order="C"), channels_last)

    def copy(self, array: Any, channels_last: bool) -> Any:
        return layouts.as_given(layouts.as_stored(array, channels_last).copy(), channels_last)

    def output_maker(self, x: Any, shape: Shape, channels_last: bool) -> Maker:
        """For arrays of x's type on its device."""
        ndarray, allocate, dtype = self._cupy.ndarray, self._allocate, x.dtype
        steps = layouts.dense_strides(shape, channels_last)
        strides = tuple(dtype.itemsize * step for step in steps) if channels_last else None
        size = dtype.itemsize * math.prod(shape)

        def make() -> tuple[Any, int]:
            memory = allocate(size)
            return ndarray(shape, dtype, memory, strides), memory.ptr

        return make

    def scratch(self, size: int, device: int) -> tuple[object, int]:
        """What keeps the memory from being given away, and its address."""
        memory = self._allocate(size)
        return memory, memory.ptr

    def keep_for_replays(self, out: Any, temporaries: object, stream: Any) -> None:
        """CuPy would give away what a graph still writes to. So that lasts as long as `out`."""
        if on_gpu.is_capturing(stream):
            weakref.finalize(out, lambda kept: None, temporaries)


@dataclass
class _Stream:
    """PyTorch never destroys a stream, so its handle is all that need be kept."""

    ptr: int


class PyTorch:
    def __init__(self) -> None:
        import cupy
        import torch

        self._torch = torch
        self.current_device: Callable[[], int] = cupy.cuda.runtime.getDevice
        # The accelerator's, from PyTorch 2.6 on, is microseconds faster, but gives only an id.
        self._current_stream = getattr(torch, "accelerator", torch.cuda).current_stream
        self._streams: dict[tuple[int, int], _Stream] = {}

    def stream(self, device: int) -> _Stream:
        key = device, self._current_stream(device).stream_id
        if key not in self._streams:
            self._streams[key] = _Stream(self._torch.cuda.current_stream(device).cuda_stream)
        return self._streams[key]

    def describe(self, arrays: Sequence[Any], key: list[Hashable]) -> list[int] | None:
        addresses = []
        for array in arrays:
            if not isinstance(array, self._torch.Tensor):
                return None
            if (array.requires_grad and self._torch.is_grad_enabled()) or array.is_neg():
                return None
            try:
                address, strides = array.data_ptr(), array.stride()
            except RuntimeError:  # a sparse tensor
                return None
            key += array.shape, strides, array.dtype, array.get_device(), address % ALIGNMENT
            addresses.append(address)
        return addresses

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def dense(self, array: Any, dtype: str, channels_last: bool) -> Any:
        if not is_tensor(array):
            on_host = np.array(to_numpy(array), dtype)
            array = tensor_of(on_host).to(f"cuda:{self.current_device()}")
        array = array.to(getattr(self._torch, dtype))
        return array if layouts.is_dense(array, channels_last) else self.copy(array, channels_last)

    def copy(self, array: Any, channels_last: bool) -> Any:
        empty, _ = self.output_maker(array, array.shape, channels_last)()
        return empty.copy_(array)

    def output_maker(self, x: Any, shape: Shape, channels_last: bool) -> Maker:
        empty, dtype, device = self._torch.empty_strided, x.dtype, x.device
        strides = layouts.dense_strides(shape, channels_last)

        def make() -> tuple[Any, int]:
            out = empty(shape, strides, dtype=dtype, device=device)
            return out, out.data_ptr()

        return make

    def scratch(self, size: int, device: int) -> tuple[object, int]:
        memory = self._torch.empty(size, dtype=self._torch.uint8, device=device)
        return memory, memory.data_ptr()

    def keep_for_replays(self, out: Any, temporaries: object, stream: _Stream) -> None:
        """PyTorch gives each graph a pool of its own."""


Framework = CuPy | PyTorch
_cupy, _pytorch = cache(CuPy), cache(PyTorch)

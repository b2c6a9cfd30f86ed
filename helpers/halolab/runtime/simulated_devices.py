"""The simulator's GPUs. Each has memory of its own, which no other may touch."""

import ctypes
import math
from typing import Any, Self

import numpy as np

from halolab.base.errors import HalolabError
from halolab.runtime import routing

DEVICE_COUNT = 4


class Device:
    """Like cupy.cuda.Device: `with Device(1):` makes that device the current one."""

    def __init__(self, device: int | None = None) -> None:
        self.id = routing.current().devices[-1] if device is None else device
        if self.id not in range(DEVICE_COUNT):
            raise HalolabError(
                f"The simulator has devices 0 to {DEVICE_COUNT - 1}, not {device!r}."
            )

    def __enter__(self) -> Self:
        routing.change(devices=(*routing.current().devices, self.id))
        return self

    def __exit__(self, *error: object) -> None:
        routing.change(devices=routing.current().devices[:-1])

    def synchronize(self) -> None:
        """Simulated work is finished by the time its call returns."""


class SimulatedPointer:
    """Like cupy.cuda.MemoryPointer. A place in host memory is a number or a ctypes pointer."""

    def __init__(self, storage: np.ndarray[Any, Any]) -> None:
        self._storage = storage  # bytes

    def __add__(self, offset: int) -> "SimulatedPointer":
        return SimulatedPointer(self._storage[self.first(offset).size :])

    def first(self, size: int) -> np.ndarray[Any, Any]:
        if not 0 <= size <= self._storage.size:
            raise HalolabError(
                f"This pointer leads to {self._storage.size:,} bytes, and {size:,} were asked for."
            )
        return self._storage[:size]

    def copy_from_host(self, mem: Any, size: int) -> None:
        ctypes.memmove(self.first(size).ctypes.data, mem, size)

    def copy_to_host(self, mem: Any, size: int) -> None:
        ctypes.memmove(mem, self.first(size).ctypes.data, size)

    def copy_from_device(self, src: "SimulatedPointer", size: int) -> None:
        self.first(size)[:] = src.first(size)

    def memset(self, value: int, size: int) -> None:
        self.first(size)[:] = value & 0xFF


class SimulatedArray:
    """Like cupy.ndarray, as far as holding data and copying it in and out goes."""

    def __init__(
        self, shape: Any, dtype: Any = float, memptr: SimulatedPointer | None = None
    ) -> None:
        """In place of a shape, give a NumPy array to be the storage."""
        if memptr is not None:
            size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
            storage = memptr.first(size).view(dtype).reshape(shape)
        else:
            storage = shape if isinstance(shape, np.ndarray) else np.zeros(shape, dtype)
        self.storage: np.ndarray[Any, Any] = storage
        self.device = Device()
        self.shape, self.dtype, self.flags = storage.shape, storage.dtype, storage.flags
        self.size, self.nbytes, self.ndim = storage.size, storage.nbytes, storage.ndim
        self.itemsize, self.strides = storage.itemsize, storage.strides

    @property
    def data(self) -> SimulatedPointer:
        return SimulatedPointer(self.storage.reshape(-1).view(np.uint8))

    def __len__(self) -> int:
        return len(self.storage)

    def astype(self, dtype: Any) -> "SimulatedArray":
        return self._beside(self.storage.astype(dtype))

    def reshape(self, *shape: Any) -> "SimulatedArray":
        return self._beside(self.storage.reshape(*shape))

    def transpose(self, *axes: Any) -> "SimulatedArray":
        return self._beside(self.storage.transpose(*axes))

    def ravel(self) -> "SimulatedArray":
        return self.reshape(-1)

    def _beside(self, storage: np.ndarray[Any, Any]) -> "SimulatedArray":
        with self.device:
            return SimulatedArray(storage)

    def __getitem__(self, where: Any) -> "SimulatedArray":
        return self._beside(np.asarray(self.storage[where]))

    def __setitem__(self, where: Any, values: Any) -> None:
        if isinstance(values, np.ndarray) and values.size > 1:  # CuPy raises the same type
            raise ValueError("CuPy cannot assign from a NumPy array. Use .set() or cp.asarray().")
        self.storage[where] = values.storage if isinstance(values, SimulatedArray) else values

    def get(self, stream: object = None, out: Any = None, blocking: bool = True) -> Any:
        if out is None:
            return self.storage.copy()
        out[...] = self.storage
        return out

    def set(self, array: np.ndarray[Any, Any], stream: object = None) -> None:
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise HalolabError(
                f"Cannot copy {array.dtype} {array.shape} into {self.dtype} {self.shape}: "
                "the shape and type must be the same."
            )
        self.storage[...] = array

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        raise HalolabError("This array is in device memory. Copy it to the host with .get().")

"""The contents of a module's __constant__ and __device__ variables, and their types."""

from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.compiling.layouts import DeviceVariable
from halolab.runtime import arguments
from halolab.runtime.simulated_devices import SimulatedArray, SimulatedPointer
from halolab.simulator import halves
from halolab.simulator.values import Array


class Variables(dict[str, Array]):
    """The bytes of each variable on one device, by PTX name.

    Each kernel is loaded with variables of its own, which are set from these before a launch. So a
    pointer to a variable leads to a separate copy, which is kept in step.
    """

    def __init__(self, initial: dict[str, Array]) -> None:
        super().__init__(initial)
        self._pointed_to: dict[str, Any] = {}

    def __setitem__(self, symbol: str, data: Array) -> None:
        if symbol in self._pointed_to and not np.array_equal(data, self[symbol]):
            self._pointed_to[symbol].set(data)
        super().__setitem__(symbol, data)

    def take_in_writes(self) -> None:
        """Take in what has been written through pointers."""
        for symbol, array in self._pointed_to.items():
            super().__setitem__(symbol, array.get())

    def pointer_to(self, variable: DeviceVariable, backend: str) -> Any:
        if variable.symbol not in self._pointed_to:
            data = self.setdefault(variable.symbol, variable.initial)
            self._pointed_to[variable.symbol] = _on_device(data, backend)
        array = self._pointed_to[variable.symbol]
        return array.data if backend == "gpu" else SimulatedPointer(array.storage)


def _on_device(data: Array, backend: str) -> Any:
    if backend == "sim":
        return SimulatedArray(data.copy())
    import cupy

    return cupy.asarray(data)


def as_values(variable: DeviceVariable, data: Array) -> Any:
    values = data.copy().view(variable.dtype or np.uint8).reshape(variable.shape)
    if variable.is_bfloat16:
        values = halves.widen(values, "bf16").astype(np.float32)
    return values[()]


def as_bytes(name: str, variable: DeviceVariable, values: Any) -> Array:
    """The bytes that these values give a variable."""
    data, room = _as_type(name, values, variable), variable.initial.size
    if data.nbytes > room:
        raise HalolabError(
            f"{name} holds {room // data.itemsize:,} values ({room:,} bytes) and was given "
            f"{data.size:,}. Pass fewer, or declare it larger, up to 64 KB in all."
        )
    return np.frombuffer(data.tobytes().ljust(room, b"\0"), np.uint8)


def _as_type(name: str, values: Any, variable: DeviceVariable) -> Array:
    dtype = variable.dtype
    try:
        data = arguments.to_numpy(values)
    except ValueError:  # rows of unequal length
        data = np.array(None)
    if data.dtype.kind not in "biufV" or (dtype is not None and data.dtype.kind == "V"):
        raise HalolabError(f"The values for {name} must be numbers, in an array or a list.")
    with np.errstate(all="ignore"):
        if variable.is_bfloat16:
            return halves.narrow(data.astype(np.float64), "bf16")
        converted = data if dtype is None else data.astype(dtype)
    if dtype is not None and dtype.kind != "f" and not np.array_equal(converted, data):
        raise HalolabError(
            f"{name} holds {dtype}, which would change these values. Round them first."
        )
    return converted

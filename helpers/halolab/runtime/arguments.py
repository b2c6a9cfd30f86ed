"""Check a launch's arguments against the kernel's parameters, which CuPy does not do."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from halolab.compiling.signature import Entry, Parameter
from halolab.errors import HalolabError
from halolab.runtime.simulated_devices import SimulatedArray
from halolab.simulator.memory import Place
from halolab.simulator.values import Array


@dataclass(eq=False)
class ArrayArgument:
    """An array, which may have been passed for several parameters."""

    name: str
    value: Any  # NumPy, CuPy or simulated
    is_const: bool
    holds_structs: bool
    place: Place | None = None  # in a whole program, where pointers are the program's own
    unset: Array | None = None  # 0xFF for each byte that nothing has written, if there are any


Argument = ArrayArgument | bytes


def is_cupy(value: object) -> bool:
    return type(value).__module__.partition(".")[0] == "cupy"


def is_on_device(value: object) -> bool:
    return is_cupy(value) or isinstance(value, SimulatedArray)


def to_numpy(value: Any) -> np.ndarray[Any, Any]:
    return np.asarray(value.get() if is_on_device(value) else value)


def check(entry: Entry, given: Any) -> list[Argument]:
    names = [p.name or f"#{i}" for i, p in enumerate(entry.parameters, 1)]
    if not isinstance(given, Sequence) or isinstance(given, str | bytes):
        raise HalolabError(
            f"args must be a tuple with a value for each of ({', '.join(names)}). "
            "A tuple of one needs its comma: (x,)."
        )
    if len(given) != len(names):
        fix = (
            f"Add {', '.join(names[len(given) :])}."
            if len(given) < len(names)
            else "Remove the rest."
        )
        raise HalolabError(
            f"{entry.name} takes {len(names)} arguments ({', '.join(names)}) and was given "
            f"{len(given)}. {fix}"
        )
    checked: list[Argument] = []
    for position, (parameter, value) in enumerate(zip(entry.parameters, given, strict=True), 1):
        label = f"Argument {position}{parameter.name and f' ({parameter.name})'} of {entry.name}"
        if not parameter.is_pointer:
            checked.append(_by_value(label, parameter, value))
        elif value is None:
            checked.append(bytes(parameter.size))
        else:
            _check_array(label, parameter, value)
            name = parameter.name or f"argument {position}"
            array = ArrayArgument(name, value, parameter.is_const, parameter.dtype is None)
            checked.append(_merge(label, array, checked))
    return checked


def _check_array(label: str, parameter: Parameter, value: Any) -> None:
    wanted = parameter.dtype
    if not (isinstance(value, np.ndarray) or is_on_device(value)):
        raise HalolabError(
            f"{label} is a pointer, so it needs a NumPy or CuPy array, not a "
            f"{type(value).__name__}. Check the order, or use np.array(..., "
            f"dtype=np.{wanted or 'uint8'})."
        )
    found = value.dtype
    as_pairs = found.kind == "c" and wanted == np.dtype(f"f{found.itemsize // 2}")
    as_bytes = wanted is not None and wanted.itemsize == found.itemsize == 1
    if found.hasobject or not (wanted is None or found == wanted or as_pairs or as_bytes):
        raise HalolabError(
            f"{label} points to {wanted or 'plain data'}, but the array holds {found}. "
            f"Convert it with .astype(np.{wanted or 'float32'})."
        )
    if not value.flags.c_contiguous:
        raise HalolabError(
            f"{label} is not contiguous: it is a slice or a transpose, and a kernel sees only the "
            "first address. Pass np.ascontiguousarray(...) of it, or its .copy()."
        )


def location_of(value: Any) -> tuple[object, int]:
    """Which memory an array is in, and where it starts."""
    if is_cupy(value):
        return "gpu", value.data.ptr
    return "host", (value.storage if isinstance(value, SimulatedArray) else value).ctypes.data


def _merge(label: str, array: ArrayArgument, earlier: list[Argument]) -> ArrayArgument:
    """One array passed twice must stay one array on the device."""
    memory, start = location_of(array.value)
    for other in earlier:
        if not isinstance(other, ArrayArgument):
            continue
        other_memory, other_start = location_of(other.value)
        size, other_size = array.value.nbytes, other.value.nbytes
        if (memory, start, size) == (other_memory, other_start, other_size):
            other.is_const &= array.is_const
            return other
        overlap = start < other_start + other_size and other_start < start + size
        if memory == other_memory == "host" and overlap and not (array.is_const and other.is_const):
            raise HalolabError(
                f"{label} partly overlaps {other.name}, and each would get its own copy on the "
                "device. Pass separate arrays, or one array and an offset."
            )
    return array


def _by_value(label: str, parameter: Parameter, value: Any) -> bytes:
    wanted = parameter.dtype
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if wanted is None and parameter.size == 4 and isinstance(value, numbers.Integral):
        wanted = np.dtype(np.int32)  # an enum
    if wanted is None or wanted.itemsize != parameter.size:
        if wanted is not None and isinstance(value, tuple | list):
            value = np.array(value, wanted)
        if not isinstance(value, np.ndarray | np.void) or value.nbytes != parameter.size:
            raise HalolabError(
                f"{label} is a struct of {parameter.size} bytes. Pass a NumPy array or record of "
                "that size, with its fields in the same order."
            )
        return value.tobytes()
    if not isinstance(value, numbers.Real | np.bool_):
        raise HalolabError(
            f"{label} is a single {wanted}, not a {type(value).__name__}. Check the order."
        )
    if wanted.kind in "iu":
        limits = np.iinfo(wanted)
        if not limits.min <= value <= limits.max or value != int(value):  # type: ignore[operator,arg-type]
            raise HalolabError(
                f"{label} is an {wanted}, which cannot hold {value!r}. Pass a whole number from "
                f"{limits.min} to {limits.max}; // divides without making a float."
            )
    return np.array(value, wanted).tobytes()

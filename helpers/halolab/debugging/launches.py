"""Keep a launch so that it can be run again, and name its blocks and threads."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.runtime.arguments import ArrayArgument, location_of, to_numpy
from halolab.runtime.launch import Launch
from halolab.simulator.events import Dim3, Observer
from halolab.simulator.values import Struct

Index = int | tuple[int, ...]
PROGRAM = "program"  # the memory in which a whole program's allocations lie


@dataclass(eq=False)
class _KeptArray(ArrayArgument):
    original: Any = None  # held, so that no other array is given its memory

    @property
    def identity(self) -> str:
        return str(location_of(self.original))


class GoOn(Observer):
    """Lets a launch run on past a bad address."""

    tolerates_faults = True


def kept(launch: Launch) -> Launch:
    """A launch that has yet to run, with its own copy of its memory, on the host."""
    copies = {array: _KeptArray(**vars(array), original=array.value) for array in launch.arrays}
    for array in copies.values():
        array.value = np.array(to_numpy(array.value))
    return replace(with_arrays(launch, copies), backend="sim", variables=dict(launch.variables))


def with_arrays(launch: Launch, others: Mapping[ArrayArgument, ArrayArgument]) -> Launch:
    """With others in place of some of its arrays."""

    def copy(argument: Any) -> Any:
        if isinstance(argument, Struct):
            pointers = {at: copy(array) for at, array in argument.pointers.items()}
            return Struct(argument.data, pointers)
        return others.get(argument, argument)

    arguments, resident = list(map(copy, launch.arguments)), tuple(map(copy, launch.resident))
    return replace(launch, arguments=arguments, resident=resident)


def home_of(array: ArrayArgument) -> tuple[object, int]:
    """Which memory an array is in and where it starts, so that launches can be seen to share it."""
    if array.place:
        return PROGRAM, array.place.address
    return location_of(array.original if isinstance(array, _KeptArray) else array.value)


def block_number(launch: Launch, block_index: Any) -> int:
    return _number(block_index, launch.grid, "block_index", f"grid of {launch.entry.name}")


def thread_number(launch: Launch, thread: Any) -> int:
    return _number(thread, launch.block, "thread", f"block of {launch.entry.name}")


def _number(given: Any, extent: Dim3, name: str, whole: str) -> int:
    try:
        index = list(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        index = []
    if not 1 <= len(index) <= 3:
        raise HalolabError(f"{name} must be x, (x, y) or (x, y, z), not {given!r}.")
    x, y, z = (*index, 0, 0)[:3]
    if any(i not in range(n) for i, n in zip((x, y, z), extent, strict=True)):
        last = tuple(n - 1 for n in extent)
        raise HalolabError(
            f"{name} {given!r} does not exist: the {whole} is {shortened(extent, extent)}, so the "
            f"last is {shortened(last, extent)}. x comes first."
        )
    return (z * extent[1] + y) * extent[0] + x


def shortened(index: tuple[int, ...], extent: Dim3) -> Index:
    """As a student writes it: without the axes that the grid or block does not use."""
    axes = 3 if extent[2] > 1 else 2 if extent[1] > 1 else 1
    return tuple(index[:axes]) if axes > 1 else index[0]


def launch_number(given: Any, count: int) -> int:
    if not count:
        raise HalolabError("No kernel was launched.")
    if isinstance(given, int | np.integer) and 0 <= given < count:
        return int(given)
    known = f"they are numbered 0 to {count - 1}" if count > 1 else "the only one is 0"
    raise HalolabError(f"launch {given!r} does not exist: {known}.")

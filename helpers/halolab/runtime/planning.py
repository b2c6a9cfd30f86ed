"""Note what some code would launch, without compiling or running any of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from halolab.compiling.source import Source
from halolab.runtime.arguments import leaves
from halolab.runtime.launch import Launch

_STRUCT_BYTES = 256


@dataclass(frozen=True)
class PlannedLaunch:
    """A launch as it was asked for. It holds no arrays, so it is cheap to keep."""

    source: Source
    defines: Mapping[str, object]
    function: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_mem: int
    numbers: list[Any]  # see `numbers_among`

    @property
    def file(self) -> str:
        return self.source.name

    @property
    def identity(self) -> tuple[object, ...]:
        """Its code and geometry."""
        return self.source.fingerprint(), self.function, self.grid, self.block, self.shared_mem

    def __str__(self) -> str:
        shared = f", shared_mem={self.shared_mem}" if self.shared_mem else ""
        return f"{self.function}: grid {self.grid}, block {self.block}{shared}"


def numbers_among(args: object) -> list[Any]:
    """The arguments that may steer a kernel: numbers, and structs or short tables of integers."""
    numbers = []
    for value in args if isinstance(args, Sequence) else ():
        if isinstance(value, np.ndarray):
            if value.ndim == 0 or (value.dtype.kind in "iuV" and value.nbytes <= _STRUCT_BYTES):
                numbers.append(value.tolist())
        elif _names_or_points(value):
            numbers.append(numbers_among([item for _, item in leaves(value)]))
        elif isinstance(value, Real | np.generic | tuple | list):
            numbers.append(value.item() if isinstance(value, np.generic) else value)
    return numbers


def _names_or_points(value: object) -> bool:
    """Whether this is a struct's members by name, or with an array among them."""
    if isinstance(value, tuple | list):
        return any(getattr(item, "ndim", 0) for _, item in leaves(value))
    return isinstance(value, Mapping) and bool(value)


@dataclass
class Rehearsal:
    """What one call of a launch function asked for, in order."""

    planned: list[PlannedLaunch] = field(default_factory=list)
    preparers: list[Callable[[], Launch]] = field(default_factory=list)
    constants: dict[object, dict[str, Any]] = field(default_factory=dict)  # by module, then name
    scratch: dict[str, int] = field(default_factory=dict)  # the lengths of arrays that have names
    inputs: list[Any] = field(default_factory=list)
    output: Any = None

    def launches(self) -> list[Launch]:
        """Compile the kernels and check their arguments."""
        return [prepare() for prepare in self.preparers]

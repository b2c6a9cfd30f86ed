"""A launch that has passed every check, ready for either backend."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from halolab.base.errors import HalolabError
from halolab.compiling.compiler import Compiled
from halolab.compiling.signature import Entry
from halolab.runtime.arguments import Argument, ArrayArgument
from halolab.simulator.events import Dim3
from halolab.simulator.memory import Place, as_struct
from halolab.simulator.values import Array


class Overwrite(NamedTuple):
    """A program's copy or memset, by the addresses of its rows, which ascend."""

    starts: Sequence[int]
    width: int
    sources: Sequence[int] | None = None  # if they are in memory that kernels can reach too


@dataclass(frozen=True)
class Launch:
    backend: str
    compiled: Compiled
    entry: Entry
    grid: Dim3
    block: Dim3
    arguments: list[Argument]
    shared_mem: int
    variables: dict[str, Array]  # the module's __constant__ and __device__ bytes, by PTX name
    constant_origins: dict[str, Any] = field(default_factory=dict)  # in a plan: what filled each
    resident: tuple[ArrayArgument, ...] = ()  # in a whole program: what its pointers can reach
    places: dict[str, Place] = field(default_factory=dict)  # and where its variables lie
    overwrites: tuple[Overwrite, ...] = ()  # and those since the launch before it

    @property
    def arrays(self) -> list[ArrayArgument]:
        passed = (a for argument in self.arguments for a in as_struct(argument).pointers.values())
        return list(dict.fromkeys([*passed, *self.resident]))

    def require_device(self, array: ArrayArgument, current: int) -> None:
        if (home := array.value.device.id) != current:
            raise HalolabError(
                f"{array.name} is in the memory of device {home}, but {self.entry.name} is being "
                f"launched on device {current}. Copy it there, or launch inside `with "
                f"Device({home}):`."
            )

    def require_writable(self, array: ArrayArgument) -> None:
        if not getattr(array.value.flags, "writeable", True):
            raise HalolabError(
                f"{self.entry.name} writes to {array.name}, but that array is read-only. "
                "Pass a .copy() of it."
            )

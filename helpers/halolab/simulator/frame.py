"""The state that instructions act on: one launch's memory and one call's registers."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from halolab.errors import HalolabError
from halolab.simulator.events import Batch, Fault, Observer
from halolab.simulator.memory import Memory
from halolab.simulator.ptx import Instruction, Location
from halolab.simulator.values import EVERYONE, UNSIGNED, Array


class KernelFaultError(HalolabError):
    """A simulated kernel did something that would crash or hang a GPU."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(str(fault))
        self.fault = fault


class Pieces(dict[int, Array]):
    """An argument or result of a device function: the values stored in it, by byte offset."""

    def read(self, offset: int, size: int) -> Array:
        whole = self.get(offset)
        if whole is not None and whole.itemsize == size:
            return whole
        result: Array = np.zeros((1, 1), np.uint64)
        for start, piece in self.items():
            if start < offset + size and offset < start + piece.itemsize:
                bits = piece.view(UNSIGNED[piece.itemsize]).astype(np.uint64)
                shift = 8 * (start - offset)
                result = result | (bits << shift if shift >= 0 else bits >> -shift)
        return result.astype(UNSIGNED[size])


@dataclass
class Context:
    """What all frames of a running batch share."""

    memory: Memory
    batch: Batch
    observers: list[Observer]
    printed: list[tuple[int, str]] = field(default_factory=list)  # thread, text

    def fault(self, fault: Fault) -> None:
        """Report a fault that the kernel can survive, or stop if no one is collecting them."""
        collectors = [observer for observer in self.observers if observer.tolerates_faults]
        if not collectors:
            raise KernelFaultError(fault)
        for observer in collectors:
            observer.on_fault(fault)


class Frame:
    """One activation of a function, for all threads of a batch."""

    def __init__(self, context: Context, registers: list[Array], caller: Location | None) -> None:
        self.context = context
        self.registers = registers
        self.caller = caller
        self.arguments: dict[str, Pieces] = {}
        self.mask = EVERYONE
        self.carry = ~EVERYONE
        # Registers that threads waiting elsewhere still need. All others can be replaced whole,
        # which is faster than merging and keeps values that threads share small.
        self.protected: frozenset[int] = frozenset()

    def write(self, register: int, value: Array) -> None:
        if register in self.protected:
            value = np.where(self.mask, value, self.registers[register].view(value.dtype))
        self.registers[register] = value

    def locate(self, instruction: Instruction) -> Location:
        """An instruction's line; for CUDA's own functions, which have none, the caller's."""
        return instruction.location if instruction.location.line else self.caller or Location("", 0)


Step = Callable[[Frame], None]
Reader = Callable[[Frame], Array]
Writer = Callable[[Frame, Array], None]

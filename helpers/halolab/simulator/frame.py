"""The state that instructions act on: one launch's memory and one call's registers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from halolab.base.errors import HalolabError
from halolab.simulator.basic_blocks import BasicBlock
from halolab.simulator.events import Batch, Fault, Observer, Part
from halolab.simulator.memory import Memory
from halolab.simulator.ptx import Instruction, Location
from halolab.simulator.tags import Follower, Tag, choose, tag_bits
from halolab.simulator.values import EVERYONE, UNSIGNED, Array

_NO_ONE = ~EVERYONE


class KernelFaultError(HalolabError):
    """A simulated kernel did something that would crash or hang a GPU."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(str(fault))
        self.fault = fault


class KernelAbortError(HalolabError):
    """A simulated kernel stopped itself, with a trap or an assert that failed."""

    def __init__(self, message: str, location: Location, by_assert: bool) -> None:
        super().__init__(f"{location}: {message}")
        self.what, self.location, self.by_assert = message, location, by_assert


def _read_bytes(pieces: dict[int, Array], offset: int, size: int) -> Array:
    whole = pieces.get(offset)
    if whole is not None and whole.itemsize == size:
        return whole
    result: Array = np.zeros((1, 1), np.uint64)
    for start, piece in pieces.items():
        if start < offset + size and offset < start + piece.itemsize:
            bits = piece.view(UNSIGNED[piece.itemsize]).astype(np.uint64)
            shift = 8 * (start - offset)
            result = result | (bits << shift if shift >= 0 else bits >> -shift)
    return result.astype(UNSIGNED[size])


@dataclass
class Pieces:
    """An argument or result of a device function: the values stored in it, by byte offset."""

    values: dict[int, Array] = field(default_factory=dict)
    tags: dict[int, Tag] = field(default_factory=dict)

    def read(self, offset: int, size: int) -> Array:
        return _read_bytes(self.values, offset, size)

    def write(self, offset: int, value: Array, mask: Array) -> None:
        if mask is not EVERYONE and offset in self.values:
            value = np.where(mask, value, self.read(offset, value.itemsize).view(value.dtype))
        self.values[offset] = value

    def read_tag(self, offset: int, size: int) -> Tag | None:
        origins = [
            tag.origin
            for start, tag in self.tags.items()
            if start < offset + size and offset < start + tag.bits.itemsize
        ]
        if not origins:
            return None
        bits = _read_bytes({start: tag.bits for start, tag in self.tags.items()}, offset, size)
        return tag_bits(bits, reduce(np.maximum, origins))

    def write_tag(self, offset: int, tag: Tag | None, mask: Array) -> None:
        old = self.tags.pop(offset, None)
        if merged := tag if mask is EVERYONE else choose(mask, tag, old):
            self.tags[offset] = merged


@dataclass
class Context:
    """What all frames of a running batch share."""

    memory: Memory
    batch: Batch
    observers: list[Observer]
    printed: list[tuple[int, bytes]] = field(default_factory=list)  # block, text
    is_affine: bool = False  # registers may hold an Affine or a Repeated in place of an array
    granted_steps: int = 0  # more than the usual limit, for loops that have been counted ahead

    @cached_property
    def follower(self) -> Follower | None:
        followers = (each for each in self.observers if isinstance(each, Follower))
        return next((each for each in followers if each.is_following), None)

    def fault(self, fault: Fault) -> None:
        """Report a fault that the kernel can survive, or stop if no one is collecting them."""
        collectors = [observer for observer in self.observers if observer.tolerates_faults]
        if not collectors:
            raise KernelFaultError(fault)
        for observer in collectors:
            observer.on_fault(fault)


class Frame:
    """One activation of a function, for all threads of a batch."""

    place: BasicBlock  # the kernel's own basic block that is running, or that made this call

    def __init__(
        self, context: Context, registers: list[Array], caller: Location | None, depth: int = 0
    ) -> None:
        self.context = context
        self.registers = registers
        self.caller = caller
        self.depth = depth  # how many calls of the same function enclose this one
        self.arguments: dict[str, Pieces] = {}
        self.mask = EVERYONE
        self.carry = _NO_ONE
        # Registers that threads waiting elsewhere still need. All others can be replaced whole,
        # which is faster than merging and keeps values that threads share small.
        self.protected: frozenset[int] = frozenset()
        self.parts: list[Part] = []  # where the latest access fell
        self.tags: dict[int, Tag] = {}  # by register
        self.steered_by: Tag | None = None  # what a branch in one of CUDA's own functions tested

    @contextmanager
    def only(self, threads: Array) -> Iterator[None]:
        """Narrow the mask for a part of an instruction."""
        whole, self.mask = self.mask, self.mask & threads
        try:
            yield
        finally:
            self.mask = whole

    def write(self, register: int, value: Array) -> None:
        if register in self.protected:
            value = np.where(self.mask, value, self.registers[register].view(value.dtype))
        self.registers[register] = value

    def write_tag(self, register: int, tag: Tag | None) -> None:
        old = self.tags.pop(register, None)
        if register in self.protected:
            tag = choose(self.mask, tag, old)
        if tag:
            self.tags[register] = tag

    def locate(self, instruction: Instruction) -> Location:
        """An instruction's line; for CUDA's own functions, which have none, the caller's."""
        return instruction.location if instruction.location.line else self.caller or Location("", 0)


Step = Callable[[Frame], None]
Reader = Callable[[Frame], Array]
Writer = Callable[[Frame, Array], None]
TagReader = Callable[[Frame], Tag | None]
TagWriter = Callable[[Frame, Tag | None], None]

"""What the machine tells its observers: counters, the sanitizer and traces all read this stream."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from halolab.simulator.affine import Affine, Axes
from halolab.simulator.basic_blocks import BasicBlock
from halolab.simulator.memory import Memory, Region
from halolab.simulator.ptx import Instruction, Location
from halolab.simulator.values import EVERYONE, Array

Dim3 = tuple[int, int, int]


def coordinates(index: int, extent: Dim3) -> Dim3:
    """The (x, y, z) of a block in a grid or a thread in a block; x varies fastest."""
    return index % extent[0], index // extent[0] % extent[1], index // (extent[0] * extent[1])


@dataclass(frozen=True)
class Batch:
    """Blocks of a grid that run together: consecutive ones, unless others are `chosen`."""

    grid: Dim3
    block: Dim3
    first: int
    blocks: int
    chosen: tuple[int, ...] = ()

    @cached_property
    def threads(self) -> int:
        return self.block[0] * self.block[1] * self.block[2]

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.blocks, self.threads

    @cached_property
    def block_ids(self) -> Array:
        """Each block's number in the grid, as a column."""
        if self.chosen:
            return np.array(self.chosen)[:, None]
        return np.arange(self.first, self.first + self.blocks)[:, None]

    def row_of(self, blocks: Array) -> Array:
        """The inverse of `block_ids`."""
        return np.searchsorted(self.chosen, blocks) if self.chosen else blocks - self.first

    @cached_property
    def corner(self) -> Axes:
        """The first thread's blockIdx and threadIdx."""
        return *coordinates(self.first, self.grid)[::-1], 0, 0, 0

    @cached_property
    def box(self) -> Axes:
        """How many values each of those takes; () unless the blocks fill a box of the grid."""
        last = coordinates(self.first + self.blocks - 1, self.grid)[::-1]
        sides = [end - start + 1 for start, end in zip(self.corner, last, strict=False)]
        is_box = not self.chosen and min(sides) > 0 and math.prod(sides) == self.blocks
        return (*sides, *self.block[::-1]) if is_box else ()

    @cached_property
    def thread_ids(self) -> Array:
        """Each thread's number in the whole grid."""
        return self.block_ids * self.threads + np.arange(self.threads)

    def count(self, mask: Array) -> int:
        """How many threads a mask selects."""
        if mask is EVERYONE:
            return self.blocks * self.threads
        return int(np.count_nonzero(mask)) * (self.blocks * self.threads // mask.size)

    def first_of(self, mask: Array) -> tuple[int, int]:
        """The (row, column) of the first thread that a mask selects."""
        return divmod(int(mask.argmax()), mask.shape[1])

    def who(self, thread_id: int) -> tuple[Dim3, Dim3]:
        """The blockIdx and threadIdx of a thread."""
        block, thread = divmod(int(thread_id), self.threads)
        return coordinates(block, self.grid), coordinates(thread, self.block)

    def fault(
        self, kind: str, location: Location, culprits: Array, what: str, cause: str, **more: Any
    ) -> "Fault":
        """One that all threads of a mask commit. The first of them is named."""
        block, thread = self.who(self.thread_ids[self.first_of(culprits)])
        count = self.count(culprits)
        return Fault(kind, location, block, thread, what, cause, instances=count, **more)


class Part(NamedTuple):
    """The threads of an access that fall in one array."""

    region: Region
    offsets: Array  # bytes from the array's start; in bounds even where the mask is off
    mask: Array


class Access(NamedTuple):
    """One load, store or atomic, executed by every thread of `mask`."""

    instruction: Instruction
    location: Location
    kind: str  # "load", "store" or "atomic"
    width: int  # bytes per thread
    addresses: Array
    parts: list[Part]
    values: list[Array]  # what a store writes, one array per vector element; an atomic's operands
    place: BasicBlock  # where the kernel itself stands, if this is inside a device function


class Watch(NamedTuple):
    number: int
    mask: Array
    memory: Memory
    depth: int  # how many calls of the same function enclose this one
    value: Array | None  # of the register that it names, if any
    tagged: Array | None  # which of that value's bits are


class Fault(NamedTuple):
    """Something a kernel must not do, with the first thread that did it."""

    kind: str
    location: Location
    block: Dim3
    thread: Dim3
    what: str
    cause: str
    array: str | None = None
    element: int | None = None
    instances: int = 1
    other: Location | None = None
    verb: str = ""  # of an access that missed or races: "reads", "writes" or "updates"
    address: int | None = None  # of an access that missed
    reach: int = 0  # bytes from the array's start to the end of the furthest that missed
    is_past_the_limit: bool = False  # such a loop may be right, unlike one known never to end

    def __str__(self) -> str:
        who = f"thread {self.thread} of block {self.block}"
        return f"{self.location}: {who} {self.what}. {self.cause}".strip()


class Observer:
    """Override what you need. Masks and addresses broadcast to `batch.shape`."""

    batch: Batch
    tolerates_faults = False  # if set, a bad access is skipped and the kernel runs on
    needs_every_access = True  # otherwise some come to `on_affine_access`, which is far quicker

    def on_batch(self, batch: Batch) -> None:
        self.batch = batch

    def on_block(self, block: BasicBlock, mask: Array, caller: Location | None) -> None:
        """Threads are about to run a basic block; `caller` is set inside device functions."""

    def on_split(self, location: Location, ways: list[Array]) -> None:
        """Threads go different ways at a branch, though those of each warp may not."""

    def on_access(self, access: Access) -> None:
        """Called before the access takes effect."""

    def on_affine_access(self, region: Region, offsets: Affine, mask: Array, width: int) -> None:
        """An access to global or constant memory that `on_access` may not be told of."""

    def on_barrier(self, arrivals: list[tuple[BasicBlock, Location, Array]]) -> None:
        """Threads leave their barriers. Each entry: the kernel's block, the line, the threads."""

    def on_warp_barrier(self, mask: Array, lanes: Array) -> None:
        """Threads pass __syncwarp. `lanes` has a bit for each lane that one has waited for."""

    def on_commit(self, mask: Array) -> None:
        """Threads put the asynchronous copies that they have started since last time in a group."""

    def on_wait(self, mask: Array, latest: int) -> None:
        """Threads wait for all their groups of copies but the `latest` few."""

    def on_return(self, mask: Array) -> None:
        """Threads reach a `return` in the source. Only an instrumented build says so."""

    def on_watch(self, watch: "Watch") -> None:
        """Threads pass a `watch`, an instruction that only a debugger puts in."""

    def on_fault(self, fault: Fault) -> None:
        """A fault that the kernel goes on from."""

    def on_note(self, location: Location, text: str) -> None:
        """A GPU would do something else here, which does not change the kernel's results."""

    def on_batch_end(self) -> None:
        """All threads of the batch have ended."""


class Summable(Observer):
    """One that can watch a launch in parts. Each part gets a new one, made with no arguments."""

    def forget(self) -> None:
        vars(self).clear()
        vars(self).update(vars(type(self)()))

    def summary(self) -> Any:
        """What it has seen, to be pickled."""
        raise NotImplementedError

    def absorb(self, summary: Any) -> None:
        """Add what another has seen of the blocks that come next."""
        raise NotImplementedError

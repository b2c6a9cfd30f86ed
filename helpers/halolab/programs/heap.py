"""A program's device memory: its allocations, and the addresses at which they lie.

Addresses come from a range that the host never uses, as far apart as they can be. So any pointer
says which allocation it belongs to, even when it is out of bounds or the allocation is freed.
"""

import bisect
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from halolab.errors import HalolabError
from halolab.programs.translation import Site
from halolab.simulator.jobs import MAX_ARRAY_BYTES
from halolab.simulator.memory import Place
from halolab.simulator.values import Array

_POOL_BITS = 44
ARENA = range(2 << _POOL_BITS, 4 << _POOL_BITS)
_SMALL_SLOT_BITS, _LARGE_SLOT_BITS = 28, 38
UNSET = 0xFF


class Kind(Enum):
    DEVICE = "device memory"
    VARIABLE = "a device variable"
    MANAGED = "managed memory"
    PINNED = "pinned host memory"
    REGISTERED = "registered host memory"


@dataclass(eq=False)
class Allocation:
    """Memory that kernels can reach. If the host can too, `data` is as it was when last fetched."""

    address: int
    size: int
    kind: Kind
    name: str  # the host's, as it was written where it was allocated
    site: Site
    data: Array
    unset: Array | None = None  # UNSET for each byte that nothing has written, if there are any
    pitch: tuple[int, int] | None = None  # a row's bytes: with its padding, and without
    freed: Site | None = None
    version: int = 0  # counts changes to `data`
    is_shared: bool = False  # something else holds `data` and `unset`, so a change needs copies
    item_size: int = 0  # once a kernel's parameter has told us
    history: "History" = field(default_factory=lambda: History())
    _pointers: tuple[int, list[int]] = (-1, [])

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_on_host(self) -> bool:
        return self.kind in (Kind.MANAGED, Kind.PINNED, Kind.REGISTERED)

    def replace(self, data: Array) -> None:
        if not np.array_equal(data, self.data):
            self.data, self.is_shared = data, True
            self.version += 1

    def write(self, offset: int, data: Array | int, size: int) -> None:
        if self.is_shared:
            self.data = self.data.copy()
        if self.unset is not None and (self.is_shared or not self.unset.flags.writeable):
            self.unset = self.unset.copy()
        self.is_shared = False
        part = self.data[offset : offset + size]
        was_unset = self.unset is not None and self.unset[offset : offset + size].any()
        if was_unset or (part != data).any():
            self.version += 1
            part[:] = data
        if self.unset is not None:
            self.unset[offset : offset + size] = 0
            self.unset = None if size == self.size else self.unset

    def pointers(self) -> list[int]:
        if self._pointers[0] != self.version:
            self._pointers = self.version, pointers_in(self.data)
        return self._pointers[1]


@dataclass
class History:
    """What has been done to an allocation, as far as a message may need it."""

    fills: list[tuple[Site, int]] = field(default_factory=list)  # the first copies or memsets to it
    writer: Site | None = None  # the latest launch that wrote to it
    by_atomics: bool = False  # that launch had atomics
    writers: int = 0  # its threads, unless one of its arguments was that very number
    short_grid: str = ""  # a sign that its grid was rounded down
    holds_structs: bool = False
    readings: int = 0  # copies out of it
    short_reading: str = ""  # the message, should the first of them turn out to be the only one
    short_site: Site | None = None


def pointers_in(data: Array) -> list[int]:
    """The aligned words of these bytes that could be device pointers."""
    words = data[: len(data) // 8 * 8].view(np.uint64)
    found: list[int] = np.unique(words[(words >= ARENA.start) & (words < ARENA.stop)]).tolist()
    return found


class _Pool:
    """Slots of one size, with an allocation starting in the middle of each."""

    def __init__(self, start: int, slot_bits: int) -> None:
        self.start, self.slot_bits = start, slot_bits
        self.largest = 1 << slot_bits - 2
        self.count = (1 << _POOL_BITS - slot_bits) - 1
        self.used = 0
        self.returned: deque[int] = deque()

    def take(self) -> int:
        if self.used < self.count:
            self.used += 1
            # Counting with the bits reversed halves the widest gap each time.
            slot = int(f"{self.used:0{_POOL_BITS - self.slot_bits}b}"[::-1], 2)
            return self.start + (slot << self.slot_bits) + (1 << self.slot_bits - 1)
        if self.returned:
            return self.returned.popleft()
        raise HalolabError(
            f"The program holds more than {self.count:,} allocations of this size at once, which "
            "is the simulator's limit. Free some, or use fewer and larger ones."
        )


class Heap:
    def __init__(self) -> None:
        self._small = _Pool(ARENA.start, _SMALL_SLOT_BITS)
        self._large = _Pool(ARENA.start + (1 << _POOL_BITS), _LARGE_SLOT_BITS)
        self._by_address: dict[int, Allocation] = {}  # freed ones too, until their slot is reused
        self._addresses: list[int] = []
        self.bytes_on_device = 0

    def live(self) -> list[Allocation]:
        return [each for each in self._by_address.values() if not each.freed]

    def _pool(self, size: int) -> _Pool:
        return self._small if size <= self._small.largest else self._large

    def allocate(
        self, size: int, kind: Kind, name: str, site: Site, address: int = 0
    ) -> Allocation:
        """`address` is for memory that the host has already."""
        address = address or self._pool(size).take()
        data = np.zeros(size if size <= MAX_ARRAY_BYTES else 0, np.uint8)  # else nothing reads it
        if address not in self._by_address:
            bisect.insort(self._addresses, address)
        self._by_address[address] = Allocation(address, size, kind, name, site, data)
        self.bytes_on_device += size if kind is Kind.DEVICE else 0
        return self._by_address[address]

    def free(self, allocation: Allocation, site: Site) -> None:
        allocation.freed, allocation.unset = site, None
        allocation.data = np.zeros(0, np.uint8)
        self.bytes_on_device -= allocation.size if allocation.kind is Kind.DEVICE else 0
        if allocation.address in ARENA:
            self._pool(allocation.size).returned.append(allocation.address)
        else:
            del self._by_address[allocation.address]
            self._addresses.remove(allocation.address)

    def owner(self, address: int) -> Allocation | None:
        """The allocation that a pointer was derived from, which may have been freed."""
        after = bisect.bisect(self._addresses, address)
        nearby = [self._by_address[each] for each in self._addresses[max(0, after - 1) : after + 1]]
        if address not in ARENA:
            return next((each for each in nearby if each.address <= address < each.end), None)
        inside = [each for each in nearby if each.address in ARENA]
        return min(
            inside, key=lambda each: max(each.address - address, address - each.end), default=None
        )

    def reachable(self, pointers: Iterable[int]) -> list[Allocation]:
        """The live allocations that these lead to, directly or through pointers in others."""
        found: dict[Allocation, None] = {}
        pending = deque(pointers)
        while pending:
            owner = self.owner(pending.popleft())
            if owner and not owner.freed and owner not in found:
                found[owner] = None
                pending += owner.pointers()
        return list(found)


def place_of(allocation: Allocation) -> Place:
    """Its margins are its slot. The heap knows whose an address beyond that is."""
    address = allocation.address
    if address not in ARENA:
        return Place(address, range(address, allocation.end))
    is_small = address < ARENA.start + (1 << _POOL_BITS)
    half = 1 << (_SMALL_SLOT_BITS if is_small else _LARGE_SLOT_BITS) - 1
    return Place(address, range(address - half, address + half))

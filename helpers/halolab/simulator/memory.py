"""One address range for all memory spaces, with a wide empty margin around every array.

An address therefore names the array it was derived from even when it is far out of bounds, which
is how a fault can be put down to one shared array among several.
"""

import re
from dataclasses import dataclass, field

import numpy as np

from halolab.errors import HalolabError
from halolab.simulator.ptx import Variable, source_name, type_size
from halolab.simulator.values import UNSIGNED, Array, is_literal, literal, spread

_NEAR_BITS = 22  # shared, local, constant and parameter windows: addresses must fit 32 bits
_FAR_BITS = 40  # global windows: wide enough for any 32-bit index
_POISON = 0xFF  # fresh shared and local memory reads as NaN, so that using it shows


@dataclass(eq=False)
class Buffer:
    """An array in global memory that is passed to a kernel."""

    name: str
    data: Array  # bytes
    item_size: int
    is_const: bool = False


@dataclass(eq=False)
class Region:
    """The storage of one array. Shared arrays have a row per block, local ones a row per thread."""

    name: str
    space: str
    size: int
    base: int = 0
    item_size: int = 0  # 0 when the declaration does not say
    is_const: bool = False
    data: Array = field(default_factory=lambda: np.zeros(0, np.uint8))
    rows: Array | None = None  # the row of each thread in the running batch
    written: bool = False
    is_dynamic: bool = False

    @property
    def pitch(self) -> int:
        return -(-self.size // 16) * 16

    def element_size(self, width: int) -> int:
        """Bytes in an element; where nothing says, a guess from the width of an access."""
        return self.item_size or min(width, 8 if width == 8 else 4)

    def surrounds(self, addresses: Array) -> Array:
        """Which addresses lie in this array or in the margin around it."""
        bits = _FAR_BITS if self.space == "global" else _NEAR_BITS
        near: Array = addresses >> bits == self.base >> bits
        if self.space != "global":  # an index that wrapped round in 32 bits may be added in 64
            near = (addresses >> _FAR_BITS == 0) & (
                addresses >> bits & (1 << 32 - bits) - 1 == self.base >> bits
            )
        return near

    def cells(self, offsets: Array, unit: int) -> Array:
        """Indices into the storage, seen as `unit`-byte cells, of byte offsets into the array."""
        cells = offsets >> unit.bit_length() - 1
        return cells if self.rows is None else cells + self.rows * (self.pitch // unit)

    def view(self, unit: int) -> Array:
        data = self.data if self.size % unit == 0 else self.data[: len(self.data) // unit * unit]
        return data.view(UNSIGNED[unit])

    def load(self, offsets: Array, unit: int, count: int) -> list[Array]:
        view = self.view(unit)
        if self.space == "shared" and len(offsets) == 1:  # the same cells in every block
            table = view.reshape(-1, self.pitch // unit)
            return [table.take(offsets[0] // unit + i, axis=1) for i in range(count)]
        cells = self.cells(offsets, unit)
        return [view[i:].take(cells) for i in range(count)]

    def store(self, offsets: Array, mask: Array, values: list[Array]) -> None:
        self.prepare_to_write()
        unit = values[0].itemsize
        view, cells = self.view(unit), self.cells(offsets, unit)
        shape = np.broadcast_shapes(cells.shape, mask.shape, *(value.shape for value in values))
        chosen = ... if mask.size == 1 else spread(mask, shape)
        cells = spread(cells, shape)[chosen]
        for i, value in enumerate(values):
            view[i:][cells] = spread(value, shape)[chosen].view(view.dtype)

    def prepare_to_write(self) -> None:
        """Switch to a private copy, so that a launch that fails leaves the caller's data alone."""
        if not self.written and self.rows is None:
            self.data = self.data.copy()
        self.written = True


class Memory:
    """The regions of one launch."""

    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.symbols: dict[str, Region] = {}
        self._windows: dict[int, Region] = {}
        self._shared_bytes = 0

    def add(self, region: Region, align: int = 1) -> Region:
        bits = _FAR_BITS if region.space == "global" else _NEAR_BITS
        window = 1 + sum((r.space == "global") == (bits == _FAR_BITS) for r in self.regions)
        if bits == _NEAR_BITS and window >= 1 << 31 - _NEAR_BITS:
            raise HalolabError(
                "This kernel has more than 511 shared, local and constant arrays, which is the "
                "simulator's limit. Merge some of them."
            )
        region.base = window << bits | 1 << bits - 1
        if region.space == "shared":  # keep the banks and alignment of arrays laid end to end
            self._shared_bytes += -self._shared_bytes % align
            region.base += self._shared_bytes
            self._shared_bytes += region.size
        self._windows[window << bits] = region
        self.regions.append(region)
        return region

    def declare(self, variable: Variable, dynamic_bytes: int) -> Region:
        """Give a PTX variable storage. All `extern __shared__` arrays are the same memory."""
        is_dynamic = variable.space == "shared" and variable.size == 0
        region = next((r for r in self.regions if is_dynamic and r.is_dynamic), None)
        if region is None:
            name = "local" if variable.space == "local" else source_name(variable.name)
            name = variable.label or name
            size = dynamic_bytes if is_dynamic else variable.size
            region = Region(name, variable.space, size, is_dynamic=is_dynamic)
            self.add(region, variable.align)
        self.symbols[variable.name] = region
        return region

    def initial_bytes(self, variable: Variable) -> Array:
        """What a constant or global variable holds before anything is stored in it."""
        data = np.zeros(variable.size, np.uint8)
        size = type_size(variable.element)
        for index, text in enumerate(variable.initial):
            if not is_literal(text) or "(" in text:
                text = str(self._pointer_in_initializer(text))
            value = literal(text, variable.element)
            data[index * size : (index + 1) * size] = value.view(np.uint8)[0]
        return data

    def _pointer_in_initializer(self, text: str) -> int:
        # For example "generic(table)+8", or one byte of such an address: "0xFF00(generic(table))".
        match = re.fullmatch(r"(?:(0x\w+)\()?(?:generic\()?([\w$]+)\)?(?:\+(\d+))?\)?", text)
        if not match or match[2] not in self.symbols:
            return 0
        address = self.symbols[match[2]].base + int(match[3] or 0)
        return address >> int(match[1], 16).bit_length() - 8 & 0xFF if match[1] else address

    def start_batch(self, blocks: int, threads: int) -> None:
        """Give a new batch of blocks its shared and local memory."""
        for region in self.regions:
            if region.space in ("shared", "local"):
                per_block = 1 if region.space == "shared" else threads
                region.rows = np.arange(blocks * per_block).reshape(blocks, per_block)
                region.data = np.full(region.rows.size * region.pitch, _POISON, np.uint8)

    def region_at(self, address: int) -> Region | None:
        bits = _FAR_BITS if address >> _FAR_BITS else _NEAR_BITS
        if bits == _NEAR_BITS:
            address &= 0xFFFFFFFF
        return self._windows.get(address >> bits << bits)

    def read(self, address: int, length: int, block: int = 0, thread: int = 0) -> bytes:
        """Up to `length` bytes as one thread sees them; fewer at the end of an array."""
        region = self.region_at(address)
        if region is None or not 0 <= (offset := address - region.base) < region.size:
            return b""
        start = offset
        if region.rows is not None:
            start += int(region.rows[block, thread % region.rows.shape[1]]) * region.pitch
        return region.data[start : start + min(length, region.size - offset)].tobytes()

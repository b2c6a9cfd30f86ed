"""Keep every access that one block makes, for pictures drawn from what a kernel really did."""

from dataclasses import dataclass, field

import numpy as np

from halolab.base.errors import HalolabError
from halolab.simulator.basic_blocks import BasicBlock
from halolab.simulator.events import Access, Part
from halolab.simulator.ptx import Location
from halolab.simulator.tags import Follower, Tag, tag_whole
from halolab.simulator.values import UNSIGNED, Array, resize, spread

_OFFSET_BITS = 40
_SEVERAL = (1 << _OFFSET_BITS) - 1  # the offset of a value made from several cells of an array
MAX_TRACED = 20_000_000  # instructions times threads


@dataclass(frozen=True)
class Event:
    """One memory instruction of the traced block, within one array."""

    location: Location
    kind: str  # "load", "store" or "atomic"
    space: str
    array: str
    width: int  # bytes per thread
    offsets: Array  # bytes from the array's start for each thread; -1 if it took no part
    bits: Array  # the first four bytes that each thread moved
    array_bytes: int
    base: int  # the array's address, which decides banks
    phase: int  # how many barriers the block has passed
    # For a shared store, by global array: the byte offset of the one cell that each value was
    # made from, or -1. A row for each thread, and a column for each value of a vector.
    sources: dict[str, Array] = field(default_factory=dict)


class Tracer(Follower):
    def __init__(self, block_number: int, arrays: list[str]) -> None:
        """Values from `arrays` are followed. One that mixes two counts as from the later."""
        self.arrays = arrays
        self.block_number = block_number
        self.events: list[Event] = []
        self._phase = 0

    def _row(self, value: Array) -> Array | None:
        row = self.block_number - self.batch.first
        return spread(value, self.batch.shape)[row] if 0 <= row < self.batch.blocks else None

    def on_access(self, access: Access) -> None:
        for region, offsets, mask in access.parts:
            active, row = self._row(mask), self._row(offsets)
            if active is None or row is None or region.space == "param" or not active.any():
                continue
            if len(self.events) * len(active) > MAX_TRACED:
                raise HalolabError(
                    f"This block makes more than {MAX_TRACED:,} accesses, too many to trace. "
                    "Use a smaller filter or fewer channels."
                )
            self.events.append(
                Event(
                    access.location,
                    access.kind,
                    region.space,
                    region.name,
                    access.width,
                    np.where(active, row, -1),
                    self._bits(access, Part(region, offsets, mask)),
                    region.size,
                    region.base,
                    self._phase,
                )
            )

    def _bits(self, access: Access, part: Part) -> Array:
        unit = min(access.width, 4)
        stored = access.values if access.kind == "store" else []
        value = (stored or part.region.load(part.offsets, unit, 1))[0]
        row = self._row(resize(value.view(UNSIGNED[value.itemsize]), unit))
        assert row is not None
        return row.copy()

    def join(self, a: Array, b: Array) -> Array:
        several = (a != b) & (a >> _OFFSET_BITS == b >> _OFFSET_BITS)
        return np.where(several, a | _SEVERAL, np.maximum(a, b))

    def loaded(self, location: Location, part: Part, unit: int, count: int) -> list[Tag | None]:
        region, offsets = part.region, self._row(part.offsets)
        if offsets is None or region.space != "global" or region.name not in self.arrays:
            return [None] * count
        first = (1 + self.arrays.index(region.name)) << _OFFSET_BITS | offsets[None, :]
        return [tag_whole(first + i * unit, unit) for i in range(count)]

    def stored(self, location: Location, part: Part, unit: int, tags: list[Tag | None]) -> None:
        active = self._row(part.mask)
        if active is None or not active.any() or part.region.space != "shared":
            return
        event = next(e for e in reversed(self.events) if e.base == part.region.base)
        rows = [self._row(self.origin_of([tag])) for tag in tags]
        origins = np.stack([row for row in rows if row is not None], axis=1)
        offsets = origins & _SEVERAL
        for number, array in enumerate(self.arrays, 1):
            single = (origins >> _OFFSET_BITS == number) & (offsets != _SEVERAL)
            event.sources[array] = np.where(single, offsets, -1)

    def on_barrier(self, arrivals: list[tuple[BasicBlock, Location, Array]]) -> None:
        rows = [self._row(mask) for _, _, mask in arrivals]
        self._phase += any(row is not None and row.any() for row in rows)

"""Keep every access that one block makes, for pictures drawn from what a kernel really did."""

from dataclasses import dataclass

import numpy as np

from halolab.errors import HalolabError
from halolab.simulator.events import Access, Observer, Part
from halolab.simulator.flow import Block
from halolab.simulator.ptx import Location
from halolab.simulator.values import UNSIGNED, Array, resize, spread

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
    bits: Array  # the first four bytes that each thread moved, to follow a value around
    array_bytes: int
    base: int  # the array's address, which decides banks
    phase: int  # how many barriers the block has passed


class Tracer(Observer):
    def __init__(self, block_number: int) -> None:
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
        value = access.values[0] if access.values else part.region.load(part.offsets, unit, 1)[0]
        row = self._row(resize(value.view(UNSIGNED[value.itemsize]), unit))
        assert row is not None
        return row.copy()

    def on_barrier(self, arrivals: list[tuple[Block, Location, Array]]) -> None:
        rows = [self._row(mask) for _, _, mask in arrivals]
        self._phase += any(row is not None and row.any() for row in rows)

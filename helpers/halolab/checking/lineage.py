"""Follow inputs and weights through kernels, whatever is done to them on the way."""

from collections.abc import Callable

import numpy as np

from halolab.simulator.events import Access, Batch, Part
from halolab.simulator.memory import Region
from halolab.simulator.ptx import Location
from halolab.simulator.tags import Follower, Tag, tag_whole
from halolab.simulator.values import Array, spread

# What a value is made from, and where it has been, as bits.
INPUT, _WEIGHT, _SEVERAL_INPUTS = 1, 2, 4
EXCHANGED = 8  # an input went from one thread to another through shared memory
_SUM_EXCHANGED = 16  # a weighted sum did, which counts only if it is a part of a larger one
_SUM = INPUT | _WEIGHT | _SEVERAL_INPUTS
_BITS = 5  # above them, a note on shared memory has the thread that stored the value
_ORIGIN = (1 << _BITS) - 1


class Lineage(Follower):
    """Keeps a note on each byte of memory. Those on global memory last from launch to launch."""

    tolerates_faults = True

    def __init__(self, role: Callable[[Region, str], str]) -> None:
        self.role = role
        self.weights_stored = 0
        self.any_exchanged = False  # in anything that was stored to global memory
        self._lasting: dict[int, Array] = {}  # by each array's address
        self._is_atomic = False

    def on_batch(self, batch: Batch) -> None:
        self.batch = batch
        self._threads = np.arange(batch.threads)[None]
        self._passing: dict[int, Array] = {}

    def on_access(self, access: Access) -> None:
        self._is_atomic = access.kind == "atomic"

    def join(self, a: Array, b: Array) -> Array:
        both = a & b & INPUT != 0
        is_a_part = both & ((a | b) & _SUM_EXCHANGED != 0)
        joined: Array = a | b | both * _SEVERAL_INPUTS | is_a_part * EXCHANGED
        return joined

    def notes(self, region: Region) -> Array:
        """All global memory starts as input, since the host may have copied that there."""
        notes = self._lasting if region.rows is None else self._passing
        if region.base not in notes:
            is_filter = region.space == "const" or self.role(region, "load") == "filter"
            origin = _WEIGHT if is_filter else INPUT if region.space == "global" else 0
            notes[region.base] = np.full(len(region.data), origin, np.uint16)
        return notes[region.base]

    def loaded(self, location: Location, part: Part, unit: int, count: int) -> list[Tag | None]:
        region, offsets, _ = part
        if region.space == "param":
            return [None] * count
        tags, notes = [], self.notes(region)
        for i in range(count):
            note = notes[region.cells(offsets + i * unit, 1)].astype(np.int64)
            origin = note & _ORIGIN
            if region.space == "shared" and self._is_atomic:  # a count, as in a histogram
                origin = origin | INPUT | EXCHANGED
            elif region.space == "shared":
                is_anothers = (origin & INPUT != 0) & (note >> _BITS != self._threads)
                how = np.where(origin & _SUM == _SUM, _SUM_EXCHANGED, EXCHANGED)
                origin = origin | is_anothers * how
            tags.append(tag_whole(origin, unit))
        return tags

    def stored(self, location: Location, part: Part, unit: int, tags: list[Tag | None]) -> None:
        region, offsets, mask = part
        if region.space == "param":
            return
        shape, notes = self.batch.shape, self.notes(region)
        active = spread(mask, shape)
        for i, tag in enumerate(tags):
            origin = self.origin_of([tag])
            cells = spread(region.cells(offsets + i * unit, 1), shape)[active]
            note = spread(origin | self._threads << _BITS, shape)[active]
            notes[cells[:, None] + np.arange(unit)] = note[:, None]
            if self.role(region, "store") != "out":
                self.weights_stored += self.batch.count(mask & (origin == _WEIGHT))
            self.any_exchanged |= region.space == "global" and bool((note & EXCHANGED).any())

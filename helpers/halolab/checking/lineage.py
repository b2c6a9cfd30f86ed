"""Follow inputs and weights through a kernel, whatever is done to them on the way."""

from collections.abc import Callable

import numpy as np

from halolab.simulator.events import Batch, Part
from halolab.simulator.memory import Region
from halolab.simulator.ptx import Location
from halolab.simulator.tags import Follower, Tag, tag_whole
from halolab.simulator.values import UNSIGNED, Array

# What a value is made from, as bits.
_INPUT, _WEIGHT, _SEVERAL_INPUTS = 1, 2, 4
_SUM = _INPUT | _WEIGHT | _SEVERAL_INPUTS


class Lineage(Follower):
    """With `wipes`, whatever is made from inputs turns to zero as it is put in shared memory.

    A weighted sum does not: it is a result, which no tile holds.
    """

    tolerates_faults = True

    def __init__(self, role: Callable[[Region], str], wipes: bool) -> None:
        self.role, self.wipes = role, wipes
        self.weights_stored = 0

    def on_batch(self, batch: Batch) -> None:
        self.batch = batch
        self._held: dict[Region, Region] = {}  # the origin of each byte

    def join(self, a: Array, b: Array) -> Array:
        joined: Array = a | b | np.where(a & b & _INPUT, _SEVERAL_INPUTS, 0)
        return joined

    def loaded(self, location: Location, part: Part, unit: int, count: int) -> list[Tag | None]:
        region, offsets, _ = part
        if held := self._held.get(region):
            origins = (held.load(offsets + i * unit, 1, 1)[0] for i in range(count))
            return [tag_whole(origin.astype(np.int64), unit) for origin in origins]
        role = "filter" if region.space == "const" else self.role(region)
        origin = {"in": _INPUT, "filter": _WEIGHT}.get(role, 0)
        return [tag_whole(np.full((1, 1), origin), unit)] * count

    def stored(self, location: Location, part: Part, unit: int, tags: list[Tag | None]) -> None:
        region, offsets, mask = part
        if region.space == "param" or self.role(region) == "out":
            return
        if region not in self._held:
            self._held[region] = region.twin(np.zeros(len(region.data), np.uint8))
        for i, tag in enumerate(tags):
            origin, place = self.origin_of([tag]), offsets + i * unit
            self._held[region].store(place, mask, [origin.astype(np.uint8)] * unit)
            self.weights_stored += self.batch.count(mask & (origin == _WEIGHT))
            doomed = mask & (origin & _INPUT != 0) & (origin != _SUM)
            if self.wipes and region.space == "shared" and doomed.any():
                region.store(place, doomed, [np.zeros((1, 1), UNSIGNED[unit])])

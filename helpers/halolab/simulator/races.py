"""Find races from who touched which cell between which barriers, whatever values came out.

The machine runs a block in lockstep, so a racy kernel usually gives right answers here. Each cell
therefore remembers its last writer and two of its readers, and every access is compared with those.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from halolab.simulator.events import Access, Batch, Part
from halolab.simulator.memory import Region
from halolab.simulator.ptx import Location
from halolab.simulator.values import UNSIGNED, WARP, Array, spread

_THREAD, _TIME, _SITE = range(3)  # the rows of a record; a time of 0 means that there is none
_MAX_PENDING = 128


class Site(NamedTuple):
    location: Location
    kind: str  # "load", "store", "atomic" or "compare-and-swap"


class Race(NamedTuple):
    region: Region
    offset: int
    earlier: Site
    earlier_thread: int
    later: Site
    later_thread: int
    instances: int


class _Touch(NamedTuple):
    """An access that has not been entered in the records yet."""

    part: Part
    width: int
    time: int
    site: int


class Shadow:
    """The records of one array, a column for each cell of `unit` bytes."""

    def __init__(self, region: Region, unit: int) -> None:
        self.region, self.unit = region, unit
        cells = len(region.data) // unit
        self.writer, self.reader, self.other_reader = (
            np.zeros((3, cells), np.int32) for _ in range(3)
        )
        self.pending: list[_Touch] = []  # reads matter only if a write follows
        self.last_write = 0
        self.co_writers: list[Array] = []  # (cell, thread) pairs that stored one same value

    def refine(self, unit: int) -> None:
        """Use smaller cells from now on, for an array of chars or shorts."""
        factor, self.unit = self.unit // unit, unit
        self.writer, self.reader, self.other_reader = (
            np.repeat(record, factor, axis=1)
            for record in (self.writer, self.reader, self.other_reader)
        )

    def cells(self, part: Part, width: int, batch: Batch) -> tuple[Array, Array]:
        """Every cell that an access covers, and the thread that covers it."""
        active, per_thread = spread(part.mask, batch.shape), width // self.unit
        first = spread(self.region.cells(part.offsets, self.unit), batch.shape)[active]
        cells = (first[:, None] + np.arange(per_thread)).ravel()
        return cells, np.repeat(batch.thread_ids[active], per_thread)


def _pairs(cells: Array, threads: Array) -> Array:
    keys: Array = cells.astype(np.int64) << 32 | threads
    return keys


class RaceFinder:
    def __init__(self, report: Callable[[Race], None]) -> None:
        self.report = report
        self.shadows: dict[Region, Shadow] = {}
        self._sites: dict[Site, int] = {}
        self._now = 0

    def start_batch(self, batch: Batch) -> None:
        self.batch = batch
        self._block_synced = np.zeros(batch.blocks, np.int32)  # when each last passed a barrier
        self._warp_synced = np.zeros(batch.blocks * batch.threads, np.int32)
        self.shadows = {r: shadow for r, shadow in self.shadows.items() if r.space == "global"}

    def end_batch(self) -> None:
        for shadow in self.shadows.values():
            if shadow.region.space == "global":
                self._enter_reads(shadow)
            shadow.co_writers.clear()

    def barrier(self, blocks: Array) -> None:
        self._now += 1
        self._block_synced[blocks] = self._now
        for shadow in self.shadows.values():
            if blocks.all() and shadow.region.space == "shared":
                shadow.pending.clear()
                shadow.co_writers.clear()

    def warp_barrier(self, mask: Array) -> None:
        self._now += 1
        self._warp_synced[spread(mask, self.batch.shape).ravel()] = self._now

    def shadow(self, region: Region, width: int) -> Shadow:
        if region not in self.shadows:
            self.shadows[region] = Shadow(region, min(width, 4))
        if width < self.shadows[region].unit:
            self.shadows[region].refine(width)
        return self.shadows[region]

    def access(self, access: Access, part: Part) -> None:
        kind = "compare-and-swap" if "cas" in access.instruction.modifiers else access.kind
        self._now += 1
        site = self._sites.setdefault(Site(access.location, kind), len(self._sites))
        shadow, touch = (
            self.shadow(part.region, access.width),
            _Touch(part, access.width, self._now, site),
        )
        if kind == "load":
            self._read(shadow, touch)
        else:
            self._write(shadow, touch, access.values)

    def _unordered(self, record: Array, threads: Array) -> Array:
        """Where the recorded access is by another thread, with no barrier since."""
        batch, other, when = self.batch, record[_THREAD], record[_TIME]
        own = threads - batch.first * batch.threads
        same_block = other // batch.threads == threads // batch.threads
        same_warp = same_block & (other % batch.threads // WARP == own % batch.threads // WARP)
        synced = same_block & (when < self._block_synced[own // batch.threads])
        synced |= same_warp & (when < self._warp_synced[own])
        unordered: Array = (when > 0) & (other != threads) & ~synced
        return unordered

    def _kinds(self, record: Array, *kinds: str) -> Array:
        chosen: Array = np.array([site.kind in kinds for site in self._sites])[record[_SITE]]
        return chosen

    def _read(self, shadow: Shadow, touch: _Touch) -> None:
        quiet_since = self._block_synced.min() if shadow.region.space == "shared" else 0
        if shadow.last_write > quiet_since:
            cells, threads = shadow.cells(touch.part, touch.width, self.batch)
            writer = shadow.writer[:, cells]
            if (racing := self._unordered(writer, threads)).any():
                # A retry loop starts with a plain read, and a thread may read what it stored too.
                racing &= ~self._kinds(writer, "compare-and-swap")
                if shadow.co_writers:
                    racing &= ~np.isin(_pairs(cells, threads), np.concatenate(shadow.co_writers))
                self._report(shadow, racing, cells, writer, threads, touch.site)
        shadow.pending.append(touch)
        if len(shadow.pending) > _MAX_PENDING:
            self._enter_reads(shadow)

    def _enter_reads(self, shadow: Shadow) -> None:
        """Keep each cell's latest reader, and one more that a write by that reader would race."""
        for touch in shadow.pending:
            cells, threads = shadow.cells(touch.part, touch.width, self.batch)
            for order in (slice(None, None, -1), slice(None)):  # the first thread, then the last
                old, spare = shadow.reader[:, cells], shadow.other_reader[:, cells]
                shadow.reader[_THREAD, cells[order]] = threads[order]
                shadow.reader[_TIME, cells], shadow.reader[_SITE, cells] = touch.time, touch.site
                new = shadow.reader[_THREAD, cells]
                keep = self._distance(old, new) > self._distance(spare, new)
                shadow.other_reader[:, cells[keep]] = old[:, keep]
        shadow.pending.clear()

    def _distance(self, record: Array, threads: Array) -> Array:
        """0 if ordered; else 1 within a warp, 2 within a block and 3 between blocks."""
        (block, place), (own_block, own_place) = (
            np.divmod(ids, self.batch.threads) for ids in (record[_THREAD], threads)
        )
        apart = np.where(block != own_block, 3, 1 + (place // WARP != own_place // WARP))
        distance: Array = apart * self._unordered(record, threads)
        return distance

    def _write(self, shadow: Shadow, touch: _Touch, values: list[Array]) -> None:
        self._enter_reads(shadow)
        cells, threads = shadow.cells(touch.part, touch.width, self.batch)
        writer = shadow.writer[:, cells]
        after_other = self._unordered(writer, threads)
        after_atomic = self._kinds(writer, "atomic", "compare-and-swap")
        if values:
            for racing, record in self._store_conflicts(
                shadow, touch, values, cells, threads, after_other, after_atomic
            ):
                self._report(shadow, racing, cells, record, threads, touch.site)
        else:  # atomics race only with plain stores
            self._report(shadow, after_other & ~after_atomic, cells, writer, threads, touch.site)
        shadow.writer[_THREAD, cells] = threads
        shadow.writer[_TIME, cells], shadow.writer[_SITE, cells] = touch.time, touch.site
        shadow.last_write = touch.time

    def _store_conflicts(
        self,
        shadow: Shadow,
        touch: _Touch,
        values: list[Array],
        cells: Array,
        threads: Array,
        after_other: Array,
        after_atomic: Array,
    ) -> Iterator[tuple[Array, Array]]:
        """Which threads race with which record: the last writer, each reader, and each other."""
        active, writer = spread(touch.part.mask, self.batch.shape), shadow.writer[:, cells]
        bits = [spread(v, self.batch.shape)[active].view(UNSIGNED[v.itemsize]) for v in values]
        new = np.stack(bits, axis=1).view(UNSIGNED[shadow.unit]).ravel()
        unchanged = (shadow.region.view(shadow.unit)[cells] == new) & ~after_atomic
        yield after_other & ~unchanged, writer
        own_block = threads // self.batch.threads - self.batch.first
        repeats = unchanged & (after_other | (writer[_TIME] > self._block_synced[own_block]))
        for readers in (shadow.reader, shadow.other_reader):
            if (record := readers[:, cells])[_TIME].any():
                yield self._unordered(record, threads) & ~repeats, record
        shadow.writer[_THREAD, cells] = np.arange(len(cells))  # borrowed, to see who shares a cell
        rival = shadow.writer[_THREAD, cells]
        yield (
            new[rival] != new,
            np.stack(np.broadcast_arrays(threads[rival], touch.time, touch.site)),
        )
        if (agreeing := (after_other & unchanged) | (threads[rival] != threads)).any():
            others = np.where(after_other & unchanged, writer[_THREAD], threads[rival])
            shadow.co_writers += [_pairs(cells, ids)[agreeing] for ids in (threads, others)]

    def _report(
        self, shadow: Shadow, racing: Array, cells: Array, record: Array, threads: Array, site: int
    ) -> None:
        if not racing.any():
            return
        sites, region = list(self._sites), shadow.region
        for earlier in np.unique(record[_SITE, racing]):
            chosen = racing & (record[_SITE] == earlier)
            first = int(chosen.argmax())
            offset = int(cells[first]) * shadow.unit % region.pitch
            other, own, count = int(record[_THREAD, first]), int(threads[first]), int(chosen.sum())
            self.report(Race(region, offset, sites[earlier], other, sites[site], own, count))

    def ever_written(self, region: Region, width: int) -> tuple[Array, int]:
        """For each cell of an array whether anything was stored in it, and the size of a cell."""
        shadow = self.shadow(region, width)
        return shadow.writer[_TIME], shadow.unit

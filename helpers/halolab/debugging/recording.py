"""Run a launch, and log what one block does. `playback.py` reads the log."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.debugging import watching
from halolab.debugging.watching import LineEnd, WatchedBuild
from halolab.runtime import on_simulator
from halolab.runtime.launch import Launch
from halolab.simulator import jobs
from halolab.simulator.barriers import BarrierChecker
from halolab.simulator.basic_blocks import BasicBlock
from halolab.simulator.batches import may_wait_for_others
from halolab.simulator.events import Access, Batch, Part, Watch
from halolab.simulator.frame import Context
from halolab.simulator.machine import Machine
from halolab.simulator.memory import Memory, Region
from halolab.simulator.ptx import Instruction, Location
from halolab.simulator.tags import Tag
from halolab.simulator.unset import UnsetValues
from halolab.simulator.values import Array

MAX_STEPS = 5_000  # of the thread that was asked for
FIRST_STEPS = 400  # about as many as a view holds
_MAX_MOMENTS = 40_000  # of the whole block
_MAX_BYTES = 128 << 20
_MOST_THREADS_TOGETHER = 1 << 14


class LoggedWrite(NamedTuple):
    """Arrays here have a row for each thread of the mask."""

    target: Hashable  # a local or shared Region, or a variable in registers with its depth
    mask: Array
    offsets: Array  # one for all, if they are the same
    data: Array
    unset: Array | None  # for each byte


class Move(NamedTuple):
    """An access that is not to local memory. Arrays here have a row for each thread of the mask."""

    kind: str
    instruction: Instruction
    mask: Array
    addresses: Array
    width: int
    data: Array | None  # None if they missed
    unset: Array | None


class BlockMoment(NamedTuple):
    """Threads come to the end of a line, or of a part of one."""

    line_end: LineEnd
    depth: int
    mask: Array
    starts: Array  # those for which it is the first of a step
    from_barrier: Array | None  # those that have passed one since their last moment
    writes: int  # how many there have been
    moves: int


@dataclass
class Log:
    launch: Launch
    built: WatchedBuild
    block: int
    memory: Memory = field(default_factory=Memory)
    moments: list[BlockMoment] = field(default_factory=list)
    writes: list[LoggedWrite] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    is_paused: bool = False  # after the first steps
    is_cut: bool = False
    stopped: str = ""  # why the launch did not finish
    is_alone: bool = False  # no other block ran


class _Finished(BaseException):
    pass


def record(launch: Launch, block: int, thread: int, pauses: bool) -> Log:
    """`thread` is the one whose steps are counted against the limit."""
    built = watching.build(launch)
    job = on_simulator.job_of_any_size(launch)
    job = replace(job, program=built.program, kernel=built.kernel, element_sizes=dict)
    is_small = math.prod(job.grid + job.block) <= _MOST_THREADS_TOGETHER
    log = Log(
        launch,
        built,
        block,
        is_alone=not (is_small or may_wait_for_others(job.program, job.kernel)),
    )
    recorder = _BlockRecorder(log, thread, pauses)
    try:
        if log.is_alone or math.prod(job.grid) == 1:
            batch = Batch(job.grid, job.block, block, 1)
            Machine(job.program, Context(jobs.fresh_memory(job), batch, [recorder])).run(job.kernel)
        else:
            jobs.run(job, [recorder])
    except _Finished:
        pass
    except HalolabError as error:
        if not log.moments:
            raise
        log.stopped = str(error)
    return log


class _BlockRecorder(UnsetValues):
    tolerates_faults = True

    def __init__(self, log: Log, thread: int, pauses: bool) -> None:
        super().__init__(lambda fault: None, BarrierChecker(lambda fault: None))
        self._log, self._thread, self._pauses, self._bytes = log, thread, pauses, 0
        threads = math.prod(log.launch.block)
        self._steps = np.zeros(threads, np.int32)  # how many each thread has begun
        self._lines = np.full(threads, -1)  # on which each stands, by a number from `_numbers`
        self._numbers: dict[object, int] = {}
        # By watch: in which step each thread last passed it.
        self._visits: dict[int, Array] = defaultdict(lambda: np.zeros(threads, np.int32))
        self._from_barrier = np.zeros(threads, bool)
        self._stores: list[tuple[Region, Array, Array, int]] = []  # that have yet to take effect

    def on_batch(self, batch: Batch) -> None:
        super().on_batch(batch)
        self._row = self._log.block - batch.first
        self._is_here = 0 <= self._row < batch.blocks

    def on_batch_end(self) -> None:
        if self._is_here:
            raise _Finished

    def used(self, location: Location, purpose: str, tag: Tag, mask: Array) -> None:
        """That is the sanitizer's to report."""

    def _own(self, value: Array) -> Array:
        """The block's row, with an item for each thread."""
        row = value[self._row if len(value) > 1 else 0]
        return row.repeat(len(self._steps) // len(row))

    def on_block(self, block: BasicBlock, mask: Array, caller: Location | None) -> None:
        self._running = mask

    def on_barrier(self, arrivals: list[tuple[BasicBlock, Location, Array]]) -> None:
        for _, _, mask in arrivals if self._is_here else ():
            self._from_barrier |= self._own(mask)

    def _read(
        self, region: Region, mask: Array, offsets: Array, width: int
    ) -> tuple[Array, Array | None]:
        if region.rows is not None:
            rows = region.rows[self._row]
            offsets = offsets + region.pitch * (rows[mask] if len(rows) > 1 else rows)
        cells = offsets[:, None] + np.arange(width)
        bits = self.unset_bits(region)
        unset = bits.data[cells] != 0 if bits else None
        self._bytes += 2 * cells.size + len(mask)
        return region.data[cells], unset if unset is not None and unset.any() else None

    def _catch_up(self) -> None:
        for region, mask, offsets, width in self._stores:
            data = self._read(region, mask, offsets, width)
            self._log.writes.append(LoggedWrite(region, mask, offsets, *data))
        self._stores.clear()

    def _will_store(self, part: Part, width: int) -> None:
        if (mask := self._own(part.mask)).any():
            is_uniform = part.offsets.size == 1 and part.region.space == "local"
            offsets = part.offsets[0] if is_uniform else self._own(part.offsets)[mask]
            self._stores.append((part.region, mask, offsets, width))

    def declared(self, location: Location, part: Part, name: str, size: int, item: int) -> None:
        if self._is_here:
            self._catch_up()
            self._will_store(part, size)
        super().declared(location, part, name, size, item)

    def on_access(self, access: Access) -> None:
        if self._is_here:
            self._catch_up()
            for part in access.parts:
                if part.region.space not in ("local", "param"):
                    self._moved(access, part)
                if access.kind != "load" and part.region.space in ("local", "shared"):
                    self._will_store(part, access.width)
            if len(access.parts) != 1 or access.parts[0].mask is not self._running:
                self._missed(access)
        super().on_access(access)

    def _moved(self, access: Access, part: Part) -> None:
        if not (mask := self._own(part.mask)).any():
            return
        offsets = self._own(part.offsets)[mask]
        data, unset = self._read(part.region, mask, offsets, access.width)
        if access.kind != "load":  # of an atomic, its last operand
            values = access.values[-1:] if access.kind == "atomic" else access.values
            data, unset = np.stack([self._own(v)[mask] for v in values], 1).view(np.uint8), None
        addresses = offsets + part.region.base
        self._log.moves.append(
            Move(access.kind, access.instruction, mask, addresses, access.width, data, unset)
        )

    def stored(self, location: Location, part: Part, unit: int, tags: list[Tag | None]) -> None:
        super().stored(location, part, unit, tags)
        if not (self._is_here and any(tags)) or part.region.space == "local":
            return
        moves, mask = self._log.moves, self._own(part.mask)
        if moves and moves[-1].kind == "store" and np.array_equal(moves[-1].mask, mask):
            clean = np.zeros((1, 1), f"u{unit}")
            bits = [self._own(tag.bits if tag else clean)[mask].astype(clean.dtype) for tag in tags]
            moves[-1] = moves[-1]._replace(unset=np.stack(bits, 1).view(np.uint8) != 0)

    def _missed(self, access: Access) -> None:
        if access.instruction.guard or access.instruction.opcode not in ("ld", "st", "atom", "red"):
            return  # of the threads that are running, only some take part
        mask = self._own(self._running)
        for part in access.parts:
            mask &= ~self._own(part.mask)
        if mask.any():
            addresses = self._own(access.addresses)[mask]
            self._log.moves.append(
                Move(access.kind, access.instruction, mask, addresses, access.width, None, None)
            )

    def on_watch(self, watch: Watch) -> None:
        if not self._is_here or not (mask := self._own(watch.mask)).any():
            return
        self._catch_up()
        log, what = self._log, self._log.built.watches[watch.number]
        log.memory = watch.memory
        if isinstance(what, LineEnd):
            return self._end_line(watch, what, mask)

        def as_bytes(values: Array) -> Array:
            column = self._own(values)[mask]
            wide = column.view(f"u{column.itemsize}").astype(np.uint64)
            return wide[:, None].view(np.uint8)[:, : 8 if what.is_indirect else what.kind.size]

        assert watch.value is not None
        unset = None if watch.tagged is None else as_bytes(watch.tagged) != 0
        data, start = as_bytes(watch.value), np.zeros(1, int)
        log.writes.append(LoggedWrite((what, watch.depth), mask, start, data, unset))

    def _end_line(self, watch: Watch, line_end: LineEnd, mask: Array) -> None:
        """A step lasts until the thread leaves the line, or goes round a loop within it."""
        log, key = self._log, (line_end.location, line_end.body, watch.depth)
        line = self._numbers.setdefault(key, len(self._numbers))
        visits, starts = self._visits[watch.number], mask & (self._lines != line)
        if line_end.has_a_loop:
            starts |= mask & (visits == self._steps)
        self._steps += starts
        np.copyto(self._lines, line, where=mask)
        np.copyto(visits, self._steps, where=mask)
        self._bytes += 2 * len(mask)
        is_full = len(log.moments) >= _MAX_MOMENTS or self._bytes > _MAX_BYTES
        steps = int(self._steps[self._thread])
        log.is_cut = steps > MAX_STEPS or (is_full and bool(starts.any()))
        log.is_paused = self._pauses and not log.is_cut and steps > FIRST_STEPS
        if log.is_cut or log.is_paused:
            raise _Finished
        passed = self._from_barrier & mask
        self._from_barrier &= ~mask
        counts = len(log.writes), len(log.moves)
        log.moments.append(
            BlockMoment(
                line_end, watch.depth, mask, starts, passed if passed.any() else None, *counts
            )
        )

"""Collect everything that a kernel must not do into one finding per fault."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from halolab.simulator import launch
from halolab.simulator.barriers import BarrierChecker
from halolab.simulator.events import Access, Batch, Dim3, Fault, Observer, Part
from halolab.simulator.flow import Block
from halolab.simulator.frame import KernelFaultError
from halolab.simulator.ptx import Location
from halolab.simulator.races import Race, RaceFinder
from halolab.simulator.values import Array, spread

_VERBS = {"load": "reads", "store": "writes"}


@dataclass(frozen=True)
class Finding:
    """One fault, shown by the first thread that ran into it."""

    kind: str
    line: int
    message: str
    file: str
    block: Dim3
    thread: Dim3
    array: str | None
    index: int | None  # counted from the array's first element, whatever its dimensions
    count: int  # how many times it happened
    other_line: int | None  # of the earlier access, in a race

    def __repr__(self) -> str:
        return f"{self.kind}: {self.message}"


class Sanitizer(Observer):
    tolerates_faults = True

    def __init__(self, job: launch.Job, returns: Container[Location]) -> None:
        """`returns` are the source lines at which a jump is a thread leaving on purpose."""
        self._job = job
        self._faults: dict[object, Fault] = {}
        self._races = RaceFinder(self._on_race)
        self._barriers = BarrierChecker(self.on_fault, returns)
        code = [i for f in job.program.reachable(job.kernel)[0] for i in f.instructions]
        opcodes = {instruction.opcode for instruction in code}
        # Fences with atomics order accesses in ways that barriers do not show.
        self._trusts_global = bool(opcodes & {"membar", "fence"} and opcodes & {"atom", "red"})

    def run(self) -> launch.Outcome | None:
        """Run the job; None if it had to be stopped."""
        try:
            return launch.run(self._job, [self])
        except KernelFaultError as error:
            self.on_fault(error.fault)
            return None

    def check_alignment(self, optimised: launch.Job) -> None:
        """The optimiser joins accesses into wider ones, which need more alignment."""
        with suppress(KernelFaultError):
            launch.run(optimised, [_Misaligned(self)])

    def findings(self) -> list[Finding]:
        return [_finding(fault) for fault in self._faults.values()]

    def written(self, name: str) -> Array | None:
        """Which elements of an array argument were stored to; None if none were."""
        for region, shadow in self._races.shadows.items():
            if (region.name, region.space) == (name, "global") and shadow.last_write:
                times, unit = self._races.ever_written(region, region.item_size)
                stored: Array = times[:: max(1, region.item_size // unit)] > 0
                return stored
        return None

    def on_batch(self, batch: Batch) -> None:
        self.batch = batch
        self._races.start_batch(batch)
        self._barriers.start_batch(batch)

    def on_block(self, block: Block, mask: Array, caller: Location | None) -> None:
        if caller is None:
            self._block = block
            self._barriers.entry = self._barriers.entry or block
        last = block.instructions[-1] if block.instructions else None
        if last and last.opcode == "bra" and last.location.line:
            self._barriers.branched(last.location, mask)

    def on_access(self, access: Access) -> None:
        for part in access.parts:
            region = part.region
            if region.space not in ("global", "shared"):
                continue
            self._barriers.worked(self._block, part.mask)
            if region.space == "shared" and access.kind != "store":
                self._check_written(access, part)
            read_only = region.is_const and not region.written and access.kind == "load"
            if region.space == "shared" or not read_only:
                self._races.access(access, part)

    def on_barrier(self, arrivals: list[tuple[Block, Location, Array]]) -> None:
        self._races.barrier(self._barriers.release(arrivals))

    def on_warp_barrier(self, mask: Array) -> None:
        self._races.warp_barrier(mask)

    def on_batch_end(self) -> None:
        self._barriers.end_batch()
        batch = self.batch
        if batch.first + batch.blocks < np.prod(batch.grid):
            self._races.end_batch()

    def on_fault(self, fault: Fault) -> None:
        key = fault.kind, frozenset((fault.location, fault.other or fault.location)), fault.array
        first = self._faults.get(key)
        self._faults[key] = (
            first._replace(instances=first.instances + fault.instances) if first else fault
        )

    def _check_written(self, access: Access, part: Part) -> None:
        region, batch = part.region, self.batch
        times, unit = self._races.ever_written(region, access.width)
        cells = region.cells(part.offsets, unit)
        missing = times[cells] == 0
        # Copying a struct also copies its padding and unused members, so some of it may be unset.
        for word in range(1, access.width // unit):
            missing &= times[cells + word] == 0
        if not (missing := spread(missing & part.mask, batch.shape)).any():
            return
        first = batch.first_of(missing)
        index = int(spread(part.offsets, batch.shape)[first]) // region.element_size(access.width)
        cause = (
            "Shared memory starts as garbage. Check that the load covers the whole tile, its "
            "corners too, and stores zeros for ghost cells."
        )
        if (self._barriers.missed[first[0]] >= 0).any():
            cause = (
                "Some threads of this block left before the barrier, without loading their share "
                "of "
                "the tile. Let every thread load, and test the bounds only around the store."
            )
        what = f"reads {region.name}[{index}], which no thread has written"
        who = batch.who(batch.thread_ids[first])
        count = batch.count(missing)
        self.on_fault(
            Fault(
                "uninitialized-shared",
                access.location,
                *who,
                what,
                cause,
                region.name,
                index,
                count,
            )
        )

    def _on_race(self, race: Race) -> None:
        region, earlier, later = race.region, race.earlier, race.later
        if region.space == "global" and self._trusts_global:
            return
        block, thread = self.batch.who(race.later_thread)
        other_block, other_thread = self.batch.who(race.earlier_thread)
        index = race.offset // region.element_size(4)
        where = (
            f"line {earlier.location.line}"
            if earlier.location.file == later.location.file
            else earlier.location
        )
        what = (
            f"{_VERBS.get(later.kind, 'updates')} {region.name}[{index}], and thread {other_thread}"
            f"{f' of block {other_block}' if other_block != block else ''} "
            f"{_VERBS.get(earlier.kind, 'updates')} it on {where}, with no barrier between"
        )
        if earlier.kind == later.kind == "store":
            cause = (
                "Two threads store different values there. Check the index, or use atomicAdd for "
                "a shared sum."
            )
        elif other_block != block:
            cause = (
                "Blocks run in any order and cannot wait for each other. Write to a separate "
                "output "
                "array, use atomicAdd for a shared sum, or use two launches."
            )
        elif region.space == "global":
            cause = "Write to a separate output array, or use atomicAdd for a shared sum."
        elif earlier.kind == "load":
            cause = (
                "The cell is overwritten while others may still need it: add a __syncthreads() "
                "after the reading."
            )
        else:
            cause = (
                "The cell may be used before it is ready: add a __syncthreads() after the writing."
            )
        self.on_fault(
            Fault(
                "race",
                later.location,
                block,
                thread,
                what,
                cause,
                region.name,
                index,
                race.instances,
                earlier.location,
            )
        )


class _Misaligned(Observer):
    tolerates_faults = True

    def __init__(self, sanitizer: Sanitizer) -> None:
        self.sanitizer = sanitizer
        self.known = {
            finding.array for finding in sanitizer.findings() if finding.kind == "misaligned"
        }

    def on_fault(self, fault: Fault) -> None:
        if fault.kind == "misaligned" and fault.array not in self.known:
            self.sanitizer.on_fault(fault)


def _finding(fault: Fault) -> Finding:
    return Finding(
        kind=fault.kind,
        line=fault.location.line,
        message=str(fault) + (f" ({fault.instances:,} times)" if fault.instances > 1 else ""),
        file=fault.location.file,
        block=fault.block,
        thread=fault.thread,
        array=fault.array,
        index=fault.element,
        count=fault.instances,
        other_line=fault.other.line if fault.other else None,
    )

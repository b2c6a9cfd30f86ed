"""Find out whether a grid is too small, by running blocks that it does not have.

If the next block along an axis would store, and one far beyond would not, then the kernel's own
test asks for more blocks than it got.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.programs.heap import Allocation, ShortGrid
from halolab.programs.kernels import ProgramKernel
from halolab.programs.translation import HostSite
from halolab.simulator import jobs
from halolab.simulator.events import Access, Batch, Fault, Observer
from halolab.simulator.frame import Context
from halolab.simulator.machine import Machine
from halolab.simulator.values import Array, spread

_MOST_STEPS = 50_000  # a block that should not exist may never end


class _TrialStores(Observer):
    tolerates_faults = True

    def __init__(self) -> None:
        self.offsets: dict[str, list[Array]] = defaultdict(list)  # by array
        self.bytes = 0
        self.has_faults = False

    def on_access(self, access: Access) -> None:
        for region, offsets, mask in access.parts if access.kind != "load" else ():
            if region.space == "global":
                stored = spread(offsets, self.batch.shape)[spread(mask, self.batch.shape)]
                self.offsets[region.name].append(stored)
                self.bytes += len(stored) * access.width

    def on_fault(self, fault: Fault) -> None:
        self.has_faults = True

    @property
    def is_idle(self) -> bool:
        return not (self.bytes or self.has_faults)


def _check_steps(machine: Machine, mask: Array) -> None:
    if machine.steps > _MOST_STEPS:
        raise HalolabError("This block is too long to try.")


class _Axis(NamedTuple):
    job: jobs.Job
    number: int

    @property
    def name(self) -> str:
        return "xyz"[self.number]

    @property
    def blocks(self) -> int:
        return self.job.grid[self.number]

    def stores(self, index: int) -> _TrialStores:
        """Those of one block along this axis."""
        x, y, z = (
            max(n, index + 1) if i == self.number else n for i, n in enumerate(self.job.grid)
        )
        batch = Batch((x, y, z), self.job.block, index * math.prod((x, y, z)[: self.number]), 1)
        seen = _TrialStores()
        context = Context(jobs.fresh_memory(self.job), batch, [seen])
        Machine(self.job.program, context, _check_steps).run(self.job.kernel)
        return seen


def has_a_test(job: jobs.Job) -> bool:
    """Whether the kernel keeps a further block along x from doing anything."""
    try:
        return _Axis(job, 0).stores(job.grid[0]).is_idle
    except HalolabError:
        return False


def look_for(
    site: HostSite,
    kernel: ProgramKernel,
    job: jobs.Job,
    counts: frozenset[int],
    written: dict[str, Allocation],
) -> None:
    """Leaves what it finds in the history of each allocation that the launch has written."""
    shape, found = (job.grid, job.block, counts), {}
    earlier, had_more = kernel.latest_shape or (shape, True)
    if written and (had_more or earlier != shape):
        found = _find(job, counts)
    kernel.latest_shape = shape, bool(found)
    for name, allocation in written.items():
        history, short = allocation.history, found.get(name)
        # A kernel that is launched in several shapes may do its work a part at a time.
        if history.writer and history.writer.name == site.name:
            is_repeat = earlier == shape and history.short_grid and history.short_grid.is_certain
            short = short and short._replace(is_certain=short.is_certain and bool(is_repeat))
        history.short_grid = short


def _find(job: jobs.Job, counts: frozenset[int]) -> dict[str, ShortGrid]:
    """By the names of the arrays that a further block would store to."""
    functions = job.program.reachable(job.kernel)[0]
    read = {operand for f in functions for i in f.instructions for operand in i.operands}
    axes = [_Axis(job, number) for number, name in enumerate("xyz") if f"%ctaid.{name}" in read]
    found: dict[str, ShortGrid] = {}
    for axis in axes:
        if f"%nctaid.{axis.name}" not in read:  # a kernel that asks may spread its work to fit
            try:
                found = found or _along(axis, axes, counts)
            except HalolabError:
                continue
    return found


def _along(axis: _Axis, axes: list[_Axis], counts: frozenset[int]) -> dict[str, ShortGrid]:
    further = axis.stores(axis.blocks)
    if not further.bytes:
        return {}
    room = sum(buffer.data.size for buffer in axis.job.buffers if buffer.name in further.offsets)
    has_test = (
        not further.has_faults and axis.stores(axis.blocks + room // further.bytes + 1).is_idle
    )
    is_last = (
        further.bytes < axis.stores(axis.blocks - 1).bytes
        and not axis.stores(axis.blocks + 1).bytes
    )
    others = [other for other in axes if other is not axis and other.blocks > 1]
    idle = next((each for each in others if each.stores(each.blocks - 1).is_idle), None)
    threads = axis.job.block[axis.number]
    is_rounded = {count % threads > 0 for count in counts if count // threads == axis.blocks} == {
        True
    }
    if not (has_test or is_last or is_rounded):
        return {}
    blocks = "one block" if axis.blocks == 1 else f"{axis.blocks:,} blocks"
    text = f"Its grid has {blocks} along {axis.name}, and a further one would have work to do."
    read = [each.name for each in axes]
    unread = [
        name for name, n in zip("xyz", axis.job.grid, strict=True) if n > 1 and name not in read
    ]
    if has_test and idle:
        text += f" The last along {idle.name} has none. Are the grid's sides swapped?"
    elif unread:
        text += f" It has several along {unread[0]}, and nothing reads blockIdx.{unread[0]}."
    elif is_last or is_rounded:
        text += " Is the grid rounded up?"
    is_certain = has_test and (is_last or idle is not None)
    return {
        name: ShortGrid(text, np.concatenate(offsets), is_certain)
        for name, offsets in further.offsets.items()
    }

"""What budgets are measured on: every access of one launch, of whatever kind and wherever."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from halolab.checking.lineage import Lineage
from halolab.compiling import signature
from halolab.problems.core import Problem
from halolab.runtime import on_simulator
from halolab.runtime.launch import Launch
from halolab.runtime.profile import Profile, measure
from halolab.simulator.basic_blocks import BasicBlock
from halolab.simulator.counters import ABSENT, SECTOR_BYTES, firsts, wavefronts
from halolab.simulator.events import Access, Batch, Observer, Part
from halolab.simulator.memory import Region
from halolab.simulator.ptx import Instruction, Location
from halolab.simulator.values import WARP, Array, by_warp, spread

WORD = 4  # bytes


class AccessSite(NamedTuple):
    """One instruction's accesses to one array."""

    instruction: Instruction
    kind: str  # "load", "store" or "atomic"
    space: str
    role: str  # "in", "filter" or "out" for the kernel's arguments, else ""
    width: int


@dataclass
class Totals:
    requests: int = 0
    words: float = 0  # elements of an argument; elsewhere, of four bytes
    passes: int = 0  # sectors if global, wavefronts if shared, distinct addresses if constant
    most_passes: int = 0  # in one request


class _ByRole(Observer):
    """Knows the kernel's arguments by their position, whatever the learner has named them."""

    def __init__(self, launch: Launch, problem: Problem) -> None:
        roles = ["filter" if name == "filter" else "in" for name in problem.input_names]
        self.launch = launch
        self.problem = problem
        self._arguments = list(zip([*roles, "out"], launch.arrays, strict=True))
        self.arrays = dict(self._arguments)
        self._out: Region | None = None

    def role(self, region: Region) -> str:
        for role, array in self._arguments:
            described = array.name, "global", array.value.nbytes
            if (region.name, region.space, region.size) == described:
                return role
        return ""

    def item_size(self, role: str) -> int:
        return int(self.arrays[role].value.itemsize) if role else WORD

    def on_access(self, access: Access) -> None:
        for part in access.parts:
            if self.role(part.region) == "out":
                self._out = part.region
            if part.region.space != "param":
                self.on_part(access, part)

    def on_part(self, access: Access, part: Part) -> None:
        """An access to one array that is not a parameter."""

    def run(self, *others: Observer) -> Array:
        """Run the launch, and return its output."""
        on_simulator.observe(self.launch, self, *others)
        if self._out is None:
            return np.full(self.problem.output_shape, np.nan)
        out = self.arrays["out"].value
        return self._out.data[: out.nbytes].view(out.dtype).reshape(self.problem.output_shape)


class _Tests(Observer):
    """Counts comparisons, and branches on one that was made earlier."""

    total = 0

    def on_block(self, block: BasicBlock, mask: Array, caller: Location | None) -> None:
        compared = sum(each.opcode in ("setp", "min", "max") for each in block.instructions)
        chosen = sum(bool(each.guard) or each.opcode == "selp" for each in block.instructions)
        self.total += self.batch.count(mask) * max(compared, chosen)


class Traffic(_ByRole):
    """Runs the optimised build, since that is what a GPU would run."""

    def __init__(self, launch: Launch, problem: Problem) -> None:
        super().__init__(launch, problem)
        self.sites: dict[AccessSite, Totals] = defaultdict(Totals)
        self.thread_instructions = 0
        self._outputs_by_thread: Counter[int] = Counter()
        self._inputs_by_thread = np.zeros(math.prod((*launch.grid, *launch.block)), int)
        self._owners = np.full(problem.outputs, -1)  # the block that stores each output
        self._late_loads = [np.zeros((2, 0), int)]  # blocks and cells of `in`, after a barrier
        self.output = self.run()

    def on_batch(self, batch: Batch) -> None:
        self.batch = batch
        self._tile_started = self._tile_full = False

    def on_block(self, block: BasicBlock, mask: Array, caller: Location | None) -> None:
        self.thread_instructions += self.batch.count(mask) * len(block.instructions)

    def on_barrier(self, arrivals: list[tuple[BasicBlock, Location, Array]]) -> None:
        self._tile_full = self._tile_started

    def on_part(self, access: Access, part: Part) -> None:
        space, role = part.region.space, self.role(part.region)
        active = spread(part.mask, self.batch.shape)
        self._count(
            AccessSite(access.instruction, access.kind, space, role, access.width), access, active
        )
        items = max(1, access.width // self.item_size(role))
        if role == "in":
            self._inputs_by_thread[self.batch.thread_ids[active]] += items
        if access.kind == "load":
            if role == "in" and self._tile_full:
                self._late_loads.append(self._cells(access, part, active))
        elif role == "out":
            blocks, cells = self._cells(access, part, active)
            self._owners[cells] = blocks
            threads = np.repeat(self.batch.thread_ids[active], items)
            self._outputs_by_thread.update(threads.tolist())
        else:
            self._tile_started |= space == "shared"

    def _count(self, site: AccessSite, access: Access, active: Array) -> None:
        addresses = np.where(active, access.addresses, ABSENT)
        lanes = by_warp(addresses, self.batch.threads, ABSENT).reshape(-1, WARP)
        lanes = lanes[(lanes != ABSENT).any(axis=1)]
        if site.space == "shared":
            passes = wavefronts(lanes, site.width, site.kind == "load")
        else:
            passes = firsts(lanes // SECTOR_BYTES if site.space == "global" else lanes)[1].sum(1)
        totals = self.sites[site]
        totals.requests += len(lanes)
        totals.words += int(np.count_nonzero(active)) * site.width / self.item_size(site.role)
        totals.passes += int(passes.sum())
        totals.most_passes = max(totals.most_passes, int(passes.max(initial=0)))

    def _cells(self, access: Access, part: Part, active: Array) -> Array:
        """The block and the first element of each thread's access, as two rows."""
        blocks = self.batch.thread_ids[active] // self.batch.threads
        offsets = spread(part.offsets, self.batch.shape)[active]
        return np.stack([blocks, offsets // self.item_size(self.role(part.region))])

    def select(self, space: str, kind: str | None = None) -> Iterator[tuple[AccessSite, Totals]]:
        """An atomic is both a load and a store."""
        for site, totals in self.sites.items():
            if site.space == space and (kind is None or site.kind in (kind, "atomic")):
                yield site, totals

    @cached_property
    def profile(self) -> Profile:
        """The counters that the lessons show, for a budget of one's own."""
        return measure(self.launch)

    @property
    def most_inputs_of_a_thread(self) -> int:
        return int(self._inputs_by_thread.max())

    @property
    def most_outputs_of_a_thread(self) -> int:
        """Counting each store, so a sum that is kept in `out` is divided by its repeats."""
        stores = self._outputs_by_thread.total()
        return round(max(self._outputs_by_thread.values()) * self.problem.outputs / stores)

    @property
    def cached_halo_loads(self) -> int:
        """Loads, once the tile is full, of a halo cell that the block has just loaded already."""
        inputs = sum(array.value.size for role, array in self._arguments if role == "in")
        if inputs != self.problem.outputs:  # then no input cell is a block's own
            return 0
        blocks, cells = np.concatenate(self._late_loads, axis=1)
        in_halo = self._owners[cells] != blocks
        loads = blocks[in_halo] * self.problem.outputs + cells[in_halo]
        return len(loads) - len(np.unique(loads))

    @cached_property
    def tests(self) -> int:
        """Counted without the optimiser: compilers differ in what they unroll and hoist."""
        launch, tests = self.launch, _Tests()
        entry = signature.entry_of(
            launch.compiled, launch.entry.name, launch.entry.expression, True
        )
        on_simulator.observe(replace(launch, entry=entry), tests)
        return tests.total

    @cached_property
    def weights_copied(self) -> int:
        lineage = Lineage(self.role, wipes=False)
        on_simulator.observe(self.launch, lineage)
        return lineage.weights_stored

    @cached_property
    def share_past_the_tile(self) -> float:
        """How much of the result still follows the inputs when those in shared memory are wiped."""

        def wiped(launch: Launch) -> Array:
            output = _ByRole(launch, self.problem).run(Lineage(self.role, wipes=True))
            return np.nan_to_num(output.astype(float), nan=0, posinf=0, neginf=0)

        rest = wiped(self.launch)
        if rest.any():  # some of it may not come from the inputs at all
            blanks = {
                id(array): replace(array, value=np.zeros_like(array.value))
                for role, array in self._arguments
                if role == "in"
            }
            arguments = [blanks.get(id(each), each) for each in self.launch.arguments]
            rest -= wiped(replace(self.launch, arguments=arguments))
        return float(np.square(rest).sum() / np.square(self.output.astype(float)).sum())

"""Run a whole grid, a batch of blocks at a time, within limits on work and memory."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from tqdm import tqdm

from halolab.base.errors import HalolabError
from halolab.simulator.events import Batch, Dim3, Observer
from halolab.simulator.externals import MAX_PRINTED
from halolab.simulator.flow import blocks_of
from halolab.simulator.frame import Context
from halolab.simulator.machine import Machine
from halolab.simulator.memory import Buffer, Memory, Place, Region, as_struct
from halolab.simulator.ptx import Function, Program
from halolab.simulator.values import Array, Struct, with_pointers

MAX_THREADS = 1 << 25
MAX_THREAD_INSTRUCTIONS = 2 * 10**10
MAX_ARRAY_BYTES = 256 << 20
PROGRESS_AFTER_SECONDS = 3.0
progress_file: Callable[[], object] = lambda: sys.stderr  # noqa: E731  a notebook replaces it
_BATCH_THREADS = 1 << 15
_BATCH_BYTES = 256 << 20
_REHEARSE_AFTER = 4 * 10**8  # instructions times threads in one batch, which take about a second
_FEWEST_THREADS = 1 << 13  # an instruction for fewer threads takes no less time


@dataclass
class Job:
    """Everything that defines a launch. Running it changes nothing in here."""

    program: Program
    kernel: Function
    grid: Dim3
    block: Dim3
    arguments: Sequence[Buffer | Struct[Buffer] | bytes]
    dynamic_shared: int = 0
    variables: dict[str, Array] = field(default_factory=dict)  # bytes, by PTX name
    resident: Sequence[Buffer] = ()  # arrays with a Place, to which any pointer may lead
    places: dict[str, Place] = field(default_factory=dict)  # of __device__ variables, by PTX name
    element_sizes: Callable[[], dict[str, int]] = dict  # by name; asked only for a message

    @property
    def buffers(self) -> list[Buffer]:
        passed = (b for argument in self.arguments for b in as_struct(argument).pointers.values())
        return list(dict.fromkeys([*passed, *self.resident]))


@dataclass
class Outcome:
    buffers: dict[Buffer, Array]  # the new bytes of each buffer that was written
    variables: dict[str, Array]  # likewise for __device__ variables
    printed: str
    thread_instructions: int


def too_large(amount: str, limit: str) -> HalolabError:
    return HalolabError(
        f"This launch is too large to simulate: it has {amount}, and the limit is {limit}. "
        "Use a smaller input; counts per output do not depend on the size."
    )


def check_size(grid: Dim3, block: Dim3, array_bytes: int) -> None:
    threads = math.prod(grid) * math.prod(block)
    if threads > MAX_THREADS:
        raise too_large(f"{threads:,} threads", f"{MAX_THREADS:,}")
    check_array_bytes(array_bytes)


def check_array_bytes(array_bytes: int) -> None:
    if array_bytes > MAX_ARRAY_BYTES:
        raise too_large(
            f"{math.ceil(array_bytes / 2**20):,} MB of arrays", f"{MAX_ARRAY_BYTES >> 20} MB"
        )


class OutOfMemoryError(HalolabError):
    def __init__(self) -> None:
        super().__init__(
            "This computer ran out of memory while simulating. Use a smaller input, or close "
            "other programs."
        )


def run(job: Job, observers: Sequence[Observer] = ()) -> Outcome:
    with suppress(MemoryError):
        return _Batches(job, list(observers)).run()
    raise OutOfMemoryError  # out here, it does not keep the launch's memory alive


def fresh_memory(job: Job) -> Memory:
    """A job's memory before any block has run, whatever the size of the job."""
    return _laid_out(job)[0]


def _laid_out(job: Job) -> tuple[Memory, dict[Buffer, Region]]:
    variables = job.program.reachable(job.kernel)[1]
    local = math.prod(job.block) * sum(v.size for v in variables if v.space == "local")
    if local > _BATCH_BYTES:
        raise HalolabError(
            f"A block's local arrays take {local >> 20:,} MB, and the simulator's limit is "
            f"{_BATCH_BYTES >> 20} MB. Each thread has its own copy: make them smaller."
        )
    memory = Memory(cache(job.element_sizes))
    # Any lasting variable can be reached through a pointer that is held in another. They come
    # first, so that each has the same address in every launch.
    lasting = [v for v in job.program.variables.values() if v.space in ("global", "const")]
    for variable in sorted(lasting, key=lambda v: (v.name.startswith(("$", "__")), v.name)):
        memory.declare(variable, 0, job.places.get(variable.name))
    ordered = dict.fromkeys([*job.resident, *job.buffers])
    buffers = {buffer: memory.add_buffer(buffer) for buffer in ordered}
    for parameter, argument in zip(job.kernel.parameters, job.arguments, strict=True):
        struct = as_struct(argument)
        addresses = {at: buffers[buffer].base for at, buffer in struct.pointers.items()}
        filled = with_pointers(struct.data, addresses)
        memory.declare(parameter, 0).data = np.frombuffer(filled, np.uint8)
    passing = [v for v in variables if v not in lasting]
    for variable in sorted(passing, key=lambda v: v.size == 0):  # dynamic shared comes last
        memory.declare(variable, job.dynamic_shared)
    for variable in lasting:
        data = job.variables.get(variable.name)
        region = memory.symbols[variable.name]
        region.data = memory.initial_bytes(variable) if data is None else data
    return memory, buffers


class _IgnoreFaults(Observer):
    tolerates_faults = True


class _Batches:
    def __init__(self, job: Job, observers: list[Observer]) -> None:
        self.job = job
        self.observers = observers
        self.blocks = math.prod(job.grid)
        self.threads = math.prod(job.block)
        self.functions = job.program.reachable(job.kernel)[0]
        self.may_rehearse = False

    def run(self) -> Outcome:
        job = self.job
        lasting = sum(v.size for v in job.program.variables.values() if v.space == "global")
        check_size(job.grid, job.block, lasting + sum(array.value.nbytes for array in job.buffers))
        memory, buffers = _laid_out(job)
        per_batch = self._blocks_per_batch(memory)
        printed: list[tuple[int, bytes]] = []
        done = 0
        with tqdm(
            total=self.blocks,
            desc="Simulating",
            unit=" blocks",
            delay=PROGRESS_AFTER_SECONDS,
            leave=False,
            miniters=0,
            mininterval=0.5,
            file=progress_file(),
            disable=None,  # which hides it from all but a terminal
        ) as self.progress:
            for first in range(0, self.blocks, per_batch):
                batch = Batch(job.grid, job.block, first, min(per_batch, self.blocks - first))
                self.may_rehearse = self.blocks > 1 or bool(self.observers)
                done += self._run_batch(Context(memory, batch, self.observers, printed))
                if (finished := first + batch.blocks) < self.blocks:
                    self._check_work(done * self.blocks // finished)
                self.progress.update(batch.blocks)
        in_order = sorted(printed[:MAX_PRINTED], key=lambda call: call[0])
        text = b"".join(line for _, line in in_order).decode(errors="replace")
        if len(printed) > MAX_PRINTED:
            text += f"[output stops here: more than {MAX_PRINTED:,} calls to printf]\n"
        return Outcome(
            {buffer: region.data for buffer, region in buffers.items() if region.written},
            {n: r.data for n, r in memory.symbols.items() if r.written and r.space == "global"},
            text,
            done,
        )

    def _run_batch(self, context: Context) -> int:
        machine = Machine(self.job.program, context, self._on_progress)
        machine.run(self.job.kernel)
        return machine.thread_instructions

    def _on_progress(self, machine: Machine, mask: Array) -> None:
        self.progress.update(0)
        batch = machine.context.batch
        work = machine.steps * max(batch.blocks * batch.threads, _FEWEST_THREADS)
        if not self.may_rehearse or work < _REHEARSE_AFTER:
            return
        # This batch is slow. Run one of its unfinished blocks alone and unobserved, on fresh
        # memory: that finds an endless loop or a hopeless size many times sooner.
        self.may_rehearse = False
        alone = Batch(batch.grid, batch.block, batch.first + batch.first_of(mask)[0], 1)
        if alone.first and self._may_wait_for_others():  # alone, it would wait for ever
            return
        tolerant = any(observer.tolerates_faults for observer in self.observers)
        context = Context(fresh_memory(self.job), alone, [_IgnoreFaults()] if tolerant else [])
        self._check_work(self._run_batch(context) * self.blocks)

    def _may_wait_for_others(self) -> bool:
        loops = (block.loop for function in self.functions for block in blocks_of(function))
        return any(loop and loop.polls for loop in loops)

    @staticmethod
    def _check_work(estimate: int) -> None:
        if estimate > MAX_THREAD_INSTRUCTIONS:
            raise too_large(
                f"about {estimate / 1e9:,.0f} billion thread-instructions",
                f"{MAX_THREAD_INSTRUCTIONS / 1e9:g} billion",
            )

    def _blocks_per_batch(self, memory: Memory) -> int:
        instructions = (i for function in self.functions for i in function.instructions)
        if any("cas" in instruction.modifiers for instruction in instructions):
            return 1  # retry loops take time quadratic in the number of contenders
        registers = sum(len(function.registers) for function in self.functions)
        per_thread = 4 * registers + sum(r.pitch for r in memory.regions if r.space == "local")
        shared = sum(region.pitch for region in memory.regions if region.space == "shared")
        per_block = per_thread * self.threads + 8 * shared + 1  # observers shadow shared memory
        return max(1, min(_BATCH_THREADS // self.threads, _BATCH_BYTES // per_block))

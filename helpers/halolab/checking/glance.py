"""Run launch code on a large case, but simulate only a few blocks of each launch.

A glance can clear a case. It never fails one: whatever looks amiss is left to a whole trial.
"""

import math
from collections import defaultdict
from functools import cached_property

import numpy as np

from halolab.checking.trial import Trial, holds, run_trial
from halolab.plans.launch_functions import Run
from halolab.problems.core import Problem
from halolab.runtime import on_simulator
from halolab.runtime.launch import Launch
from halolab.simulator import jobs
from halolab.simulator.events import Access, Batch, Observer
from halolab.simulator.frame import Context
from halolab.simulator.machine import Machine
from halolab.simulator.values import Array, spread

_THREADS = 4096  # that are simulated
_THREADS_PER_EFFORT = 2000  # an instruction takes twice as long with this many threads as with one


class _StoredBytes(Observer):
    def __init__(self) -> None:
        self.bytes: dict[str, list[Array]] = defaultdict(list)  # offsets, by global array

    def on_access(self, access: Access) -> None:
        for region, offsets, mask in access.parts if access.kind != "load" else ():
            if region.space == "global":
                firsts = spread(offsets, self.batch.shape)[spread(mask, self.batch.shape)]
                self.bytes[region.name].append((firsts[:, None] + np.arange(access.width)).ravel())


class Glance:
    """Its costs are counts, which neither the machine nor its load can change."""

    def __init__(self, run: Run, problem: Problem, seed: int) -> None:
        self.steps = 0  # instructions, one after another
        self.effort = 0.0  # what all the blocks would take, in instructions of one thread
        self._is_whole = True
        self._stores = _StoredBytes()
        self.trial = Trial.of(run, problem, seed)
        run_trial(self.trial, self._launch)

    def _launch(self, launch: Launch) -> None:
        self.trial.launches.append(launch)
        job, blocks = on_simulator.job_of_any_size(launch), math.prod(launch.grid)
        threads = math.prod(launch.block)
        # The first and last blocks, and others evenly between.
        chosen = np.linspace(0, blocks - 1, min(blocks, _THREADS // threads)).astype(int).tolist()
        batch = Batch(job.grid, job.block, 0, len(chosen), tuple(chosen))
        self._is_whole &= batch.blocks == blocks
        memory = jobs.fresh_memory(job)
        machine = Machine(job.program, Context(memory, batch, [self._stores]))
        try:
            machine.run(job.kernel)
        finally:
            self.steps += machine.steps
            self.effort += machine.steps * (1 + blocks * threads / _THREADS_PER_EFFORT)
        written = {r.name: r.data for r in memory.regions if r.written and r.space == "global"}
        buffers = {each: written[each.name] for each in job.buffers if each.name in written}
        variables = {name: r.data for name, r in memory.symbols.items() if r.name in written}
        on_simulator.copy_back(launch, jobs.Outcome(buffers, variables, "", 0))

    @cached_property
    def is_clear(self) -> bool:
        """Whether all that those blocks stored is right, and has both ends of the output in it."""
        trial = self.trial
        if self._is_whole or trial.output is None:
            return trial.passed
        if len(trial.launches) > 1:
            return False
        for array in trial.launches[0].arrays:
            if array.name in self._stores.bytes and holds(array, trial.output):
                stored = np.concatenate(self._stores.bytes[array.name]) // array.value.itemsize
                has_ends = stored.min() == 0 and stored.max() == trial.output.size - 1
                return bool(has_ends and not trial.wrong.ravel()[stored].any())
        return False

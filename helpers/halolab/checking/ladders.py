"""Try ever larger cases, until they are past both the usual tiles and the launch's own."""

import math
from collections.abc import Callable, Iterator

from halolab.checking.cases import Ladder
from halolab.checking.trial import Trial
from halolab.convolution.problems import Problem
from halolab.runtime import on_simulator
from halolab.simulator.basic_blocks import BasicBlock
from halolab.simulator.events import Observer
from halolab.simulator.ptx import Location
from halolab.simulator.values import Array

MAX_EFFORT = 100_000  # for one case: a second or two of simulation
_THREADS_PER_EFFORT = 2000  # an instruction takes twice as long with this many threads as with one
_MAX_FLOPS = 10**8  # for launch code whose work cannot be seen


class _Effort(Observer):
    """How long a launch takes to simulate, as a count, which no other program can disturb."""

    tolerates_faults = True
    total = 0.0

    def on_block(self, block: BasicBlock, mask: Array, caller: Location | None) -> None:
        threads = math.prod(self.batch.shape)
        self.total += len(block.instructions) * (1 + threads / _THREADS_PER_EFFORT)


def _affordable(rung: Problem, below: Trial) -> bool:
    effort = _Effort()
    for launch in below.launches:
        on_simulator.observe(launch, effort)
    growth = rung.flops / below.problem.flops
    return effort.total * growth <= MAX_EFFORT and rung.flops <= _MAX_FLOPS


def _blocks(trial: Trial) -> int:
    return sum(math.prod(launch.grid) for launch in trial.launches)


def climb(
    ladder: Ladder,
    start: Trial,
    attempt: Callable[[Problem], Trial],
    leave_out: Callable[[Problem], None],
) -> Iterator[Trial]:
    """Trials of the rungs, up to the first that does not pass. `start` is a case that did."""
    below, crossed = start, False
    for number, rung in enumerate(ladder.rungs):
        if number >= ladder.usual and crossed:
            return
        if not _affordable(rung, below):
            leave_out(rung)
            return
        trial = attempt(rung)
        yield trial
        if not trial.passed:
            return
        # More blocks than on the rung below: one block does not cover this dimension.
        spread = number > 0 and _blocks(trial) > _blocks(below)
        crossed = crossed or spread or not trial.launches
        below = trial

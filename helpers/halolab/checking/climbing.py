"""Try launch code on the rungs of ladders, as high as can be simulated quickly."""

import math
from collections.abc import Callable, Iterator, Sequence

from halolab.checking.fields import SpecificationError
from halolab.checking.glance import Glance
from halolab.checking.ladders import Choice, Ladder
from halolab.checking.trial import Trial, attempt
from halolab.plans.launch_functions import Run
from halolab.problems.core import Problem
from halolab.runtime import limits

MAX_STEPS = 60_000  # of one glance: a few tenths of a second
_MAX_EFFORT = 100_000  # of a whole trial that is likely to pass: a second or two
_MAX_EFFORT_TO_CONFIRM = 1_500_000  # of one that is likely to fail, and so to be the last

_Step = tuple[int, Glance]  # the value of the size that grows, and how it went


class Climb:
    def __init__(self, run_for: Callable[[Problem], Run], sanitized_up_to: float) -> None:
        """A case that a glance clears still gets a whole trial if that takes so little effort."""
        self.run_for, self.sanitized_up_to = run_for, sanitized_up_to
        self.cleared = 0  # by a glance alone
        self.too_slow: list[Problem] = []
        self._glances_tell = True

    def trials(self, ladder: Ladder) -> Iterator[Trial]:
        """The whole trials that are made on the way up."""
        below: list[_Step] = []
        for rung in ladder:
            for choice in (each for each in rung if _is_in_reach(each, below)):
                run, seed = self.run_for(choice.problem), choice.value
                try:
                    glance = Glance(run, choice.problem, seed)
                except SpecificationError:  # the exercise has no right answer at these sizes
                    return
                is_routine = len(below) > 1 and glance.effort <= self.sanitized_up_to
                if glance.is_clear and not is_routine:
                    self.cleared += 1
                elif glance.effort <= self._most_effort(glance):
                    trial = attempt(run, choice.problem, seed)
                    self._glances_tell &= glance.is_clear or not trial.passed
                    yield trial
                else:
                    continue
                below.append((choice.value, glance))
                break
            else:
                self.too_slow.append(rung[-1].problem)
                return

    def _most_effort(self, glance: Glance) -> float:
        is_telling = self._glances_tell and len(glance.trial.launches) == 1
        return _MAX_EFFORT_TO_CONFIRM if is_telling else _MAX_EFFORT


def _is_in_reach(choice: Choice, below: Sequence[_Step]) -> bool:
    """Whether, by the two rungs below, a glance will be quick and a GPU can have the grid."""
    if len(below) < 2:
        return True
    (earlier_value, earlier), (value, latest) = below[-2:]
    growth = choice.value / value
    power = math.log(max(latest.steps, 1) / max(earlier.steps, 1), value / earlier_value)
    sides = (zip(each.grid, limits.MAX_GRID, strict=True) for each in latest.trial.launches)
    fits = all(n == 1 or n * growth <= most for grid in sides for n, most in grid)
    return fits and latest.steps * growth ** max(0, math.ceil(power - 0.1)) <= MAX_STEPS

"""A labelled set of timings, with the two ceilings of the GPU that they came from."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from halolab.base.errors import HalolabError
from halolab.library.kernel_files import lessons_plan
from halolab.measuring import peers, timing
from halolab.measuring.timing import Contestant, Timing
from halolab.measuring.vetting import vet
from halolab.plans.launch_functions import promise_of
from halolab.plans.plan import Plan
from halolab.problems.core import Arithmetic, Problem
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime import backend

WINOGRAD_SAVING = 36 / 16


class Ceilings(NamedTuple):
    bytes_per_us: float
    flops_per_us: dict[str, float]  # by dtype

    def floor_us(self, problem: Problem, winograd: bool = False) -> float:
        """The longer of the times to move every array once and to do the arithmetic."""
        if isinstance(problem, TensorLayer) and problem.precision in ("tf32", "float16"):
            return problem.bytes / self.bytes_per_us  # the tensor cores' rate is not among ours
        saving = winograd and isinstance(problem, Layer) and problem.suits_winograd
        flops = problem.flops / (WINOGRAD_SAVING if saving else 1)
        return max(
            problem.bytes / self.bytes_per_us,
            flops / self.flops_per_us.get(problem.dtype, math.inf),
        )


def _ceilings(recorded: bool) -> Ceilings:
    loops = [
        lessons_plan("1d/arithmetic.cu", Arithmetic(2**22, dtype))
        for dtype in ("float32", "float64")
    ]
    copy, *rates = timing.time_all([peers.device_copy(2**26), *loops], recorded)
    return Ceilings(
        copy.contestant.problem.bytes / copy.us,
        {t.contestant.problem.dtype: t.contestant.problem.flops / t.us for t in rates},
    )


_live_ceilings = cache(lambda: _ceilings(recorded=False))


def ceilings(recorded: bool = False) -> Ceilings:
    once = not recorded and backend.choose() == "gpu" and timing.being_recorded is None
    return _live_ceilings() if once else _ceilings(recorded)


@dataclass(frozen=True, repr=False)
class Comparison:
    """series[label][x] is a Timing. Without a sweep, each series has the single x None."""

    series: dict[str, dict[Any, Timing]]
    ceilings: Ceilings
    checks: tuple[str, ...] = ()  # of the plans that were too large to check as they are

    def __iter__(self) -> Iterator[Timing]:
        return (each for row in self.series.values() for each in row.values())

    def __getitem__(self, label: str) -> Any:
        row = self.series[label]
        return row.get(None, row)

    def __repr__(self) -> str:
        lines = [
            f"{label}{'' if x is None else f', {x}'}: {_describe(each)}"
            for label, row in self.series.items()
            for x, each in row.items()
        ]
        return "\n".join([*lines, *self.caveats])

    @property
    def has_estimates(self) -> bool:
        return any(each.estimate for each in self)

    @property
    def caveats(self) -> list[str]:
        """What the checks and the estimates could not know."""
        of_estimates = (c for each in self if each.estimate for c in each.estimate.caveats)
        return list(dict.fromkeys([*self.checks, *of_estimates]))

    @property
    def is_sweep(self) -> bool:
        return any(None not in row for row in self.series.values())


def _describe(each: Timing) -> str:
    parts = [f"{each.us:,.1f} µs ({each.origin})"] if each.entry else []
    if estimate := each.estimate:
        parts.append(f"{estimate.us:,.1f} µs ({timing.ESTIMATED}, limited by {estimate.limit})")
    return "; ".join(parts) or f"not timed ({each.origin})"


def _with_estimates(timings: list[Timing], checks: list[str]) -> list[Timing]:
    """If any plan has no time, estimate every plan, so that like can be compared with like.

    What `vet` says of them is added to `checks`.
    """
    untimed = [t.contestant for t in timings if not t.entry and isinstance(t.contestant, Plan)]
    if not untimed or timing.found_missing is not None:
        return timings
    checks += vet([plan for plan in untimed if promise_of(plan.function)], gpu_follows=False)
    return [_estimated(each) for each in timings]


def _estimated(time: Timing) -> Timing:
    if not isinstance(time.contestant, Plan):
        return time
    estimated = replace(time, estimate=time.contestant.estimate())
    return estimated if time.entry else replace(estimated, source=timing.ESTIMATED, processor="")


def compare(
    contestants: Mapping[str, Contestant | Mapping[Any, Contestant]],
    recorded: bool = False,
) -> Comparison:
    if not isinstance(contestants, Mapping) or not contestants:
        raise HalolabError('Give a dict of labels and plans, such as {"tiled": plan(...)}.')
    rows = {
        label: dict(row) if isinstance(row, Mapping) else {None: row}
        for label, row in contestants.items()
    }
    if empty := [label for label, row in rows.items() if not row]:
        raise HalolabError(f"There is nothing to time under {empty[0]!r}.")
    flat = [contestant for row in rows.values() for contestant in row.values()]
    if strays := [c for c in flat if not isinstance(c, Plan | peers.Peer)]:
        raise HalolabError(f"Only plans and peers can be timed, not {strays[0]!r}. See lab.plan.")
    on_gpu = not recorded and timing.can_run_here(flat)
    own = [each for each in flat if isinstance(each, Plan) and not promise_of(each.function)]
    checks = vet(own, on_gpu)
    timings = _with_estimates(timing.time_all(flat, recorded=not on_gpu), checks)
    each = iter(timings)
    series = {label: {x: next(each) for x in row} for label, row in rows.items()}
    return Comparison(series, ceilings(recorded=not timings[0].live), tuple(checks))

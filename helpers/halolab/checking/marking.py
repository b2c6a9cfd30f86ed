"""Mark one kernel exercise: is it right, is it clean, and is it within its budget?"""

import difflib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from halolab.checking.checker import examine
from halolab.checking.exercises import EXERCISES, Exercise
from halolab.checking.report import Report
from halolab.convolution.plans import Launch, Plan
from halolab.convolution.problems import Problem
from halolab.errors import HalolabError
from halolab.runtime import source as sources

SOLVED, NOT_STARTED, WRONG, OVER_BUDGET = "solved", "not solved yet", "wrong", "over budget"


@dataclass(frozen=True, repr=False)
class Verdict:
    name: str
    status: str
    details: str
    report: Report | None = None

    @property
    def passed(self) -> bool:
        return self.status == SOLVED

    def __repr__(self) -> str:
        return f"{self.name}: {self.status}. {self.details}"


def mark(name: str, path: str | Path | None = None, confine_to: Path | None = None) -> Verdict:
    """Mark kernels/exercises/NAME.cu, or the file at `path`. It runs on the simulator only."""
    if name not in EXERCISES:
        close = difflib.get_close_matches(str(name), EXERCISES, n=1, cutoff=0)
        raise HalolabError(f"There is no exercise {name!r}. Did you mean {close[0]!r}?")
    exercise, file = EXERCISES[name], str(path or f"exercises/{name}.cu")
    try:
        if (
            sources.from_file(file, confine_to=confine_to)
            .fingerprint()
            .startswith(exercise.untouched)
        ):
            return Verdict(
                name, NOT_STARTED, f"Edit kernels/exercises/{name}.cu, save it and run this again."
            )
        return _judge(name, exercise, file)
    except HalolabError as error:
        return Verdict(name, WRONG, str(error))


def _judge(name: str, exercise: Exercise, file: str) -> Verdict:
    def plan(problem: Problem) -> Plan:
        arrays = ("in", "filter", "out") if len(problem.input_shapes) > 1 else ("in", "out")
        sizes = exercise.sizes or len(problem.sizes)
        launch = Launch(
            file, exercise.function, *exercise.geometry(problem), arrays=arrays, sizes=sizes
        )
        return Plan(problem, (launch,))

    plan(exercise.counted_on).main_kernel()  # a compile error needs no cases
    problems = [*exercise.problems, exercise.counted_on]

    report = examine(lambda problem: partial(plan(problem).run, backend="sim"), problems)
    if not report.passed:
        return Verdict(name, WRONG, repr(report).removeprefix("Failed. "), report)
    counts = plan(exercise.counted_on).profile()
    lines, within = [f"It is right and clean on {report.cases} shapes."], True
    for budget in exercise.budgets:
        used = budget.measure(counts, exercise.counted_on)
        within &= used <= budget.limit
        advice = f" {budget.advice}" if used > budget.limit else ""
        lines.append(f"  {budget.what}: {used:,.4g}; the budget is {budget.limit:g}.{advice}")
    return Verdict(name, SOLVED if within else OVER_BUDGET, "\n".join(lines))

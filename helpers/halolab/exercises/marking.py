"""Mark one kernel exercise: is it right, is it clean, and is it within its budget?"""

import difflib
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.checking.fields import SpecificationError, blaming
from halolab.checking.glance import Glance
from halolab.checking.report import Report
from halolab.checking.traffic import Traffic
from halolab.checking.trial import Trial, attempt
from halolab.compiling import source as sources
from halolab.estimating import sample
from halolab.exercises import skeletons
from halolab.exercises.borrowing import borrowed_file
from halolab.exercises.budgets import Budget, is_spent_by_printf
from halolab.exercises.catalogue import EXERCISES, FOLDER, Catalog
from halolab.exercises.harness import Harness
from halolab.exercises.specification import Exercise
from halolab.simulator.frame import KernelAbortError, KernelFaultError
from halolab.simulator.sanitizer import Finding

SOLVED, NOT_STARTED, WRONG, OVER_BUDGET = "solved", "not solved yet", "wrong", "over budget"
FIXED, STILL_WRONG = "fixed", "still wrong"  # of a suspect in the bug hunt
_PROGRESS = 0.95  # a count must fall below this share of the skeleton's, to be any better


@dataclass(frozen=True, repr=False)
class Verdict:
    name: str
    status: str
    details: str
    report: Report | None = None

    @property
    def passed(self) -> bool:
        return self.status in (SOLVED, FIXED)

    @property
    def findings(self) -> list[Finding]:
        return [] if self.report is None else self.report.findings

    def __repr__(self) -> str:
        return f"{self.name}: {self.status}. {self.details}"


def require_known(kind: str, name: str, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        close = difflib.get_close_matches(str(name), list(known), n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(known)}."
        raise HalolabError(f"There is no {kind} {name!r}. {advice}")


def failure(name: str, status: str, report: Report) -> Verdict:
    return Verdict(name, status, repr(report).removeprefix("Failed. "), report)


def mark(
    name: str,
    path: str | Path | None = None,
    confine_to: Path | None = None,
    catalog: Catalog = EXERCISES,
) -> Verdict:
    """Mark kernels/exercises/NAME.cu, or the file at `path`. It runs on the simulator only."""
    require_known("exercise", name, catalog)
    exercise, file = catalog[name], path or f"exercises/{name}.cu"
    if confine_to is None:  # a mistyped path is no answer, but a submission's dead link is one
        sources.find(file)
    originals = skeletons.originals(name, catalog.course)
    # An exercise that was in no handout has only the instructor's file, which may hold an answer.
    presumed = [catalog.course / FOLDER / f"{name}.cu"] if confine_to and not originals else []
    try:
        source = sources.from_file(file, confine_to=confine_to)
        if skeletons.is_among(source, originals):
            return not_started(name)
        if borrowed := borrowed_file(sources.find(file), source, catalog):
            advice = f"It takes its code from {borrowed}, which comes with the course."
            return Verdict(name, WRONG, f"{advice} Write the kernel in your own file.")
    except HalolabError as error:
        return Verdict(name, WRONG, str(error))
    solution = material.solutions(catalog.course).get(name)
    verdict = judge(name, exercise, source, originals or presumed, solution)
    if not verdict.passed and skeletons.is_among(source, presumed):
        return not_started(name)
    return verdict


def not_started(name: str) -> Verdict:
    advice = f"Edit kernels/exercises/{name}.cu, save it and run this again."
    return Verdict(name, NOT_STARTED, advice)


def judge(
    name: str,
    exercise: Exercise,
    source: sources.Source,
    originals: Sequence[Path] = (),
    solution: Path | None = None,
) -> Verdict:
    """The verdict on the code alone, wherever it comes from.

    It has to do better than the skeletons in `originals`. A large case that `solution` fails too is
    no part of the exercise.
    """
    try:
        harness = Harness(exercise, source)
        return _judge(name, exercise, harness, originals, partial(_fails_too, exercise, solution))
    except SpecificationError:
        raise
    except HalolabError as error:
        return Verdict(name, WRONG, str(error))


def _fails_too(exercise: Exercise, solution: Path | None, trial: Trial) -> bool:
    with suppress(HalolabError):
        if solution:
            harness = Harness(exercise, sources.from_file(solution))
            run = partial(harness.run, trial.problem)
            if not Glance(run, trial.problem, trial.seed).is_clear:
                return not attempt(run, trial.problem, trial.seed).passed
    return False


def _judge(
    name: str,
    exercise: Exercise,
    harness: Harness,
    originals: Sequence[Path],
    is_excused: Callable[[Trial], bool],
) -> Verdict:
    timed_on = exercise.timed_on
    report = harness.examine([exercise.counted_on], is_excused)
    if not report.passed:
        return failure(name, WRONG, report)
    if timed_on:  # timing runs the kernel too, and must find no fault that marking has not
        try:
            sample.take(harness.launch(timed_on, on_zeros=True), {})
        except (KernelFaultError, KernelAbortError) as error:
            return Verdict(name, WRONG, f"It passes the small cases, but not {timed_on}.\n{error}")
    if (used := _amounts(exercise, harness)) is None:
        how = "it is right without the compiler's optimiser and wrong with it"
        return Verdict(name, WRONG, f"On {exercise.counted_on} {how}.")
    exceeded = {budget for budget, amount in used.items() if not amount <= budget.limit}
    causes = {budget.measure for budget in exceeded}
    lines = [f"It is right and clean on {report.cases} shapes."]
    for budget, amount in used.items():
        follows = budget.unless is not None and budget.unless.measure in causes
        if budget.always_shown or (budget in exceeded and not follows):
            if harness.prints and is_spent_by_printf(budget):
                budget = budget._replace(advice="A printf counts too: take it out first.")
            lines.append(_budget_line(budget, amount))
    if not exceeded:
        if timed_on and (stand_in := timed_on.smaller()) != exercise.counted_on:
            alone = replace(exercise, problems=[stand_in], ladders=list)
            if not (report := Harness(alone, harness.source).examine()).passed:
                return failure(name, WRONG, report)
        return Verdict(name, SOLVED, "\n".join(lines))
    lines.append(harness.changed_assumptions())
    status = OVER_BUDGET
    if any(_is_no_better(used, exercise, skeleton) for skeleton in originals):
        status = NOT_STARTED
        lines[0] += " So is the skeleton, and this is no nearer to the budget."
    return Verdict(name, status, "\n".join(filter(None, lines)))


def _amounts(exercise: Exercise, harness: Harness) -> dict[Budget, float] | None:
    """What it uses of each budget; None if the run that is counted gives a wrong answer."""
    traffic = Traffic(harness.launch(exercise.counted_on), exercise.counted_on)
    if not _is_right(traffic):
        return None
    with blaming(exercise.file, "budgets"):
        return {budget: float(budget.measure(traffic)) for budget in exercise.budgets}


def _is_no_better(used: dict[Budget, float], exercise: Exercise, skeleton: Path) -> bool:
    """Whether the skeleton is right too, and none of its excesses has been cut."""
    with suppress(HalolabError):
        if at_first := _amounts(exercise, Harness(exercise, sources.from_file(skeleton))):
            excesses = {each: amount for each, amount in at_first.items() if amount > each.limit}
            return bool(excesses) and all(
                used[budget] > max(budget.limit, _PROGRESS * amount)
                for budget, amount in excesses.items()
            )
    return False


def _is_right(traffic: Traffic) -> bool:
    """Whether the run that was counted gave the right answer too."""
    problem = traffic.problem
    inputs = problem.random_inputs()
    error = np.abs(traffic.output - problem.reference(*inputs))
    return bool((error <= problem.tolerance(*inputs)).all())


def _budget_line(budget: Budget, used: float) -> str:
    shown = f"{used:,.0f}" if used >= 1000 else f"{used:.4g}"
    if used <= budget.limit:
        return f"  {budget.what}: {shown}; the budget is {budget.limit:g}."
    if shown == f"{budget.limit:g}":
        shown = f"{used:.10g}"
    return f"  {budget.what}: {shown}; the budget is {budget.limit:g}. {budget.advice}"

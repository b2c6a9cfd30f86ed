"""A kernel with a fixed launch: is it right, is it clean, and is it within its budget?"""

import io
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.checking.fields import blaming
from halolab.checking.glance import Glance
from halolab.checking.traffic import Traffic, by_position
from halolab.checking.trial import Trial, attempt
from halolab.compiling import finding
from halolab.compiling import source as sources
from halolab.compiling.text import read_text
from halolab.estimating import sample
from halolab.exercises import skeletons
from halolab.exercises.borrowing import borrowed_file
from halolab.exercises.budgets import Budget
from halolab.exercises.exercise import Exercise
from halolab.exercises.harness import Harness, Task
from halolab.exercises.verdict import Status, Stopwatch, Verdict
from halolab.measuring.comparison import Comparison, compare
from halolab.plans.plan import Plan
from halolab.problems.comparing import agrees
from halolab.problems.core import Problem
from halolab.simulator.frame import KernelAbortError, KernelFaultError

_PROGRESS = 0.95  # a count must fall below this share of the skeleton's, to be any better
_PRINTF_COUNTS = "A printf counts too: take it out first."
_UNTOUCHED = "The file is the skeleton, unchanged but for comments and spacing."


@dataclass(frozen=True, kw_only=True)
class KernelExercise(Exercise):
    """As its specification describes it. It runs on the simulator only."""

    specification: Path
    course: Path | None  # the folder that has its skeleton and its solution
    task: Task
    counted_on: Problem
    timed_on: Problem | None
    budgets: Sequence[Budget]
    points: float
    partial_credit: float  # the share of the points for a right kernel that is over budget

    def by_itself(self) -> Self:
        return replace(self, course=None)

    def judge(self, answer: str | Path, confine_to: Path | None) -> Verdict:
        source, originals = sources.from_file(answer, confine_to=confine_to), list[Path]()
        if self.course:
            originals = skeletons.originals(self.name, self.course)
            untouched = self.verdict(Status.NOT_STARTED, _UNTOUCHED)
            if skeletons.is_among(source, originals):
                return untouched if confine_to else self.not_started()
            if confine_to and not originals:  # it was in no handout, so the instructor's file is
                originals = [self.course / str(self.file)]  # the skeleton, or else an answer
                if skeletons.is_among(source, originals):
                    verdict = self.by_itself().mark(answer, confine_to)
                    return verdict if verdict.passed else untouched
            if borrowed := borrowed_file(finding.find(answer), source, self.course):
                advice = f"It takes its code from {borrowed}, which comes with the course."
                return self.verdict(Status.WRONG, f"{advice} Write the kernel in your own file.")
        return self._judge_code(Harness(self.task, source), originals)

    def _judge_code(self, harness: Harness, originals: Sequence[Path]) -> Verdict:
        """It has to do better than the skeletons in `originals`."""
        timed_on = self.timed_on
        report = harness.examine([self.counted_on], self._fails_the_solution_too)
        if not report.passed:
            return self.failure(report)
        if timed_on:  # timing runs the kernel too, and must find no fault that marking has not
            try:
                sample.take(harness.launch(timed_on, on_zeros=True), {})
            except (KernelFaultError, KernelAbortError) as error:
                why = f"It passes the small cases, but not {timed_on}.\n{error}"
                return self.verdict(Status.WRONG, why)
        if (used := self._amounts(harness)) is None:
            how = "it is right without the compiler's optimiser and wrong with it"
            return self.verdict(Status.WRONG, f"On {self.counted_on} {how}.")
        lines = [f"It is right and clean on {report.cases} shapes.", *_accounts(used, harness)]
        if all(amount <= budget.limit for budget, amount in used.items()):
            return self._solved(harness, "\n".join(lines))
        lines += filter(None, [harness.changed_assumptions()])
        if not any(self._is_no_better(used, skeleton) for skeleton in originals):
            return self.verdict(Status.OVER_BUDGET, "\n".join(lines))
        lines[0] += " So is the skeleton, and this is no nearer to the budget."
        return self.verdict(Status.NOT_STARTED, "\n".join(lines))

    def _solved(self, harness: Harness, details: str) -> Verdict:
        """Unless it fails on the case that timing will check it on."""
        if self.timed_on is None:
            return self.verdict(Status.SOLVED, details)
        if (stand_in := self.timed_on.smaller()) != self.counted_on:
            alone = replace(self.task, problems=[stand_in], ladders=list)
            if not (report := Harness(alone, harness.source).examine()).passed:
                return self.failure(report)

        def times(on: Problem) -> Comparison:
            return compare({"yours": harness.plan(on), **self.rivals()})

        stopwatch = Stopwatch(f"On {self.timed_on}", partial(times, self.timed_on))
        return self.verdict(Status.SOLVED, details, stopwatch=stopwatch)

    def rivals(self) -> dict[str, Plan]:
        """To time an answer beside: the skeleton if it is right, and the solution if it is here."""
        if self.timed_on is None or self.course is None:
            return {}
        course, ours = self.course, material.shipped() / f"kernels/exercises/{self.name}.py"
        is_ours = ours.is_file() and _words(ours) == _words(self.specification)
        if is_ours:  # if not, the package's solution may no longer be one
            course = material.shipped()
        files = {
            "skeleton": skeletons.original(self.name, course),
            "solution": material.solutions(course).get(self.name),
        }
        plans = {}
        for label, file in files.items():
            if file and file.is_file():
                name = f"{file.parent.name}/{file.name}"
                source = sources.from_file(name, under=file.parents[1])
                if (label == "solution" and is_ours) or self._is_right(source):
                    plans[label] = Harness(self.task, source).plan(self.timed_on)
        return plans

    def _is_right(self, source: sources.Source) -> bool:
        with suppress(HalolabError), redirect_stdout(io.StringIO()):
            return Harness(self.task, source).examine().passed
        return False

    def _fails_the_solution_too(self, trial: Trial) -> bool:
        """Such a large case is no part of the exercise."""
        with suppress(HalolabError):
            if self.course and (solution := material.solutions(self.course).get(self.name)):
                run = partial(Harness(self.task, sources.from_file(solution)).run, trial.problem)
                if not Glance(run, trial.problem, trial.seed).is_clear:
                    return not attempt(run, trial.problem, trial.seed).passed
        return False

    def _amounts(self, harness: Harness) -> dict[Budget, float] | None:
        """What it uses of each budget; None if the run that is counted gives a wrong answer."""
        problem = self.counted_on
        launch, inputs = harness.launch(problem), problem.random_inputs()
        traffic = Traffic([launch], problem, by_position(launch, problem))
        output = traffic.results["out"]
        if not agrees(output, problem.reference(*inputs), problem.tolerance(*inputs)).all():
            return None
        with blaming(self.specification, "budgets"):
            return {budget: float(budget.measure(traffic)) for budget in self.budgets}

    def _is_no_better(self, used: dict[Budget, float], skeleton: Path) -> bool:
        """Whether the skeleton is right too, and none of its excesses has been cut."""
        with suppress(HalolabError):
            at_first = self._amounts(Harness(self.task, sources.from_file(skeleton))) or {}
            excesses = {each: amount for each, amount in at_first.items() if amount > each.limit}
            return bool(excesses) and all(
                used[budget] > max(budget.limit, _PROGRESS * amount)
                for budget, amount in excesses.items()
            )
        return False


def _words(file: Path) -> list[str]:
    return read_text(file).split()


def _accounts(used: dict[Budget, float], harness: Harness) -> Iterator[str]:
    """A line for each budget that is always shown, or says something new by being exceeded."""
    causes = {budget.measure for budget, amount in used.items() if not amount <= budget.limit}
    for budget, amount in used.items():
        shown, limit = f"{amount:,.0f}" if amount >= 1000 else f"{amount:.4g}", f"{budget.limit:g}"
        follows = budget.unless is not None and budget.unless.measure in causes
        if amount <= budget.limit:
            if budget.always_shown:
                yield f"  {budget.what}: {shown}; the budget is {limit}."
        elif budget.always_shown or not follows:
            shown = f"{amount:.10g}" if shown == limit else shown
            advice = _PRINTF_COUNTS if harness.prints and budget.counts_printf else budget.advice
            yield f"  {budget.what}: {shown}; the budget is {limit}. {advice}"

"""Run launch code on cases from small to large, and explain the first that fails."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from halolab.checking.cases import Ladder
from halolab.checking.diagnosis import diagnose
from halolab.checking.ladders import climb
from halolab.checking.report import Report
from halolab.checking.trial import Trial, attempt
from halolab.convolution.launch_functions import Run
from halolab.convolution.layer import Layer
from halolab.convolution.problems import Problem

_PRINTED_LINES, _PRINTED_CHARACTERS = 32, 4000
_TELLING_OUTPUTS = 50  # fewer fit too many explanations
_EXPLAINED_CASES = 3
_LARGE_ONLY = (
    "It is right on small cases. If it is meant only for those, have your launch code raise an "
    "error beyond its limit."
)


def examine(
    run_for: Callable[[Problem], Run],
    problems: Sequence[Problem],
    ladders: Sequence[Ladder] = (),
    owns_launch: bool = True,
) -> Report:
    """`owns_launch` says whether the learner can change the launch as well as the kernel."""
    examination = _Examination(run_for, problems, owns_launch)
    report = examination.on_small_cases()
    if report.passed:
        report = examination.on_ladders(ladders)
    if report.passed:
        report = examination.on_gpu(report)
    _show_printed([*filter(None, [report.smallest]), *examination.trials])
    return report


def _filter_size(problem: Problem) -> int:
    if isinstance(problem, Layer):
        return problem.R
    return problem.input_shapes[1][0] if problem.terms else 0


class _Examination:
    def __init__(
        self, run_for: Callable[[Problem], Run], problems: Sequence[Problem], owns_launch: bool
    ) -> None:
        self.run_for = run_for
        self.problems = sorted(problems, key=lambda problem: problem.bytes)
        self.owns_launch = owns_launch
        self.trials: list[Trial] = []

    def attempt(self, problem: Problem) -> Trial:
        self.trials.append(attempt(self.run_for(problem), problem, seed=len(self.trials)))
        return self.trials[-1]

    def on_small_cases(self) -> Report:
        for problem in self.problems:
            if not (trial := self.attempt(problem)).passed:
                return self.explain(trial, self.larger_than(problem))
        return Report(len(self.problems))

    def on_ladders(self, ladders: Sequence[Ladder]) -> Report:
        """A launch that is refused there has a limit, and has said so: that is no wrong result."""
        small, notes = list(self.trials), []
        too_slow: list[Problem] = []
        for ladder in ladders:
            size = _filter_size(ladder.rungs[0])
            alike = [trial for trial in small if _filter_size(trial.problem) == size]
            start = max(alike, key=lambda trial: trial.problem.flops)
            for trial in climb(ladder, start, self.attempt, too_slow.append):
                if trial.refused:
                    notes.append(f"It could not be run on {trial.problem}: {trial.error}")
                elif not trial.passed:
                    above = ladder.rungs[ladder.rungs.index(trial.problem) + 1 :][:1]
                    report = self.explain(trial, [trial.problem, *above])
                    overran = any(f.kind == "out-of-bounds" for f in report.findings)
                    return replace(report, note=_LARGE_ONLY if overran else "")
        if not any(trial.launches for trial in self.trials):
            notes.insert(0, "No halolab kernel was launched, so only values were checked.")
        if too_slow:
            notes.append(f"Not tried, as too slow to simulate: {', '.join(map(str, too_slow))}.")
        return Report(sum(trial.passed for trial in self.trials), note="\n".join(notes))

    def on_gpu(self, passed: Report) -> Report:
        for trial in self.trials:
            if trial.passed and any(launch.backend == "gpu" for launch in trial.launches):
                again = attempt(trial.run, trial.problem, trial.seed, on_simulator_only=False)
                if not again.passed:
                    note = "It passed on the simulator and failed on the GPU."
                    return Report(passed.cases, again, again, note=note)
        return passed

    def larger_than(self, smallest: Problem) -> list[Problem]:
        """The cases likeliest to show a pattern: with a halo, and large in every direction."""

        def promise(problem: Problem) -> tuple[bool, bool, int, int]:
            size = _filter_size(problem)
            alike = size == _filter_size(smallest)
            return size > 1, alike, _narrowest_side(problem), problem.outputs

        return sorted(self.problems, key=promise, reverse=True)[:_EXPLAINED_CASES]

    def explain(self, smallest: Trial, larger: Sequence[Problem]) -> Report:
        """Tiny cases fail first but show no pattern, so look for one in larger cases."""
        report = Report(max(len(self.problems), len(self.trials)), smallest, smallest)
        if any(finding.kind == "endless-loop" for finding in smallest.findings):
            return report
        failing = []
        for trial in self._with_wrong_values(larger, smallest):
            failing.append(trial)
            if trial.problem.outputs > _TELLING_OUTPUTS and (
                diagnosis := diagnose(trial, self.owns_launch)
            ):
                return replace(report, clearest=trial, diagnosis=diagnosis)
        return replace(report, clearest=failing[0] if failing else smallest)

    def _with_wrong_values(self, larger: Sequence[Problem], smallest: Trial) -> Iterator[Trial]:
        for problem in dict.fromkeys([*larger, smallest.problem]):
            trial = smallest if problem == smallest.problem else self.attempt(problem)
            if trial.output is not None and trial.wrong.any():
                yield trial


def _narrowest_side(problem: Problem) -> int:
    planes = problem.as_planes(np.empty(problem.output_shape, bool))
    return min(planes.shape[-2:])


def _show_printed(trials: Sequence[Trial]) -> None:
    """The start of what printf wrote in one case: the first of these in which it wrote at all."""
    trial = next((trial for trial in trials if trial.printed), None)
    if trial is None:
        return
    lines = trial.printed[:_PRINTED_CHARACTERS].splitlines()[:_PRINTED_LINES]
    print(f"On {trial.problem} the kernel printed:", *lines, sep="\n")
    if lines != trial.printed.splitlines():
        print("[and more: print from fewer threads to see the rest]")

"""Run an answer that has host code, and see that its result comes from its kernels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from halolab.base.confinement import LimitError
from halolab.base.errors import HalolabError
from halolab.checking.crossings import Crossings, SplicedDownloads, SplicedUploads
from halolab.checking.diagnosis import diagnose, foreseen
from halolab.checking.examination import EXPLAINED_CASES
from halolab.checking.fields import SpecificationError
from halolab.checking.own_problems import arrays_of
from halolab.checking.report import TELLING_OUTPUTS, Report
from halolab.checking.traffic import KnownArray, Traffic
from halolab.checking.trial import HostCalls, Trial
from halolab.exercises.specified import Draw, RefusedError
from halolab.problems.comparing import agrees
from halolab.problems.core import Problem
from halolab.programs.boundary import Boundary
from halolab.programs.building import Built
from halolab.programs.console import Transcript
from halolab.programs.ordering import Operation
from halolab.runtime.launch import Launch
from halolab.simulator.values import Array

FROM_KERNELS = "The result must come from the kernels."
_SANITIZED_BELOW = 1 << 14  # elements of the largest array
_TELLING = 16  # outputs. Fewer may be among the inputs by chance.
_SHOWN_LINES, _SHOWN_CHARACTERS = 12, 400
# Signs of a wrong result. If the result is right, they have done no harm.
_HINTS = ("grid-too-small", "copy-too-small", "unchecked-error")


class Posed(NamedTuple):
    problem: Problem
    inputs: list[Array]
    is_sanitized: bool = False
    has_values: bool = True  # if not, its arrays stay zero, take no memory and are not checked


@dataclass
class CaseRun:
    """What an answer did with one case."""

    posed: Posed
    output: Array | None = None  # the outputs joined, or the words that a program printed
    error: str = ""  # a fault, whatever the values are
    hints: list[str] = field(default_factory=list)  # for when they are wrong
    printed: str = ""
    launches: list[Launch] = field(default_factory=list)
    host: HostCalls = field(default_factory=HostCalls)
    operations: Sequence[Operation] = ()
    arrays: list[KnownArray] = field(default_factory=list)
    fetched: int = 0  # bytes, from the device to the host
    is_compared: bool = False  # `error` has the last word

    @cached_property
    def trial(self) -> Trial:
        problem, inputs = self.posed.problem, self.posed.inputs
        trial = Trial(lambda: None, problem, 0, inputs, problem.reference(*inputs))
        trial.started, trial.host = self.launches, self.host
        if self.output is not None and not self.is_compared:
            trial.output = self.output.astype(float)
        return trial

    @property
    def passed(self) -> bool:
        return not self.error and (self.is_compared or self.trial.passed)

    def hear(self, said: Transcript, findings: int = 0, messages: int = 0) -> None:
        """Take in what halolab has said, from those numbers on."""
        self.hints = said.messages[messages:][:3]
        if faults := [repr(f) for f in said.findings[findings:] if f.kind not in _HINTS]:
            self.error, self.hints = "\n".join(faults[:3]), []

    def report(self, note: str = "") -> Report:
        trial = self.trial
        idle = [] if self.launches or self.error or self.hints else ["It launches no kernel."]
        trial.error = "\n".join(filter(None, [self.error, *self.hints, *idle]))
        if trial.output is None or not trial.wrong.any():
            trial.output = None
            return Report(1, trial, note=note)
        has_an_account = self.launches and len(arrays_of(trial.problem).sections) == 1
        if np.isnan(trial.output[trial.wrong][0]) and not (self.error or has_an_account):
            trial.error += "\nOutputs start as NaN, so one that is never written stays so."
        trial.error = trial.error.strip()
        return Report(1, trial, trial, next(foreseen(trial), None), note)


class HostHarness(ABC):
    def __init__(self, built: Built, counted_on: Problem, host_reads: int | None) -> None:
        self.built, self.counted_on = built, counted_on
        size = input_bytes(counted_on)
        # Room for a histogram or for each block's part of a sum, but never for the input.
        self.host_reads = max(size // 8, min(4096, size // 2)) if host_reads is None else host_reads
        self.has_launched = self.prints = False
        self._counted: dict[int, CaseRun] = {}  # by seed
        self._has_shown = False

    @abstractmethod
    def run(self, cases: Sequence[Posed], **options: Any) -> list[CaseRun]:
        """It may end at one that fails. The options are those of `running.simulate`."""

    def check_origin(self, runs: Sequence[CaseRun]) -> None:
        """Raises RefusedError if the host made the results of these runs, which have passed."""
        return

    def changed_assumptions(self) -> str:
        return ""

    def examine_group(self, problems: Sequence[Problem], also: Sequence[Problem]) -> Report:
        draws = [(p, seed) for seed, p in enumerate(problems, 1) if not any(p is a for a in also)]
        report, runs = self._tried([*draws, *((problem, 0) for problem in also)])
        shown = [run for run in runs if run.printed]
        if shown and not self._has_shown:
            run, self._has_shown = next((r for r in shown if not r.passed), shown[0]), True
            print(f"On {run.posed.problem} it printed:", excerpt(run.printed), sep="\n")
        return report

    def try_quietly(self, draws: Sequence[Draw]) -> Report:
        return self._tried(draws)[0]

    def _tried(self, draws: Sequence[Draw]) -> tuple[Report, list[CaseRun]]:
        draws = sorted(draws, key=lambda draw: draw[0].bytes)
        runs = self.run([self._posed(*draw, draw is draws[0]) for draw in draws])
        self.has_launched |= any(run.launches for run in runs)
        if failed := next((run for run in runs if not run.passed), None):
            return _diagnosed(self.explain(failed, is_first=failed is runs[0]), runs), runs
        self.check_origin(runs)
        for (problem, seed), run in zip(draws, runs, strict=True):
            if problem is self.counted_on:
                self._counted[seed] = run
        return Report(len(runs)), runs

    def _posed(self, problem: Problem, seed: int, is_smallest: bool) -> Posed:
        """Races show in small cases, and take several times as long to look for in large ones."""
        inputs = problem.random_inputs(seed)
        is_small = max(problem.outputs, *(each.size for each in inputs)) < _SANITIZED_BELOW
        return Posed(problem, inputs, is_small or (is_smallest and not self.has_launched))

    def explain(self, run: CaseRun, is_first: bool) -> Report:
        return run.report()

    def traffic(self, problem: Problem, seed: int) -> Traffic:
        if seed not in self._counted and not (report := self.try_quietly([(problem, seed)])):
            raise RefusedError(report.explanation())
        run = self._counted[seed]
        self.prints = any("vprintf" in launch.entry.ptx_text for launch in run.launches)
        return Traffic(run.launches, problem, run.arrays, run.operations)

    def check_inputs_pass_through_kernels(self, problem: Problem) -> None:
        """For an answer whose host is given the inputs. It is refused only on evidence."""
        inputs, seen, outputs = [problem.random_inputs(1), problem.random_inputs(2)], [], []
        for each in inputs:
            seen.append(Crossings())
            (run,) = self.run([Posed(problem, each)], boundary=seen[-1])
            if run.output is None or not run.passed:
                return
            outputs.append(run.output)
        is_same = np.array_equal(outputs[0], outputs[1])
        sizes = [[len(each) for each in crossings.uploads] for crossings in seen]
        if outputs[0].shape != outputs[1].shape or is_same or sizes[0] != sizes[1]:
            return  # the runs cannot be laid side by side

        def matches(boundary: Boundary) -> Array | None:
            """Where the output is the first's, and the second's. The host has the first."""
            with suppress(HalolabError, LimitError):  # pieces of two inputs need not make one
                output = self.run([Posed(problem, inputs[0])], boundary=boundary)[0].output
                if output is not None and output.shape == outputs[0].shape:
                    return np.array([output == each for each in outputs])
            return None

        swapped = matches(SplicedUploads(seen[1], share=1))
        if swapped is not None and swapped[0].all():
            raise RefusedError(
                f"{FROM_KERNELS} This one stays the same when they get another input."
            )
        if sum(sizes[0]) >= _TELLING**2 and _joins_rows(problem, *inputs):
            spliced = matches(SplicedUploads(seen[1], share=0.5))
            if spliced is not None and spliced.any(axis=0).all():
                raise RefusedError(
                    f"{FROM_KERNELS} Here they combine no values: the host has done that before it "
                    "uploads them. Upload the input itself, and compute on the device."
                )
        if swapped is not None and swapped[1].all():  # so the host keeps nothing of its input
            spliced = matches(SplicedDownloads(self.host_reads, seen[1]))
            if spliced is not None and not spliced.any(axis=0).all():
                raise RefusedError(
                    f"{FROM_KERNELS} Here the host combines the values that it fetches from the "
                    "device. Do that in a kernel."
                )
        right = problem.reference(*inputs[0]).ravel()
        is_a_copy = any(np.array_equal(right, each.ravel()) for each in inputs[0])
        if seen[0].downloads and seen[0].is_echo and not is_a_copy and right.size >= _TELLING:
            raise RefusedError(f"{FROM_KERNELS} Here they only copy what the host uploads.")


def _diagnosed(report: Report, runs: Sequence[CaseRun]) -> Report:
    """Tiny cases fail first but show no pattern, so look for one in the largest."""
    if report.note or report.clearest is None:
        return report
    wrong = [run for run in runs if not (run.error or run.passed) and run.trial.output is not None]
    telling = [run for run in wrong if run.posed.problem.outputs > TELLING_OUTPUTS]
    report = replace(report, telling=telling[0].trial if telling else None)
    if report.diagnosis:
        return report
    for run in reversed(telling[-EXPLAINED_CASES:]):
        trial = replace(run.trial, launches=run.launches)
        assert trial.output is not None
        is_whole = not np.isnan(trial.output).any()  # else a pattern may be the grid's doing
        if is_whole and (diagnosis := diagnose(trial, owns_launch=False)):
            return replace(report, clearest=trial, diagnosis=diagnosis)
    return replace(report, clearest=telling[-1].trial) if telling else report


def _joins_rows(problem: Problem, first: Sequence[Array], second: Sequence[Array]) -> bool:
    """Whether many outputs are neither input's, if every other row is the second's."""
    mixed = [each.copy() for each in first]
    for each, other in zip(mixed, second, strict=True):
        each[::2] = other[::2]
    with suppress(SpecificationError):  # the mixture may be no case at all
        right, tolerance = problem.reference(*mixed), problem.tolerance(*mixed)
        same = [agrees(problem.reference(*each), right, tolerance) for each in (first, second)]
        return int(np.count_nonzero(~(same[0] | same[1]))) >= _TELLING
    return False


def input_bytes(problem: Problem) -> int:
    layout = arrays_of(problem)
    sizes = (np.prod(s) * np.dtype(layout.types[n]).itemsize for n, s in layout.inputs.items())
    return int(sum(sizes))


def excerpt(text: str) -> str:
    lines = text[:_SHOWN_CHARACTERS].splitlines()[:_SHOWN_LINES]
    return "\n".join(lines if lines == text.splitlines() else [*lines, "[and more]"])

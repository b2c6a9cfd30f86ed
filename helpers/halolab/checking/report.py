"""The checker's verdict, in words and as a small map of the errors."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from halolab.checking.account import Account, account_of
from halolab.checking.diagnosis import Diagnosis
from halolab.checking.own_problems import OwnProblem, as_plain
from halolab.checking.trial import Trial
from halolab.debugging import failures
from halolab.debugging.origins import Purpose
from halolab.debugging.replay import Replay
from halolab.problems import windows
from halolab.problems.core import Problem
from halolab.simulator.sanitizer import Finding, Findings
from halolab.simulator.values import Array

TELLING_OUTPUTS = 50  # fewer fit too many explanations
_SHOWN_FINDINGS = 3
_MAP_ROWS, _MAP_COLUMNS = 24, 72


@dataclass(frozen=True, repr=False)
class Report:
    """Print it, or leave it at the end of a cell for a picture too."""

    cases: int
    smallest: Trial | None = None  # the smallest case that fails
    clearest: Trial | None = None  # a failing case with several blocks, where patterns show
    diagnosis: Diagnosis | None = None
    note: str = ""
    is_right_when_small: bool = False  # it failed on a ladder
    telling: Trial | None = None  # the smallest known with wrong values that is not tiny
    account: Account | None = None  # of one wrong output

    def accounted(self) -> "Report":
        """With an account, which takes a run or two. Only for a case that the learner may see."""
        if self.diagnosis and self.diagnosis.blames_the_launch:
            return self
        is_tiny = self.smallest is None or self.smallest.problem.outputs <= TELLING_OUTPUTS
        trials = (None if is_tiny else self.smallest, self.telling, self.clearest, self.smallest)
        wrong = [each for each in trials if each and each.output is not None and each.wrong.any()]
        ran = [each for each in wrong if each.started or each.host.refused]
        account = account_of(ran[0]) if ran else None
        if ran and ran[-1] is not ran[0] and not (account and account.difference):
            account = account_of(ran[-1]) or account  # a small case may have less to confuse it
        return replace(self, account=account)

    @property
    def names_a_cause(self) -> bool:
        return bool(self.diagnosis or self.findings or (self.smallest and self.smallest.error))

    def offer(self) -> str:
        """The line of Python that opens a thread's steps. It works in this process only."""
        faulty = next((t for t in (self.smallest, self.clearest) if t and t.findings), None)
        if faulty and faulty.started:
            trial, first = faulty, faulty.findings[0]
            thread = faulty.first_faulty, first.block, first.thread
        elif self.account and self.account.witness:
            trial, thread = self.account.trial, self.account.witness
        else:
            return ""
        window = partial(windows.elements_of, as_plain(trial.problem), trial.inputs)
        purpose = None if trial.output is None else Purpose(trial.inputs[0], trial.output, window)
        case = f"{trial.problem!r} {trial.seed}"
        line = failures.offer(Replay(trial.started, purpose), case, *thread)
        return f"To step through it:\n  {line}"

    @property
    def passed(self) -> bool:
        return self.smallest is None

    def __bool__(self) -> bool:
        return self.passed

    @property
    def case(self) -> Problem | None:
        """The smallest failing case."""
        return self.smallest.problem if self.smallest else None

    @property
    def pattern(self) -> str | None:
        return self.diagnosis.pattern if self.diagnosis else None

    @property
    def findings(self) -> list[Finding]:
        every = [f for trial in (self.smallest, self.clearest) if trial for f in trial.findings]
        distinct: dict[object, Finding] = {}
        for f in every:
            distinct.setdefault((f.kind, f.file, f.line, f.array), f)
        return Findings(distinct.values())

    def error_plane(self) -> Array | None:
        """Rows and columns that hold a wrong output, in the clearest failing case."""
        trial = self.clearest
        if trial is None or trial.output is None or not trial.wrong.any():
            return None
        if isinstance(trial.problem, OwnProblem) and len(trial.problem.layout.sections) > 1:
            return None
        wrong = np.atleast_2d(trial.problem.as_planes(trial.wrong))
        return np.asarray(wrong.reshape(-1, *wrong.shape[-2:]).any(axis=0))

    def summary(self) -> str:
        return f"{self.heading} {self.explanation()}".strip()

    def __repr__(self) -> str:
        return f"{self.heading} {self.explanation(with_map=True)}\n{self.offer()}".strip()

    @property
    def heading(self) -> str:
        cases = f"all {self.cases} cases" if self.cases > 1 else "its one case"
        return f"Passed {cases}." if self.passed else "Failed."

    def explanation(self, with_map: bool = False) -> str:
        trial = self.smallest
        if trial is None:
            return self.note
        lead = "The smallest failing case is"
        if self.is_right_when_small:
            lead = "It passes the small cases, but not"
        lines = [f"{lead} {trial.problem}.", self.note, trial.error]
        if trial.output is not None and (wrong := trial.wrong).any():
            if isinstance(trial.problem, OwnProblem):
                wrong = trial.problem.layout.by_element(wrong)
            count = f"{int(wrong.sum()):,} of {wrong.size:,} outputs are wrong"
            lines.append(f"{count}: {_first_error(trial)}.")
        elif trial.output is not None:
            lines.append("Its values came out right, but on a GPU that would be luck:")
        for finding in self.findings[:_SHOWN_FINDINGS]:
            if finding in trial.findings or self.clearest is None:
                lines.append(repr(finding))
            else:
                lines.append(f"On {self.clearest.problem}: {finding!r}")
        if (more := len(self.findings) - _SHOWN_FINDINGS) > 0:
            lines.append(f"Not shown: {more} more, in `findings`.")
        if self.diagnosis and self.clearest:
            lines.append(f"On {self.clearest.problem}: {self.diagnosis.advice}")
        if self.account and self.account.difference:
            case = self.account.trial.problem
            before = self.clearest.problem if self.diagnosis and self.clearest else trial.problem
            is_known = case == before and (self.diagnosis or self.findings == trial.findings)
            lines.append(
                ("" if is_known else f"On {case}: ") + self.account.words(self.names_a_cause)
            )
        return "\n".join(filter(None, [*lines, *(self._map() if with_map else ())]))

    def _map(self) -> list[str]:
        plane = self.error_plane()
        if plane is None or self.clearest is None or self.clearest.wrong.size == 1:
            return []
        if plane.all():
            return [f"On {self.clearest.problem} {_planes(self.clearest)}."]
        down, across = (
            math.ceil(n / most)
            for n, most in zip(plane.shape, (_MAP_ROWS, _MAP_COLUMNS), strict=True)
        )
        rows = [
            "".join(
                ".#"[bool(plane[y : y + down, x : x + across].any())]
                for x in range(0, plane.shape[1], across)
            )
            for y in range(0, len(plane), down)
        ]
        if len(rows) > 1 and "." not in "".join(rows):
            return [f"On {self.clearest.problem} the errors are too widespread for a map."]
        title = (
            f"Where {self.clearest.problem} is wrong (#), {down} x {across} outputs to a character:"
        )
        return [title, *rows]


def _planes(trial: Trial) -> str:
    """Where the errors are, if a map of rows and columns would be full."""
    wrong = np.atleast_2d(trial.problem.as_planes(trial.wrong)).any(axis=(-2, -1))
    if wrong.all():
        return "the errors are everywhere"
    first = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"{wrong.sum()} of the output's {wrong.size} planes have errors, and the first is "
        f"{list(first)}"
    )


def _first_error(trial: Trial) -> str:
    assert trial.output is not None
    first = tuple(int(i[0]) for i in np.nonzero(trial.wrong))
    found, expected = trial.output[first], trial.expected[first]
    place = f"{trial.output_name}{list(first)}"
    if isinstance(trial.problem, OwnProblem) and trial.problem.layout.is_named:
        place = trial.problem.layout.place(int(trial.wrong.argmax()))
    if trial.written is not None and not trial.written[first]:
        return f"{place} was never written and should be {expected:.3g}"
    least = 16 if trial.expected.any() and (trial.expected % 1 == 0).all() else 3  # whole numbers
    digits = next((n for n in range(least, 17) if f"{found:.{n}g}" != f"{expected:.{n}g}"), 17)
    return f"{place} is {found:.{digits}g} and should be {expected:.{digits}g}"

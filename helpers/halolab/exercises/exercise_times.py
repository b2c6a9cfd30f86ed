"""Time a solved exercise beside its skeleton and its solution."""

import io
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from halolab.base import material
from halolab.base.errors import HalolabError
from halolab.compiling import source as sources
from halolab.compiling.text import read_text
from halolab.exercises import marking, skeletons
from halolab.exercises.catalogue import EXERCISES, FOLDER
from halolab.exercises.harness import Harness
from halolab.measuring.comparison import Comparison, compare
from halolab.plans.plan import Plan
from halolab.plans.planner import plan
from halolab.runtime.planning import setting


def _plan_of(name: str, source: sources.Source) -> Plan:
    exercise = EXERCISES[name]
    harness = Harness(exercise, source)
    assert exercise.timed_on
    return plan(lambda *inputs, problem: harness.run(problem, *inputs), exercise.timed_on)


def _has_our_specification(name: str) -> bool:
    ours = material.shipped() / FOLDER / f"{name}.py"
    return ours.is_file() and read_text(ours).split() == read_text(EXERCISES[name].file).split()


def _is_right(name: str, source: sources.Source) -> bool:
    with suppress(HalolabError), redirect_stdout(io.StringIO()):
        return Harness(EXERCISES[name], source).examine().passed
    return False


def rivals(name: str) -> dict[str, Plan]:
    """The skeleton if it computes the right answer, and the solution if it can be found."""
    plans: dict[str, Plan] = {}
    if EXERCISES[name].timed_on is None:
        return plans
    is_ours = _has_our_specification(name)  # if not, the package's solution may no longer be one
    course = material.shipped() if is_ours else EXERCISES.course
    solution = material.solutions(course).get(name)
    for label, file in (("skeleton", skeletons.original(name, course)), ("solution", solution)):
        if file and file.is_file():
            with setting(sources.only_folder, file.parents[1]):
                source = sources.from_file(f"{file.parent.name}/{file.name}")
                if (label == "solution" and is_ours) or _is_right(name, source):
                    plans[label] = _plan_of(name, source)
    return plans


@dataclass(frozen=True, repr=False, kw_only=True)
class TimedVerdict(marking.Verdict):
    """A solved exercise. Its times are found when it is shown, and play no part in the mark."""

    source: sources.Source

    @cached_property
    def times(self) -> Comparison:
        return compare({"yours": _plan_of(self.name, self.source), **rivals(self.name)})

    @property
    def mark(self) -> str:
        return super().__repr__()

    @property
    def title(self) -> str:
        return f"On {EXERCISES[self.name].timed_on}"

    def why_untimed(self) -> str:
        try:
            _ = self.times
        except HalolabError as error:
            return f"It could not be timed. {error}"
        return ""

    def __repr__(self) -> str:
        return "\n".join([self.mark, self.why_untimed() or f"{self.title}:\n{self.times}"])


def mark(name: str, path: str | Path | None = None) -> marking.Verdict:
    verdict = marking.mark(name, path)
    if not verdict.passed or EXERCISES[name].timed_on is None:
        return verdict
    return TimedVerdict(**vars(verdict), source=sources.from_file(path or f"exercises/{name}.cu"))

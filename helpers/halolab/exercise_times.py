"""Time a solved exercise beside its skeleton and its solution."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from halolab import material
from halolab.checking import marking
from halolab.checking.exercises import EXERCISES
from halolab.checking.harness import Harness
from halolab.compiling import source as sources
from halolab.convolution.planner import plan
from halolab.convolution.plans import Plan
from halolab.errors import HalolabError
from halolab.measuring.comparison import Comparison, compare
from halolab.runtime.planning import setting


def _plan_of(name: str, source: sources.Source) -> Plan:
    exercise = EXERCISES[name]
    harness = Harness(exercise, source)
    return plan(lambda *inputs, problem: harness.run(problem, *inputs), exercise.timed_on)


def rivals(name: str) -> dict[str, Plan]:
    """The skeleton if it computes the right answer, and the solution if the course has it."""
    places = {
        "skeleton": (material.LIBRARY_KERNELS, f"exercises/{name}.cu"),
        "solution": (material.shipped() / "kernels", f"solutions/{name}.cu"),
    }
    plans = {}
    for label, (folder, file) in places.items():
        if (folder / file).is_file():
            with setting(sources.only_folder, folder):
                plans[label] = _plan_of(name, sources.from_file(file))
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
    if not verdict.passed:
        return verdict
    return TimedVerdict(**vars(verdict), source=sources.from_file(path or f"exercises/{name}.cu"))

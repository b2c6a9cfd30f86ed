"""Lesson 12's exercise: host code that must also check every call, and free what it allocates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from halolab.checking.report import Report
from halolab.exercises.forms import Group
from halolab.exercises.host_exercise import HostExercise
from halolab.exercises.host_harness import Posed
from halolab.exercises.solve_harness import Calling, HostFunction, SolveHarness
from halolab.exercises.specified import RefusedError, Runnable
from halolab.exercises.verdict import Status, Verdict
from halolab.problems.core import Image, Problem
from halolab.programs import calls
from halolab.programs.tables import Code
from halolab.programs.translation import HostSite

_SIDES = ((1, 1), (2, 3), (9, 20), (9, 20), (16, 16), (5, 77), (77, 5), (33, 18), (37, 45))
_IMAGES = [Image(height, width, 2) for height, width in (*_SIDES, (16, 4231), (4231, 3))]
_ALL_ZERO = "All are zero, as is c_filter wherever no copy has filled it. Sizes are in bytes."
_ASKING = ("cudaGetLastError", "cudaPeekAtLastError")
_RELEASING = ("cudaFree", "cudaFreeHost", "cudaFreeAsync", "cudaStreamDestroy", "cudaEventDestroy")


class FirstHostCode(HostExercise):
    def failure(self, report: Report) -> Verdict:
        trial, hint = report.smallest, ""
        if trial and trial.output is not None and np.isnan(trial.output).all():
            hint = "It looks as if nothing is copied to `result`."
        elif trial and trial.output is not None and not trial.output.any():
            hint = _ALL_ZERO
        return super().failure(replace(report, note=f"{report.note} {hint}".strip()))

    def vet(self, code: Runnable, passed: Sequence[Problem], is_right: bool) -> None:
        assert isinstance(code, SolveHarness)
        super().vet(code, passed, is_right)
        if fault := _carelessness(code):
            raise RefusedError(f"Its results are right. But {fault}")

    def solved(self, code: Runnable, details: str) -> Verdict:
        shapes = len({image.sizes for image in _IMAGES})
        praise = f"It is right and clean on {shapes} shapes, and no failed call goes unnoticed."
        return self.verdict(Status.SOLVED, praise)


FIRST_HOST_CODE = FirstHostCode(
    name="12_host",
    file="kernels/exercises/12_host.cu",
    specification=None,
    course=None,
    groups=[Group("cases", 10, _IMAGES)],
    counted_on=_IMAGES[len(_SIDES) - 1],
    form=HostFunction("convolve", ("input", "filter", "out", "height", "width"), is_on_host=True),
    supplied=("2d/tiled.cu", "programs/check.cuh", "programs/reference.cuh"),
)


@dataclass
class _Calls:
    """Notes the calls that must be checked, and has the one numbered `failing` report an error.

    That call still does its work, so that no later one fails for it.
    """

    failing: int | None = None
    made: list[tuple[str, HostSite]] = field(default_factory=list)
    asked: HostSite | None = None  # where cudaGetLastError gave that error
    _is_last_error: bool = False

    def __call__(self, call: str, site: HostSite, code: int) -> int:
        if call in _ASKING and self._is_last_error:
            self.asked, self._is_last_error = site, call == "cudaPeekAtLastError"
            return Code.cudaErrorUnknown
        if call in (*_ASKING, *_RELEASING) or call not in ("launch", *calls.RUNTIME_CALLS):
            return code
        if self.made and self.made[-1][0] != "launch" and len(self.made) - 1 == self.failing:
            self._is_last_error = False  # only a launch may be checked after other calls
        self.made.append((call, site))
        if len(self.made) - 1 != self.failing:
            return code
        self._is_last_error = True
        return Code.cudaErrorUnknown


def _printed(calling: Calling) -> set[str]:
    """Without its numbers, which may be times."""
    text = f"{calling.said.stdout}\n{calling.said.stderr}"
    return set(re.sub(r"[-+]?\d[\d.e+-]*| ", "", text).splitlines())


def _carelessness(code: SolveHarness) -> str | None:
    """Have each line's first call fail in turn. The program must stop, or print something new."""
    case, noted = [Posed(_IMAGES[2], _IMAGES[2].random_inputs())], _Calls()
    usual = code.call(case, amend=noted)
    if leaks := usual.ending.leaks:
        return f"nothing frees the memory from {leaks[0]}."
    sites = [site for _, site in noted.made]
    for site in dict.fromkeys(sites):
        failing = _Calls(number := sites.index(site))
        run = code.call(case, amend=failing)
        is_clean = not run.ending.status and not run.runs[0].error
        if is_clean and _printed(run) <= _printed(usual):
            is_launch = noted.made[number][0] == "launch"
            what = "the launch" if is_launch else f"the {site.name}"
            if asked := failing.asked:
                advice = (
                    f"The {asked.name} on line {asked.location.line} returns the error: test it."
                )
            elif is_launch:
                advice = "A launch returns nothing: test what cudaGetLastError() returns after it."
            else:
                advice = "Test what it returns, as CHECK does."
            return (
                f"when {what} on line {site.location.line} is made to fail, the program neither "
                f"stops nor says so. {advice}"
            )
    return None

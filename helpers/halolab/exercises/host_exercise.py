"""The exercise that is a program's host code: it is built with another main(), and run."""

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from halolab.compiling import finding
from halolab.exercises.exercise import Exercise
from halolab.exercises.verdict import Status, Verdict
from halolab.problems.comparing import agrees
from halolab.problems.core import Image
from halolab.programs import building, calls, running
from halolab.programs.console import Transcript
from halolab.programs.project import File, Project
from halolab.programs.tables import Code
from halolab.programs.translation import HostSite
from halolab.runtime.launch import Launch

_SIDES = ((1, 1), (16, 16), (5, 77), (77, 5), (37, 45), (16, 4231), (4231, 3))
_IN_ONE_PROGRAM = ((9, 20), (9, 20), (33, 18), (2, 3))
_ALL_ZERO = " All are zero, as is c_filter wherever no copy has filled it. Sizes are in bytes."
_ASKING = ("cudaGetLastError", "cudaPeekAtLastError")
_RELEASING = ("cudaFree", "cudaFreeHost", "cudaFreeAsync", "cudaStreamDestroy", "cudaEventDestroy")
# Takes the place of the file's own main(). Its inputs come from stdin, and each result goes to the
# file that it is given.
_DRIVER = """
#undef main
#include <cmath>
#include <cstdio>
#include <vector>
void convolve(const float* image, const float* filter, float* result, int height, int width);
int main(int, char** arguments) {
  FILE* results = fopen(arguments[1], "wb");
  std::vector<float> image, filter(25), result;
  for (int height, width; scanf("%d %d", &height, &width) == 2; fflush(results)) {
    image.resize(height * width);
    result.assign(height * width, NAN);
    for (float& value : image) scanf("%f", &value);
    for (float& value : filter) scanf("%f", &value);
    convolve(image.data(), filter.data(), result.data(), height, width);
    fwrite(result.data(), sizeof(float), result.size(), results);
  }
}
"""


class HostExercise(Exercise):
    why_ungraded = "host code, which the grader never runs"
    is_native = True

    def judge(self, answer: str | Path, confine_to: Path | None) -> Verdict:
        own = File.read(finding.find(answer), Path(answer).as_posix())
        driver = File("marker", Path(), "c++", _DRIVER)
        project = Project((own, driver), defines={"main": "halolab_own_main"})
        with tempfile.TemporaryDirectory(prefix="halolab-") as folder:
            built = building.build(project, Path(folder))
            if not built.names & calls.RUNTIME_CALLS:
                return self.not_started()
            if fault := _fault(partial(_HostRun, built, Path(folder, "results"))):
                return self.verdict(Status.WRONG, fault)
        shapes = len({*_SIDES, *_IN_ONE_PROGRAM})
        praise = f"It is right and clean on {shapes} shapes, and no failed call goes unnoticed."
        return self.verdict(Status.SOLVED, praise)


HOST_EXERCISES = {"12_host": HostExercise(name="12_host", file="kernels/exercises/12_host.cu")}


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


class _HostRun:
    """The program, calling convolve on each of some images with a filter of its own."""

    def __init__(
        self,
        built: building.Built,
        results: Path,
        sides: Sequence[tuple[int, int]],
        failing: int | None = None,
    ) -> None:
        self.images = [Image(height, width, 2) for height, width in sides]
        self.inputs = [image.random_inputs(seed) for seed, image in enumerate(self.images)]
        numbers = (
            number
            for x, weights in self.inputs
            for number in (*x.shape, *x.ravel().tolist(), *weights.ravel().tolist())
        )
        said = Transcript(" ".join(map(str, numbers)).encode())
        self.launches: list[Launch] = []
        self.calls = _Calls(failing)
        results.write_bytes(b"")
        self.ending = running.simulate(
            built,
            [str(results)],
            said,
            on_launch=lambda launch, site: self.launches.append(launch),
            amend=self.calls,
        )
        self.results = np.fromfile(results, np.float32)
        self.said = [*said.messages, *said.stderr.splitlines()[:3]]
        # Without its numbers, which may be times.
        self.printed = set(
            re.sub(r"[-+]?\d[\d.e+-]*| ", "", f"{said.stdout}\n{said.stderr}").splitlines()
        )
        outputs = sum(image.outputs for image in self.images)
        self.is_clean = not self.ending.status and self.results.size == outputs

    def fault(self) -> str | None:
        if not self.is_clean:
            return "\n".join(["it does not run cleanly.", *self.said])
        if len(self.launches) < len(self.images):
            return "it launches no kernel."
        results = np.split(self.results, np.cumsum([image.outputs for image in self.images]))
        for image, inputs, result in zip(self.images, self.inputs, results, strict=False):
            if np.isnan(result).all():
                return "nothing is copied to `result`."
            right = agrees(result, image.reference(*inputs).ravel(), image.tolerance(*inputs))
            if wrong := np.count_nonzero(~right):
                hint = "" if result.any() else _ALL_ZERO
                return f"{wrong:,} of {result.size:,} outputs are wrong.{hint}"
        if leaks := self.ending.leaks:
            return f"the result is right, but nothing frees the memory from {leaks[0]}."
        return None


def _fault(run_on: Callable[..., _HostRun]) -> str | None:
    for height, width in _SIDES:
        if fault := run_on([(height, width)]).fault():
            return f"On an image of height {height} and width {width}: {fault}"
    if fault := run_on(_IN_ONE_PROGRAM).fault():
        how = "when one program calls it again, with other images and filters"
        return f"The first call of convolve is right. But {how}: {fault}"
    return _unnoticed_failure(run_on)


def _unnoticed_failure(run_on: Callable[..., _HostRun]) -> str | None:
    """Have each line's first call fail in turn. The program must stop, or print something new."""
    sides = _IN_ONE_PROGRAM[:1]
    usual = run_on(sides)
    sites = [site for _, site in usual.calls.made]
    for site in dict.fromkeys(sites):
        run = run_on(sides, failing=(number := sites.index(site)))
        if run.is_clean and run.printed <= usual.printed:
            is_launch = usual.calls.made[number][0] == "launch"
            what = "the launch" if is_launch else f"the {site.name}"
            if asked := run.calls.asked:
                advice = (
                    f"The {asked.name} on line {asked.location.line} returns the error: test it."
                )
            elif is_launch:
                advice = "A launch returns nothing: test what cudaGetLastError() returns after it."
            else:
                advice = "Test what it returns, as CHECK does."
            return (
                f"Its results are right. But when {what} on line {site.location.line} is made to "
                f"fail, the program neither stops nor says so. {advice}"
            )
    return None

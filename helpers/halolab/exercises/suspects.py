"""The faulty kernels of the bug hunt, and the verdict on a learner's repair of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from halolab.checking import cases, ladders
from halolab.checking.ladders import Ladder
from halolab.compiling import source as sources
from halolab.exercises.exercise import Exercise
from halolab.exercises.harness import Harness, Task
from halolab.exercises.verdict import Status, Verdict
from halolab.plans.launch_functions import cover
from halolab.problems.core import Problem

_OF_A_REPAIR = {Status.SOLVED: Status.FIXED, Status.WRONG: Status.STILL_WRONG}


@dataclass(frozen=True, kw_only=True)
class Suspect(Exercise):
    """It runs on the simulator only."""

    title: str
    task: Task

    why_ungraded = "a suspect of the bug hunt"

    def judge(self, answer: str | Path, confine_to: Path | None) -> Verdict:
        report = Harness(self.task, sources.from_file(answer)).examine()
        if not report.passed:
            return self.failure(report)
        return self.verdict(Status.SOLVED, f"It is right and clean on {report.cases} shapes.")

    def verdict(self, status: Status, details: str = "", **more: Any) -> Verdict:
        return super().verdict(_OF_A_REPAIR.get(status, status), details, name=self.title, **more)


def _ladders(problems: Sequence[Problem]) -> Callable[[], list[Ladder]]:
    """A suspect's tile has room only for the windows of its small cases."""

    def resize(sizes: ladders.Sizes) -> Problem | None:
        is_given = all(sizes.get(n) in {e.get(n) for e in examples} for n in ("stride", "padding"))
        return problems[0].resized(**sizes) if is_given else None

    examples = list(map(ladders.sizes_of, problems))
    return lambda: ladders.above(examples, resize)


_IMAGES = cases.images([3])
_IMAGE = Task(
    function="convolve",
    problems=_IMAGES,
    ladders=_ladders(_IMAGES),
    grid=lambda p: (cover(p.width, 16), cover(p.height, 16)),
    block=(16, 16),
    sizes=2,
    assumed={"TILE": 16, "RADIUS": 1},
)
_PADDED = cases.layers([3], padding=1)
_UNPADDED = cases.layers([3])[3::3]
_STRIDED = cases.layers([3], stride=2, padding=1)
_MIXED = [*_PADDED, *_UNPADDED, *_STRIDED[6:8], cases.layer((2, 2, 2, 5, 7), 5, padding=1)]


def _tiled_layer(problems: Sequence[Problem]) -> Task:
    return Task(
        function="layer",
        problems=problems,
        ladders=_ladders(problems),
        grid=lambda p: (cover(p.Q, 16), cover(p.P, 16), p.N * p.K),
        block=(16, 16),
        assumed={"TILE": 16},
    )


_TASKS = {
    "one": _IMAGE,
    "two": _IMAGE,
    "three": Task(
        function="layer",
        problems=_MIXED,
        ladders=_ladders(_MIXED),
        grid=lambda p: (cover(p.outputs, 256),),
        block=(256,),
    ),
    "four": _tiled_layer([*_PADDED[::3], *_UNPADDED[:1], *_STRIDED]),
    "five": _tiled_layer([*_PADDED, *_UNPADDED]),
}
SUSPECTS = {
    name: Suspect(
        name=f"suspect_{name}", file=f"kernels/bugs/{name}.cu", title=f"Suspect {name}", task=task
    )
    for name, task in _TASKS.items()
}

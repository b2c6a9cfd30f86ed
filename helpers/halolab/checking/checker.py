"""`check`: run a learner's launch code on awkward shapes and say what is wrong."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from halolab.checking import cases
from halolab.checking.cases import Ladder
from halolab.checking.examination import examine
from halolab.checking.report import Report
from halolab.checking.trial import attempt
from halolab.convolution import stand_ins
from halolab.convolution.custom import Custom
from halolab.convolution.launch_functions import Run, bind
from halolab.convolution.problems import Pair, Problem, pair
from halolab.errors import HalolabError

_KINDS = {
    "1d": (cases.signals, cases.signal_ladders),
    "2d": (cases.images, cases.image_ladders),
    "3d": (cases.volumes, cases.volume_ladders),
}


def check(
    run: Run,
    problem: str | Problem | Sequence[Problem],
    filter_sizes: int | Iterable[int] = (3, 5, 7),
    *,
    stride: int | Pair = 1,
    padding: int | Pair | None = None,
    dilation: int | Pair = 1,
    reference: Callable[..., Any] | None = None,
    tolerance: float | None = None,
) -> Report:
    """Check `run(input, filter) -> output`, your own code that loads and launches a kernel.

    `problem` is "1d", "2d", "3d" or "nchw", for many awkward shapes, or else a problem or a list
    of them. Give `filter_sizes=5` if the kernel was built for one width. A layer has the given
    stride, padding and dilation; without `padding`, both no padding and same-size padding are
    accepted. `reference(input, filter)` takes the place of the usual right answer, and `tolerance`
    is the error to allow, as a fraction of the largest output.

    Launches go to the simulator and its sanitizer; a kernel loaded for the GPU is run there only
    after it has passed.
    """
    is_layer = isinstance(problem, str) and problem == "nchw"
    steps = pair("stride", stride, 1) + pair("dilation", dilation, 1)
    if not is_layer and (padding is not None or steps != (1, 1, 1, 1)):
        raise HalolabError('stride, padding and dilation belong to the problem "nchw".')
    sizes, note = cases.filter_sizes(filter_sizes), ""
    if is_layer:
        problems, ladders = _layers(run, sizes, stride, padding, dilation)
    elif isinstance(problem, str) and problem in _KINDS:
        problems, ladders = (_KINDS[problem][0](sizes), _KINDS[problem][1](sizes))
    else:
        (problems, note), ladders = _given(problem), []
    if reference is not None or tolerance is not None:

        def customised(usual: list[Problem]) -> list[Problem]:
            return [Custom(each, reference, tolerance) for each in usual]

        problems = customised(problems)
        ladders = [Ladder(customised(rungs), usual) for rungs, usual in ladders]
    report = examine(lambda case: bind(run, case, {}), problems, ladders)
    return replace(report, note=f"{report.note} {note}".strip())


def _layers(
    run: Run, sizes: list[int], stride: int | Pair, padding: int | Pair | None, dilation: int | Pair
) -> tuple[list[Problem], list[Ladder]]:
    options: dict[str, Any] = {"stride": stride, "dilation": dilation}
    if padding is not None:
        options["padding"] = padding
    else:
        padded = cases.layers(sizes, same=True, **options)[-1]
        options["same"] = attempt(bind(run, padded, {}), padded, 0).output is not None
    return cases.layers(sizes, **options), cases.layer_ladders(sizes, **options)


def _given(problem: Any) -> tuple[list[Problem], str]:
    """The problems, at sizes that can be simulated, and a note if that changed any."""
    given = list(problem) if isinstance(problem, list | tuple) else [problem]
    if not given or not all(isinstance(each, Problem) for each in given):
        raise HalolabError(
            f'problem must be "1d", "2d", "3d", "nchw" or one such as lab.Image(37, 45, 2), not '
            f"{problem!r}."
        )
    problems, notes = [], []
    for each in given:
        if stand_ins.is_quick(each):
            problems.append(each)
        else:
            problems += [each.smaller(), *stand_ins.stretched(each)]
            notes.append(f"{each} is slow to simulate, so smaller problems took its place.")
    return problems, " ".join(notes)

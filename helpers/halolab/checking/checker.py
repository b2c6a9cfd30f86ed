"""`check`: run a learner's launch code on awkward shapes and say what is wrong."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from halolab.checking import cases
from halolab.checking.diagnosis import diagnose
from halolab.checking.report import Report
from halolab.checking.trial import Run, Trial, attempt
from halolab.convolution.problems import Pair, Problem, pair
from halolab.errors import HalolabError


def check(
    run: Run,
    problem: str,
    filter_sizes: int | Iterable[int] = (3, 5, 7),
    *,
    stride: int | Pair = 1,
    padding: int | Pair | None = None,
    dilation: int | Pair = 1,
) -> Report:
    """Check `run(input, filter) -> output`, your own code that loads and launches a kernel.

    `problem` is "1d", "2d" or "nchw". Give `filter_sizes=5` if the kernel was built for one width.
    A layer has the given stride, padding and dilation; without `padding`, both no padding and
    same-size padding are accepted. Launches go to the simulator and its sanitizer; a kernel loaded
    for the GPU is run there only after it has passed.
    """
    try:
        inspect.signature(run).bind("input", "filter")
    except (TypeError, ValueError):
        raise HalolabError(
            "run must be a function of (input, filter) that returns the output."
        ) from None
    sizes = cases.filter_sizes(filter_sizes)
    if problem in ("1d", "2d"):
        if (
            padding is not None
            or pair("stride", stride, 1) + pair("dilation", dilation, 1) != (1,) * 4
        ):
            raise HalolabError('stride, padding and dilation belong to the problem "nchw".')
        return examine(
            lambda case: run, cases.signals(sizes) if problem == "1d" else cases.images(sizes)
        )
    if problem != "nchw":
        raise HalolabError(f'problem must be "1d", "2d" or "nchw", not {problem!r}.')
    chosen = cases.layers(
        sizes, stride=stride, padding=0 if padding is None else padding, dilation=dilation
    )
    if padding is None:
        same = cases.layers(sizes, same=True, stride=stride, dilation=dilation)
        if attempt(run, same[-1], 0).output is not None:
            chosen = same
    return examine(lambda case: run, chosen)


def examine(run_for: Callable[[Problem], Run], problems: Sequence[Problem]) -> Report:
    ordered = sorted(problems, key=lambda problem: problem.bytes)
    trials: list[Trial] = []
    for seed, problem in enumerate(ordered):
        trials.append(attempt(run_for(problem), problem, seed))
        if not trials[-1].passed:
            return _explain(run_for, ordered, trials[-1])
    calls = [call for trial in trials for call in trial.calls]
    if not calls:
        return Report(
            len(ordered), note="No halolab kernel was launched, so only values were checked."
        )
    if any(call.backend == "gpu" for call in calls):
        for seed, problem in enumerate(ordered):
            if not (
                trial := attempt(run_for(problem), problem, seed, on_simulator_only=False)
            ).passed:
                return Report(
                    len(ordered),
                    trial,
                    trial,
                    note="It passed on the simulator and failed on the GPU.",
                )
    return Report(len(ordered))


def _explain(
    run_for: Callable[[Problem], Run], ordered: Sequence[Problem], smallest: Trial
) -> Report:
    """Tiny cases fail first but show no pattern, so also try large ones with that filter."""
    report = Report(len(ordered), smallest, smallest)
    if any(finding.kind == "endless-loop" for finding in smallest.findings):
        return report
    size = smallest.problem.input_shapes[-1][-1]
    alike = [problem for problem in ordered if problem.input_shapes[-1][-1] == size] or ordered
    large = (attempt(run_for(problem), problem, 0) for problem in reversed(alike[-3:]))
    failing = [
        trial for trial in (*large, smallest) if trial.output is not None and trial.wrong.any()
    ]
    for trial in failing:
        if trial.problem.outputs > 50 and (diagnosis := diagnose(trial)):
            return replace(report, clearest=trial, diagnosis=diagnosis)
    return replace(report, clearest=next(iter(failing), smallest))

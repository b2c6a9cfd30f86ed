"""halolab's public functions as contestants, called exactly as a user calls them."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from halolab.base.errors import HalolabError
from halolab.library import layouts, tuning
from halolab.library.devices import PHASES, Pipeline
from halolab.library.functions import correlate
from halolab.library.gradients.functions import filter_gradient, input_gradient
from halolab.library.kernel_files import plan_of
from halolab.library.shortlist import runnable, shortlist
from halolab.library.tensor_cores.launch import FILE as TILED
from halolab.measuring import forms
from halolab.measuring.peers import Peer
from halolab.measuring.recording import Measurement
from halolab.measuring.workbench import Workbench
from halolab.measuring.workloads import Workload
from halolab.problems.core import Problem
from halolab.problems.gradients import Gradient, GradientByInput
from halolab.problems.layer import Layer
from halolab.pytorch.routing import conv2d
from halolab.runtime import cards, on_gpu

_TRANSFER_RUNS = 51  # the link to the host is shared, and far noisier than a kernel


@lru_cache(maxsize=256)
def _keys(problem: Problem) -> str:
    """Tilings have one source, which is slow to read, so one plan stands for all of them."""
    choices = shortlist(problem, cards.H100)
    tilings = [choice for choice in choices if choice.file == TILED]
    planned = [choice for choice in choices if choice not in tilings[1:]]
    keys = [plan_of(choice, problem).key() for choice in planned]
    return "".join([*keys, *(repr(tuple(choice)) for choice in tilings)])


@lru_cache(maxsize=256)
def _gradient_keys(problem: Gradient) -> str:
    """One plan stands for all candidates that are made of the same files."""
    choices = shortlist(problem, cards.H100)
    alike = {
        frozenset([c.file, *(file for file, _ in c.options.get("convolutions", ()))]): c
        for c in choices
    }
    return "".join([*(plan_of(c, problem).key() for c in alike.values()), repr(choices)])


def code_of(*problems: Problem) -> str:
    """Changes when any kernel that could be chosen does."""
    keys = (_gradient_keys(p) if isinstance(p, Gradient) else _keys(p) for p in problems)
    return hashlib.sha256("".join(keys).encode()).hexdigest()[:12]


def tuned(problem: Workload, precision: str | None = None, layout: str | None = None) -> Peer:
    """halolab.conv2d or halolab.correlate on CuPy arrays, filter preparation included.

    With a precision, `layout` is "nchw", "channels_last", or None for the faster. The arrays have
    that layout, and for "float16" that type, beforehand.
    """
    problem, form = forms.checked(problem, precision, layout)
    solved: dict[str, Problem] = {"nchw": problem}
    if form.precision:
        if not isinstance(problem, Layer) or problem.dtype != "float32":
            raise HalolabError(f"Only a float32 Layer can be given a precision, not {problem}.")
        solved = {each: form.of(problem, each) for each in form.layouts}
    elif form.layout == "channels_last":
        raise HalolabError("conv2d works channels-last only if it is given a precision.")
    else:
        form = forms.Form()

    def measure(bench: Workbench) -> Measurement:
        who = f"halolab {form.precision}"
        return bench.best_layout(who, list(solved), lambda each: _run(bench, form, solved[each]))

    return Peer(
        form.label("halolab"),
        problem,
        measure,
        code=code_of(*solved.values()),
        solves=tuple(solved.values()),
        precision=form.precision,
    )


def gradient(problem: Gradient) -> Peer:
    """The gradient by the input or by the filter, on CuPy arrays."""
    function = input_gradient if isinstance(problem, GradientByInput) else filter_gradient
    settings = {**forms.settings(problem.layer), "precision": problem.precision}

    def measure(bench: Workbench) -> Measurement:
        first, second = bench.inputs
        enqueue = partial(function, first, second, problem.output_shape, **settings)
        return _check_and_time(bench, problem, enqueue, slack=1)

    return Peer("halolab", problem, measure, code=code_of(problem), solves=(problem,))


def _run(bench: Workbench, form: forms.Form, solved: Problem) -> Measurement:
    import cupy

    inputs = [
        layouts.as_given(cupy.asarray(layouts.as_stored(array, last), solved.dtype, "C"), last)
        for array, last in zip(bench.inputs, layouts.of_inputs(solved), strict=True)
    ]
    enqueue = _call(solved, inputs, form.precision)
    return _check_and_time(bench, solved, enqueue, form.slack(solved, exact=1))


def _check_and_time(
    bench: Workbench, solved: Problem, enqueue: Callable[[], Any], slack: float
) -> Measurement:
    import cupy

    device = on_gpu.current_device()
    file, options = tuning.choose(runnable(solved, [device]), device)
    words = [f"{name}={value}" for name, value in options.items()]
    if layouts.of_output(solved):
        words.append("channels-last")
    # The output comes from CuPy's pool, where an earlier contestant's right answer may lie.
    cupy.get_default_memory_pool().free_all_blocks()
    cupy.full(solved.output_shape, float("nan"), solved.dtype)
    measured = bench.check_and_time("halolab", enqueue, slack)
    return replace(measured, kernel=file, settings=" ".join(words))


def _call(problem: Problem, inputs: list[Any], precision: str | None) -> Callable[[], Any]:
    if not isinstance(problem, Layer):
        return partial(correlate, *inputs)
    arrays = dict(zip(("x", "weights", *problem.input_names[2:]), inputs, strict=True))
    return partial(conv2d, **arrays, **forms.settings(problem), precision=precision)


def split(layer: Layer, streams: int) -> Peer:
    """From pinned host memory to pinned host memory, in `streams` shards on the current GPU."""

    def measure(bench: Workbench) -> Measurement:
        import cupy

        pipeline = Pipeline(layer, [cupy.cuda.Device().id] * streams, "gpu")
        pipeline.fill(bench.host_inputs)
        pipeline.out[...] = float("nan")
        bench.check("The split batch", cupy.asarray(pipeline.run()))

        def timeline() -> list[list[float]]:
            events: list[Any] = []
            pipeline.run(lambda stream: events.append(stream.record(cupy.cuda.Event())))
            times = [round(1000 * cupy.cuda.get_elapsed_time(events[0], e), 1) for e in events]
            marks = len(PHASES) + 1
            return [times[first : first + marks] for first in range(0, len(times), marks)]

        def length(run: list[list[float]]) -> float:
            return max(shard[-1] for shard in run)

        for _ in range(_TRANSFER_RUNS):  # an idle link takes a while to come up to speed
            pipeline.run()
        runs = sorted((timeline() for _ in range(_TRANSFER_RUNS)), key=length)
        return Measurement.of([length(run) for run in runs], timeline=runs[len(runs) // 2])

    return Peer(
        f"halolab in {streams} streams, with transfers", layer, measure, code=code_of(layer)
    )

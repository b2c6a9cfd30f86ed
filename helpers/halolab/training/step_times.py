"""Time one training step against PyTorch's, and each of its launches alone."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from halolab.estimating import Estimate, estimate_launch, total
from halolab.measuring import comparison, timing
from halolab.measuring.comparison import Comparison
from halolab.measuring.peers import Peer
from halolab.measuring.recording import Measurement
from halolab.measuring.workbench import Workbench
from halolab.plans.plan import Plan
from halolab.problems.core import Problem, Shape
from halolab.runtime import stopwatch
from halolab.runtime.arguments import to_numpy
from halolab.runtime.planning import PlannedLaunch
from halolab.simulator.values import Array
from halolab.training import data, graph, in_pytorch, kernels, reference, weights

BATCH = 128
OURS, THEIRS = "halolab", "PyTorch"
_ON_ZEROS = "The estimate is for arrays of zeros, though the data decide a few addresses."
_RATE = 0.01
_RELATIVE_ERROR = 2e-3
_TF32_SLACK = 50  # rounding to TF32 changes the winner of a few poolings


@dataclass(frozen=True)
class TrainingStep(Problem):
    """From images, labels and weights to the change that one step from rest makes in those."""

    batch: int
    is_plain = False

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.batch, *data.IMAGE_SHAPE), (self.batch,), (weights.COUNT,)

    @property
    def input_types(self) -> tuple[str, ...]:
        return "uint8", "int32", "float32"

    @property
    def input_names(self) -> tuple[str, ...]:
        return "images", "labels", "weights"

    @property
    def output_shape(self) -> Shape:
        return (weights.COUNT,)

    @property
    def sizes(self) -> tuple[Any, ...]:
        return ()

    @property
    def flops(self) -> int:
        """A layer's products are made forwards and for each gradient. Images need no gradient."""
        first, second = (layer.flops for layer in weights.layers(self.batch).values())
        return 2 * first + 3 * (second + 2 * self.batch * int(np.prod(weights.SHAPES["dense"])))

    def random_inputs(self, seed: int = 0) -> list[Array]:
        rng = np.random.default_rng(seed)
        images = rng.integers(0, 255, self.input_shapes[0], np.uint8, endpoint=True)
        labels = rng.integers(0, len(data.CLASSES), self.batch, np.int32)
        return [images, labels, rng.normal(0, 0.1, weights.COUNT).astype(np.float32)]

    def reference(self, *inputs: Any) -> Any:
        images, labels, flat = inputs
        gradients = reference.gradients(weights.named(flat.astype(float)), images, labels)
        return -_RATE * np.concatenate([each.ravel() for each in gradients.values()])

    @cached_property
    def _largest_change(self) -> float:
        return float(np.abs(self.reference(*self.random_inputs())).max())

    def tolerance(self, *inputs: Any) -> float:
        return _RELATIVE_ERROR * self._largest_change


def _step(xp: Any, images: Array, labels: Array, flat: Array) -> kernels.Step:
    step = kernels.Step.fresh(xp, images, labels, flat, len(images))
    step.rate[...] = _RATE
    return step


def _change(images: Array, labels: Array, flat: Array) -> Array:
    (step := _step(np, images, labels, flat)).take()
    return step.weights - flat


def _plan(problem: TrainingStep) -> Plan:
    return Plan(problem, _change, named_file="The training step of kernels/network")


def _peer(name: str, problem: TrainingStep, planned: Sequence[PlannedLaunch], part: slice) -> Peer:
    """Some of the step's launches, timed once the whole step has been checked."""

    def measure(bench: Workbench) -> Measurement:
        import cupy

        step = _step(cupy, *bench.host_inputs)
        launches, _ = graph.note(step.take)
        graph.enqueuer(launches)()
        bench.check("The training step", to_numpy(step.weights) - bench.host_inputs[-1])
        return Measurement.of(stopwatch.microseconds(graph.enqueuer(launches[part])))

    essence = repr([(each.identity, each.numbers) for each in planned[part]])
    return Peer(name, problem, measure, code=hashlib.sha256(essence.encode()).hexdigest()[:12])


def _pytorch(problem: TrainingStep) -> Peer:
    def measure(bench: Workbench) -> Measurement:
        def check(after: Array) -> None:
            bench.check("PyTorch's step", after - bench.host_inputs[-1], _TF32_SLACK)

        return Measurement.of(in_pytorch.step_microseconds(bench.host_inputs, _RATE, check))

    return Peer(THEIRS, problem, measure, needs_pytorch=True)


def time_step() -> Comparison:
    """A whole step on a batch of 128, ours and PyTorch's, each replayed from a CUDA graph."""
    problem = TrainingStep(BATCH)
    ours = _peer(OURS, problem, _plan(problem).launches, slice(None))
    times = comparison.compare({OURS: ours, THEIRS: _pytorch(problem)})
    if _is_missing(times[OURS]):
        return _with_estimates(times, {OURS: total(_estimates(problem))})
    return times


def time_launches() -> Comparison:
    """Each launch of that step alone, in their order."""
    problem, peers = TrainingStep(BATCH), {}
    planned = _plan(problem).launches
    for i, name in enumerate(map(_describe, planned)):
        peers[f"{i + 1} · {name}"] = _peer(name, problem, planned, slice(i, i + 1))
    times = comparison.compare(peers)
    if any(map(_is_missing, times)):  # then all get an estimate, so that like meets like
        return _with_estimates(times, dict(zip(peers, _estimates(problem), strict=True)))
    return times


def _describe(launch: PlannedLaunch) -> str:
    for name, layer in weights.layers(1).items():
        if launch.defines.get("H") in (layer.H, layer.P):
            return f"{launch.function}, {name}"
    return launch.function


def _is_missing(time: timing.Timing) -> bool:
    return not _is_measured(time) and timing.found_missing is None


def _is_measured(time: timing.Timing) -> bool:
    """A recording of the kernels as they were says nothing about a student's edit."""
    return time.entry is not None and not time.is_outdated


def _estimates(problem: TrainingStep) -> list[Estimate]:
    """One for each launch. A step that is wrong has no time."""
    _plan(TrainingStep(2)).verify("sim")
    launches = _plan(problem).rehearse().launches()
    return [replace(estimate_launch(each), caveats=(_ON_ZEROS,)) for each in launches]


def _with_estimates(times: Comparison, estimates: dict[str, Estimate]) -> Comparison:
    series = dict(times.series)
    for label, estimate in estimates.items():
        time = times[label]
        if not _is_measured(time):
            time = timing.Timing(time.contestant, None, timing.ESTIMATED, live=False)
        series[label] = {None: replace(time, estimate=estimate)}
    return replace(times, series=series)

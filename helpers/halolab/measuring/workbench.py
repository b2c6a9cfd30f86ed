"""Check and time one contestant after another on the same random data on the GPU."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.measuring.recording import Measurement
from halolab.plans.launch_functions import promise_of
from halolab.plans.plan import DEPENDS_ON_DATA, Plan
from halolab.problems.comparing import require_match
from halolab.problems.core import Problem
from halolab.runtime import on_gpu, stopwatch
from halolab.runtime.arguments import location_of, to_numpy
from halolab.runtime.launch import Launch

_USUAL_TYPES = ({"float32"}, {"float64"})


def fastest(runs: Iterable[Measurement]) -> Measurement:
    return min(runs, key=lambda run: run.median_us)


class Workbench:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._by_layout: dict[tuple[str, str], Measurement] = {}

    def clear(self) -> None:
        """Let go of the arrays. They are made again if they are needed."""
        for name in ("host_inputs", "inputs", "_reference_inputs", "_expected"):
            vars(self).pop(name, None)

    @cached_property
    def host_inputs(self) -> list[Any]:
        is_usual = self.problem.is_plain and set(self.problem.input_types) in _USUAL_TYPES
        return _random_inputs(self.problem) if is_usual else self.problem.random_inputs()

    @cached_property
    def inputs(self) -> list[Any]:
        import cupy

        return [cupy.asarray(array) for array in self.host_inputs]

    @cached_property
    def _reference_inputs(self) -> list[Any]:
        """The references of the plain problems can run on the GPU."""
        return self.inputs if self.problem.is_plain else self.host_inputs

    @cached_property
    def _expected(self) -> Any:
        return self.problem.reference(*self._reference_inputs)

    def poisoned(self) -> Any:
        """An output array in which anything left unwritten fails the check."""
        import cupy

        return cupy.full(self.problem.output_shape, np.nan, self.problem.dtype)

    def check(self, name: str, output: Any, slack: float = 1) -> None:
        require_match(name, self.problem, self._reference_inputs, output, self._expected, slack)

    def check_and_time(
        self, name: str, enqueue: Callable[[], Any], slack: float = 1
    ) -> Measurement:
        """`enqueue` starts the work on the current stream and returns the output."""
        error = self.checked_error(name, enqueue(), slack)
        return Measurement.of(stopwatch.microseconds(enqueue), error=error)

    def checked_error(self, name: str, output: Any, slack: float) -> float:
        """The length of the difference from float64, over the length of the right answer."""
        self.check(name, output, slack)
        difference = (output if self.problem.is_plain else to_numpy(output)) - self._expected
        error = float((difference**2).sum() / (self._expected**2).sum()) ** 0.5
        return float(f"{error:.3g}")

    def best_layout(
        self, who: str, layouts: list[str], run: Callable[[str], Measurement]
    ) -> Measurement:
        """A contestant in one layout shares its run with the same contestant in either."""
        for layout in layouts:
            if (who, layout) not in self._by_layout:
                self._by_layout[who, layout] = run(layout)
        return fastest(self._by_layout[who, layout] for layout in layouts)

    def time_plan(self, plan: Plan) -> Measurement:
        """Call the launch function once and check its result, then time its launches alone."""
        on_device: dict[object, Any] = {}  # launches that share an array share its copy
        loaded: list[tuple[on_gpu.LoadedLaunch, list[Any]]] = []
        alive: list[Launch] = []  # so that no later array takes the address of an earlier one

        def run_and_keep(launch: Launch) -> None:
            on_gpu.run(launch)
            alive.append(launch)
            places = [(location_of(a.value), a.value.nbytes) for a in launch.arrays]
            for place, array in zip(places, launch.arrays, strict=True):
                if place not in on_device:
                    on_device[place] = on_gpu.upload(launch, array)
            loaded.append((on_gpu.LoadedLaunch(launch), [on_device[place] for place in places]))

        def enqueue() -> None:
            for launch, arrays in loaded:
                launch.enqueue(arrays)

        # A learner's function is written for NumPy arrays, and may write to them.
        inputs = self.inputs if promise_of(plan.function) else [a.copy() for a in self.host_inputs]
        self.check(plan.file, plan.execute(inputs, "gpu", run_and_keep))
        if len(loaded) != len(plan.launches):
            raise HalolabError(DEPENDS_ON_DATA)
        return Measurement.of(stopwatch.microseconds(enqueue))


_noise: dict[str, Any] = {}


def _random_inputs(problem: Problem) -> list[Any]:
    """Slices of one stream of random numbers, since drawing 2^26 takes longer than timing them."""
    sizes = [int(np.prod(shape)) for shape in problem.input_shapes]
    noise = _noise.get(problem.dtype)
    if noise is None or len(noise) < sum(sizes):
        rng = np.random.default_rng(0)
        noise = _noise[problem.dtype] = rng.standard_normal(
            sum(sizes) + 4096, np.dtype(problem.dtype)
        )
    pieces = np.split(noise, np.cumsum(sizes))
    return [
        piece.reshape(shape) for piece, shape in zip(pieces, problem.input_shapes, strict=False)
    ]

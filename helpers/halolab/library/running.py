"""Run a problem's kernels on checked arrays: on the simulator, on one GPU, or across several."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from halolab.compiling import nvrtc
from halolab.library import cards, frameworks, layouts, operands, shortcuts, tuning
from halolab.library.choice import Choice
from halolab.library.devices import Pipeline, check_devices
from halolab.library.executable import Executable
from halolab.library.shortlist import plan_of, shortlist
from halolab.loading import standin
from halolab.plans.plan import Plan
from halolab.problems.core import Image, Problem, Signal
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime import backend as backends
from halolab.runtime import capability, on_gpu
from halolab.runtime.arguments import is_cupy
from halolab.simulator import jobs as simulator
from halolab.simulator.values import Array

_FILTER_KERNELS = {Signal: "1d/registers.cu", Image: "2d/registers.cu"}
_timed: set[tuple[Problem, int]] = set()  # with the device


def choose(problem: Problem, device: int | None, may_time: bool = True) -> Choice:
    """The kernel for a problem on a GPU, or on the simulator if `device` is None."""
    if not isinstance(problem, Layer):
        return _FILTER_KERNELS.get(type(problem), "direct/any_filter.cu"), {}
    if device is None or (not may_time and (problem, device) not in _timed):
        return tuning.by_rule(problem, cards.of(device))
    _timed.add((problem, device))
    return tuning.on_device(problem, device)


def every_choice(problem: Problem) -> list[Choice]:
    """All that `choose` could give on an H100."""
    if isinstance(problem, Layer):
        return shortlist(problem, cards.H100)
    return [choose(problem, None)]


@dataclass(frozen=True)
class _Compilation:
    problem: Problem
    file: str
    options: tuple[tuple[str, int], ...]
    device: int

    def __call__(self) -> Executable:
        import cupy

        with cupy.cuda.Device(self.device):
            return _executable(self.problem, self.file, self.options, self.device)


def compilations(problem: Problem, device: int) -> list[Callable[[], object]]:
    """Jobs, for any thread, after which a first call finds its candidates compiled."""
    if (problem, device) in _timed or capability.of_this_gpu() != int(nvrtc.ARCHITECTURE):
        return []
    choices = every_choice(problem)
    return [_Compilation(problem, file, tuple(given.items()), device) for file, given in choices]


def runnable(problem: Problem, devices: Sequence[int | None]) -> Problem:
    """The problem itself or, for a card that lacks its format, the same in plain float32."""
    if isinstance(problem, TensorLayer) and not all(cards.of(d).supports(problem) for d in devices):
        return problem.plain
    return problem


def run(problem: Problem, arrays: list[Any], settings: tuple[object, ...] | None = None) -> Any:
    """With `settings`, later calls that have them and arrays like these go straight to the GPU."""
    is_captured = frameworks.is_in_pytorchs_graph(arrays[0])
    with on_gpu.relaxed_capture() if is_captured else nullcontext():
        return _run(problem, arrays, settings)


def _run(problem: Problem, arrays: list[Any], settings: tuple[object, ...] | None) -> Any:
    if backends.choose() == "sim":
        solved = runnable(problem, [None])
        simulator.check_array_bytes(solved.bytes)
        stored = plan_of(choose(solved, None), solved).run(*_stored(solved, arrays), backend="sim")
        return _from_host(problem, solved, arrays[0], stored)
    import cupy

    x = arrays[0]
    is_there = is_cupy(x) or frameworks.is_tensor(x)
    home = operands.device_of(x) if is_there else None
    with on_gpu.explained_errors(), cupy.cuda.Device(home) as device:
        solved = runnable(problem, [device.id])
        out = _on_gpu(solved, arrays, device.id, settings if solved is problem else None)
        if is_there:
            framework = frameworks.owner_of(x)
            asked = framework.dense(out, problem.dtype, layouts.of_output(problem))
            if asked is not out:
                framework.keep_for_replays(asked, out, framework.stream(device.id))
            return asked
        stored = layouts.as_stored(out, layouts.of_output(solved)).get()
        return _from_host(problem, solved, x, stored)


def _on_gpu(
    problem: Problem, arrays: list[Any], device: int, settings: tuple[object, ...] | None
) -> Any:
    framework = frameworks.owner_of(arrays[0])
    may_time = not on_gpu.is_capturing(framework.stream(device))
    file, options = choose(problem, device, may_time)
    executable = _executable(problem, file, tuple(options.items()), device)
    inputs = []
    for array, channels_last in zip(arrays, layouts.of_inputs(problem), strict=True):
        dense = framework.dense(array, problem.dtype, channels_last)
        if isinstance(problem, Layer) and framework.address(dense) % frameworks.ALIGNMENT:
            dense = framework.copy(dense, channels_last)
        inputs.append(dense)
    shape, channels_last = layouts.output_shape(problem), layouts.of_output(problem)
    new_output = framework.output_maker(inputs[0], shape, channels_last)
    route = shortcuts.Route(framework, device, executable, new_output)
    in_place = all(used is given for used, given in zip(inputs, arrays, strict=True))
    if settings is not None and in_place and may_time:
        shortcuts.keep(route, arrays, settings)
    out = route.follow([framework.address(array) for array in inputs])
    framework.keep_for_replays(out, inputs, framework.stream(device))
    return out


@lru_cache(maxsize=1024)
def _executable(
    problem: Problem, file: str, options: tuple[tuple[str, int], ...], device: int
) -> Executable:
    return Executable(plan_of((file, dict(options)), problem))


def run_split(layer: Layer, arrays: list[Any], devices: Any) -> Any:
    backend = backends.choose()
    numbers = check_devices(devices, backend)
    with on_gpu.explained_errors() if backend == "gpu" else nullcontext():
        solved = runnable(layer, numbers if backend == "gpu" else [None])
        assert isinstance(solved, Layer)
        pipeline = split(solved, numbers, backend)
        for pinned, array in zip(pipeline.inputs, _stored(solved, arrays), strict=True):
            pinned[...] = array
        return _from_host(layer, solved, arrays[0], pipeline.run().copy())


def split(layer: Layer, devices: list[int], backend: str) -> Pipeline:
    if backend == "sim":
        simulator.check_array_bytes(layer.bytes)
    # Every share uses the whole batch's kernel, so that each sum is made in the same order.
    file, options = choose(layer, devices[0] if backend == "gpu" else None)

    def runner(share: Layer) -> Callable[..., Any]:
        if backend == "sim":
            return partial(_simulate, plan_of((file, options), share))
        device = standin.array_module(backend).cuda.Device().id
        return _executable(share, file, tuple(options.items()), device)

    return Pipeline(layer, devices, runner, backend)


def _simulate(chosen: Plan, *arrays: Any) -> None:
    *inputs, out = arrays
    out.set(chosen.run(*(array.get() for array in inputs), backend="sim"))


def _stored(problem: Problem, arrays: list[Any]) -> list[Array]:
    """On the host, in the problem's own shapes."""
    forms = zip(arrays, layouts.of_inputs(problem), problem.input_shapes, strict=True)
    return [layouts.as_stored(operands.on_host(a), last).reshape(shape) for a, last, shape in forms]


def _from_host(asked: Problem, solved: Problem, x: Any, stored: Array) -> Any:
    channels_last = layouts.of_output(asked)
    if solved is not asked:
        stored = np.ascontiguousarray(layouts.as_stored(stored, channels_last), asked.dtype)
    return operands.like(x, stored, channels_last)

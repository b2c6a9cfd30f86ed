"""`conv2d` and `correlate`: the course's own kernels, compiled for the shape at hand."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import numpy as np

from halolab import standin
from halolab.convolution.layer import Layer
from halolab.convolution.planner import library_plan
from halolab.convolution.plans import Plan
from halolab.convolution.problems import Image, Pair, Problem, Signal, pair, refuse_masked
from halolab.errors import HalolabError
from halolab.ops import shortcuts, tuning
from halolab.ops.choice import Choice
from halolab.ops.devices import Pipeline, check_devices
from halolab.ops.executable import Executable
from halolab.runtime import backend as backends
from halolab.runtime import on_gpu
from halolab.runtime.arguments import is_cupy, is_on_device, to_numpy
from halolab.runtime.limits import MAX_GRID
from halolab.simulator import jobs as simulator

_MAX_RADIUS_1D, _MAX_RADIUS_2D = 48, 15  # beyond these a window no longer fits in registers


def conv2d(
    x: Any,
    weights: Any,
    stride: int | Pair = 1,
    padding: int | Pair | str = 0,
    dilation: int | Pair = 1,
    groups: int = 1,
    devices: Sequence[int] | None = None,
) -> Any:
    """A convolution layer, as PyTorch's: x is (N, C, H, W) and weights are (K, C / groups, R, S).

    NumPy or CuPy in, the same kind out, in float32 or float64. `devices` splits the batch.
    """
    key = shortcuts.key_of(x, weights, stride, padding, dilation, groups, devices)
    if (out := shortcuts.take(key, x, weights)) is not None:
        return out
    x, weights, dtype = _operands(x, weights)
    if x.ndim != 4 or weights.ndim != 4:
        raise HalolabError(
            f"x must be (N, C, H, W) and weights (K, C / groups, R, S); their shapes are {x.shape} "
            f"and {weights.shape}. Add a missing axis with x[None]; for one plane use correlate."
        )
    (N, C, H, W), (K, channels, R, S) = x.shape, weights.shape
    if isinstance(padding, str):
        padding = _named_padding(padding, (R, S), stride, dilation)
    layer = Layer(N, C, K, H, W, R, S, stride, padding, dilation, groups, dtype)
    if channels * groups != C:
        raise HalolabError(
            f"The weights have {channels} channels and groups={groups}, so x should have "
            f"{channels * groups} channels, not {C}. Is x channels-last? It must be (N, C, H, W)."
        )
    if devices is None:
        return _run(layer, x, weights, key)
    backend = backends.choose()
    numbers = check_devices(devices, backend)
    with on_gpu.explained_errors() if backend == "gpu" else nullcontext():
        pipeline = split(layer, numbers, backend)
        pipeline.x[...], pipeline.weights[...] = to_numpy(x), to_numpy(weights)
        return _like(x, pipeline.run().copy())


def correlate(x: Any, weights: Any) -> Any:
    """Slide a 1D or 2D filter over x: same size, zero ghost cells, the filter not flipped.

    NumPy or CuPy in, the same kind out. The centre of a filter is at its size // 2.
    """
    key = shortcuts.key_of(x, weights)
    if (out := shortcuts.take(key, x, weights)) is not None:
        return out
    x, weights, dtype = _operands(x, weights)
    if x.ndim not in (1, 2) or weights.ndim != x.ndim:
        raise HalolabError(
            f"x and weights must both be 1D or both 2D; their shapes are {x.shape} and "
            f"{weights.shape}. For channels or batches use conv2d."
        )
    radius = weights.shape[0] // 2
    if dtype == "float32" and weights.shape == (2 * radius + 1,) * x.ndim:
        if x.ndim == 1 and radius <= _MAX_RADIUS_1D:
            return _run(Signal(x.shape[0], radius), x, weights, key)
        if x.ndim == 2 and radius <= _MAX_RADIUS_2D and x.shape[0] <= 4 * MAX_GRID[1]:
            return _run(Image(x.shape[0], x.shape[1], radius), x, weights, key)
    # Anything else is a layer with one channel. An even filter gives a row or column too many.
    (H, W), (R, S) = (1, *x.shape)[-2:], (1, *weights.shape)[-2:]
    out = _run(Layer(1, 1, 1, H, W, R, S, padding=(R // 2, S // 2), dtype=dtype), x, weights)
    if is_cupy(out):
        return out[0, 0, :H, :W].reshape(x.shape).copy()
    return _like(x, np.ascontiguousarray(to_numpy(out)[0, 0, :H, :W]).reshape(x.shape))


def choose(problem: Problem, device: int | None) -> Choice:
    """The kernel for a problem on a GPU, or on the simulator if `device` is None."""
    if isinstance(problem, Layer):
        return tuning.by_rule(problem) if device is None else tuning.on_device(problem, device)
    return ("1d/registers.cu" if isinstance(problem, Signal) else "2d/registers.cu"), {}


def split(layer: Layer, devices: list[int], backend: str) -> Pipeline:
    if backend == "sim":
        simulator.check_array_bytes(layer.bytes)
    # Every share uses the whole batch's kernel, so that each sum is made in the same order.
    file, options = choose(layer, devices[0] if backend == "gpu" else None)

    def runner(share: Layer) -> Callable[[Any, Any, Any], Any]:
        if backend == "sim":
            return partial(_simulate, library_plan(file, share, **options))
        return _executable(
            share, file, tuple(options.items()), standin.array_module(backend).cuda.Device().id
        )

    return Pipeline(layer, devices, runner, backend)


def _operands(x: Any, weights: Any) -> tuple[Any, Any, str]:
    arrays = []
    for name, given in (("x", x), ("weights", weights)):
        try:
            array = given if is_on_device(given) else np.asarray(given)
        except (ValueError, TypeError, RuntimeError) as error:
            raise HalolabError(f"{name} must be a NumPy or CuPy array ({error}).") from None
        if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
            raise HalolabError(
                f"{name} holds {array.dtype}. It must hold real numbers, float32 or float64."
            )
        refuse_masked(name, given)
        if not array.size:
            raise HalolabError(f"{name} is empty: its shape is {array.shape}.")
        arrays.append(array)
    # The weights take x's precision. Small integers, as in a photograph, fit float32 exactly.
    return (
        arrays[0],
        arrays[1],
        "float64" if np.result_type(arrays[0].dtype, np.float32).itemsize == 8 else "float32",
    )


def _named_padding(name: str, size: Pair, stride: int | Pair, dilation: int | Pair) -> Pair:
    if name == "valid":
        return 0, 0
    rows, cols = ((n - 1) * d for n, d in zip(size, pair("dilation", dilation, 1), strict=True))
    if name != "same" or pair("stride", stride, 1) != (1, 1) or rows % 2 or cols % 2:
        raise HalolabError(
            f'padding={name!r} does not work here. Give numbers, "valid", or "same" with stride 1 '
            "and a filter that spans an odd number of cells."
        )
    return rows // 2, cols // 2


def _like(x: Any, result: Any) -> Any:
    """A NumPy result as the kind of array that x is, on x's device."""
    if not is_on_device(x):
        return result
    with x.device:
        return standin.array_module("gpu" if is_cupy(x) else "sim").asarray(result)


@lru_cache(maxsize=1024)
def _executable(
    problem: Problem, file: str, options: tuple[tuple[str, int], ...], device: int
) -> Executable:
    return Executable(library_plan(file, problem, **dict(options)))


def _simulate(chosen: Plan, x: Any, weights: Any, out: Any) -> None:
    out.set(chosen.run(x.get(), weights.get(), backend="sim"))


def _run(problem: Problem, x: Any, weights: Any, key: Hashable | None = None) -> Any:
    """With a key, later calls that have it too go straight to the kernels."""
    if is_on_device(x) and is_on_device(weights) and x.device.id != weights.device.id:
        raise HalolabError(
            f"x is on device {x.device.id} and weights on device {weights.device.id}. Copy one "
            "over."
        )
    if backends.choose() == "sim":
        simulator.check_array_bytes(problem.bytes)
        file, options = choose(problem, None)
        inputs = (
            to_numpy(a).reshape(s) for a, s in zip((x, weights), problem.input_shapes, strict=True)
        )
        return _like(x, library_plan(file, problem, **options).run(*inputs, backend="sim"))
    import cupy

    with on_gpu.explained_errors(), x.device if is_cupy(x) else cupy.cuda.Device() as device:
        file, options = choose(problem, device.id)
        run = _executable(problem, file, tuple(options.items()), device.id)
        x_there, weights_there = (
            cupy.asarray(a if is_cupy(a) else to_numpy(a), problem.dtype, order="C")
            for a in (x, weights)
        )
        if key is not None and x.dtype == weights.dtype == problem.dtype:
            shortcuts.keep(key, run, problem.output_shape)
        out = run(x_there, weights_there, cupy.empty(problem.output_shape, problem.dtype))
        return out if is_cupy(x) else _like(x, out.get())

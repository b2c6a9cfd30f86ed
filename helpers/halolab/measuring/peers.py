"""What the course's kernels are compared with. Each is checked, then timed, like a kernel."""

import importlib.util
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from halolab.base import installation
from halolab.base.errors import HalolabError
from halolab.library.functions import one_channel
from halolab.measuring import forms
from halolab.measuring.recording import Measurement
from halolab.measuring.workbench import Workbench, fastest
from halolab.problems.core import Copy, Image, Problem, Signal
from halolab.problems.filtering import Filtering
from halolab.problems.gradients import Gradient, GradientByInput
from halolab.problems.layer import Layer
from halolab.runtime import stopwatch

_CPU_PIECE = 1 << 15
_SHORT_CALL_US = 400
_TUNINGS = 5
NO_PYTORCH = (
    "cuDNN is reached through PyTorch, and no PyTorch with CUDA is installed. "
    f"On x86-64 Linux, `{installation.pip('install', installation.PYTORCH_12)}` brings one."
)


@dataclass(frozen=True)
class Peer:
    name: str
    problem: Problem
    measure: Callable[[Workbench], Measurement]
    on_cpu: bool = False
    needs_pytorch: bool = False
    code: str = ""  # a hash of our own kernels, if it runs any
    solves: tuple[Problem, ...] = ()  # what it asks of our library
    get_ready: Callable[[], object] = int  # whatever else is slow, and times nothing
    precision: str | None = None  # if it may round its operands

    def key(self) -> str:
        return f"{self.name} on {self.problem} {self.code}".strip()

    def is_other_version(self, key: str) -> bool:
        """Whether a key is this contestant's, but for the code of its kernels."""
        return bool(self.code) and key.rpartition(" ")[0] == f"{self.name} on {self.problem}"


def pytorch_versions() -> dict[str, str]:
    """Empty if there is no PyTorch that can reach cuDNN."""
    if importlib.util.find_spec("torch") is None:
        return {}
    import torch

    if not (torch.cuda.is_available() and torch.backends.cudnn.is_available()):
        return {}
    return {"PyTorch": str(torch.__version__), "cuDNN": str(torch.backends.cudnn.version())}


@cache
def load_cudnn() -> None:
    """Its first convolution in a process takes seconds, which can be spent ahead of any timing."""
    if pytorch_versions():
        import torch

        x = torch.ones(1, 8, 8, 8, device="cuda")
        torch.nn.functional.conv2d(x, x).cpu()


def device_copy(floats: int) -> Peer:
    """cudaMemcpy from device to device: the ceiling for anything that reads and writes an array."""

    def measure(bench: Workbench) -> Measurement:
        source, out = bench.inputs[0], bench.poisoned()

        def enqueue() -> Any:
            out.data.copy_from_device_async(source.data, source.nbytes)
            return out

        return bench.check_and_time("cudaMemcpy", enqueue)

    return Peer("cudaMemcpy", Copy(floats), measure)


def cupyx(problem: Signal | Image | Filtering, fft: bool = False) -> Peer:
    """cupyx.scipy.ndimage.correlate, writing into an existing array. With `fft`, cuFFT instead."""
    if fft:
        if not isinstance(problem, Signal | Image):
            raise HalolabError(f"fft=True needs a Signal or an Image, not {problem}.")
        return Peer("cuFFT through CuPy", problem, _time_fft)

    def measure(bench: Workbench) -> Measurement:
        from cupyx.scipy import ndimage

        call = partial(ndimage.correlate, *bench.inputs, output=bench.poisoned(), mode="constant")
        return bench.check_and_time("cupyx", call)

    return Peer("cupyx.scipy.ndimage", problem, measure)


def by_fft(x: Any, weights: Any, xp: Any) -> Callable[[], Any]:
    """A call that transforms both arrays, multiplies, and transforms back. `xp` is their module."""
    from scipy.fft import next_fast_len

    sides = list(zip(x.shape, weights.shape, strict=True))
    shape = [next_fast_len(side + taps - 1, real=True) for side, taps in sides]
    same = tuple(slice(taps // 2, taps // 2 + side) for side, taps in sides)
    axes, flipped = tuple(range(x.ndim)), xp.flip(weights).copy()

    def correlate() -> Any:
        product = xp.fft.rfftn(x, shape, axes) * xp.fft.rfftn(flipped, shape, axes)
        return xp.fft.irfftn(product, shape, axes)[same]

    return correlate


def _time_fft(bench: Workbench) -> Measurement:
    """The checked call makes cuFFT's plans, so making them is not timed. No graph is used."""
    import cupy

    enqueue = by_fft(bench.inputs[0], bench.inputs[1], cupy)
    error = bench.checked_error("cuFFT", enqueue(), slack=16)
    times = stopwatch.replay_microseconds(enqueue, cupy.cuda.get_current_stream(), 1)
    return Measurement.of(times, error=error)


def one_cpu_core(problem: Signal) -> Peer:
    """scipy.ndimage.correlate1d, a compiled loop on one core, in pieces that fit the cache."""

    def measure(bench: Workbench) -> Measurement:
        import cupy
        from scipy import ndimage

        out = np.full(problem.output_shape, np.nan, problem.dtype)
        (x, weights), times, radius = bench.host_inputs, [], problem.radius
        for _ in range(5):
            began = time.perf_counter()
            for first in range(0, problem.n, _CPU_PIECE):
                start = max(0, first - radius)
                piece = ndimage.correlate1d(
                    x[start : first + _CPU_PIECE + radius], weights, mode="constant"
                )
                out[first : first + _CPU_PIECE] = piece[first - start :][:_CPU_PIECE]
            times.append(1e6 * (time.perf_counter() - began))
        bench.check("scipy", cupy.asarray(out))
        return Measurement.of(times)

    return Peer("scipy.ndimage.correlate1d", problem, measure, on_cpu=True)


def cudnn(
    problem: Layer | Signal | Image,
    tf32: bool = False,
    precision: str | None = None,
    layout: str | None = None,
) -> Peer:
    """PyTorch's conv2d with cuDNN's autotuner on. `tf32=True` is `precision="tf32"`.

    `layout` is "nchw", "channels_last", or None for the faster. The tensors have that layout, and
    for "float16" that type, beforehand: converting them is not counted against cuDNN.
    """
    problem, form = forms.checked(problem, precision or ("tf32" if tf32 else None), layout)
    if form.precision == "float16" and problem.dtype != "float32":
        raise HalolabError(f'precision="float16" needs a float32 problem, not {problem}.')

    def measure(bench: Workbench) -> Measurement:
        def run(layout: str) -> Measurement:
            return best_tuning(partial(_one_tuning, bench, form, layout), form.precision == "tf32")

        return bench.best_layout(f"cuDNN {form.precision}", form.layouts, run)

    return Peer(form.label("cuDNN"), problem, measure, needs_pytorch=True, precision=form.precision)


def cudnn_gradient(problem: Gradient) -> Peer:
    """One gradient from PyTorch's convolution_backward, in NCHW with TF32 allowed."""
    layer, by_input = problem.layer, isinstance(problem, GradientByInput)
    settings = None, layer.stride, layer.padding, layer.dilation, False, (0, 0), layer.groups

    def one_tuning(bench: Workbench) -> Measurement:
        import cupy
        import torch

        first, second = map(torch.from_dlpack, bench.inputs)
        unread = first.new_empty(problem.output_shape)
        arrays = (first, unread, second) if by_input else (second, first, unread)

        def call() -> Any:
            wanted = by_input, not by_input, False
            return torch.ops.aten.convolution_backward(*arrays, *settings, wanted)[not by_input]

        error = bench.checked_error("cuDNN", cupy.from_dlpack(call()), slack=1)
        return Measurement.of(pytorch_microseconds(call), error=error)

    def measure(bench: Workbench) -> Measurement:
        return best_tuning(partial(one_tuning, bench), allow_tf32=True)

    return Peer("cuDNN", problem, measure, needs_pytorch=True)


def best_tuning(measure: Callable[[], Measurement], allow_tf32: bool) -> Measurement:
    """On short calls cuDNN's autotuner has noisy timings, so it gets several tries.

    It remembers its choice for each thread, so each try has a new one.
    """
    import cupy
    import torch

    device, runs = cupy.cuda.Device(), []
    flags = {"benchmark": True, "benchmark_limit": 0, "allow_tf32": allow_tf32}
    with torch.backends.cudnn.flags(enabled=True, **flags):
        for _ in range(_TUNINGS):
            with ThreadPoolExecutor(1, initializer=device.use) as thread:
                runs.append(thread.submit(measure).result())
            if fastest(runs).median_us > _SHORT_CALL_US:
                break
    torch.cuda.empty_cache()
    return fastest(runs)


def pytorch_microseconds(call: Callable[[], object]) -> list[float]:
    """As stopwatch.microseconds, in a graph of PyTorch's."""
    import cupy
    import torch

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(stopwatch.LAUNCHES):
            call()
    return stopwatch.replay_microseconds(graph.replay, cupy.cuda.Stream.null, stopwatch.LAUNCHES)


def _one_tuning(bench: Workbench, form: forms.Form, layout: str) -> Measurement:
    import cupy
    import torch

    problem = bench.problem
    layer = problem if isinstance(problem, Layer) else one_channel(problem.input_shapes)
    dtype = getattr(torch, form.dtype(problem))
    memory_format = torch.contiguous_format if layout == "nchw" else torch.channels_last
    x, weights, *others = (
        torch.from_dlpack(array).reshape(shape).to(dtype)
        for array, shape in zip(bench.inputs, layer.input_shapes, strict=True)
    )
    x, weights = (each.to(memory_format=memory_format) for each in (x, weights))
    convolve = partial(torch.nn.functional.conv2d, x, weights, *others, **forms.settings(layer))
    output = cupy.from_dlpack(convolve()).reshape(problem.output_shape)
    # At full precision, cuDNN may still choose Winograd or FFT.
    error = bench.checked_error("cuDNN", output, form.slack(problem, exact=16))
    times = pytorch_microseconds(convolve)
    return Measurement.of(times, error=error, settings=forms.LAYOUTS[layout])

"""What the course's kernels are compared with. Each is checked, then timed, like a kernel."""

import importlib.util
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from halolab import installation
from halolab.convolution.layer import Layer
from halolab.convolution.problems import Copy, Image, Problem, Signal
from halolab.measuring.workbench import Workbench
from halolab.runtime import stopwatch

_CPU_PIECE = 1 << 15
_TINY_LAYER_FLOPS = 2 * 10**8
NO_PYTORCH = (
    "cuDNN is reached through PyTorch, and no PyTorch with CUDA is installed. "
    f"On x86-64 Linux, `{installation.pip('install', installation.PYTORCH_12)}` brings one."
)


@dataclass(frozen=True)
class Peer:
    name: str
    problem: Problem
    measure: Callable[[Workbench], list[float]]
    on_cpu: bool = False
    needs_pytorch: bool = False
    code: str = ""  # a hash of our own kernels, if it runs any

    def key(self) -> str:
        return f"{self.name} on {self.problem} {self.code}".strip()


def pytorch_versions() -> dict[str, str]:
    """Empty if there is no PyTorch that can reach cuDNN."""
    if importlib.util.find_spec("torch") is None:
        return {}
    import torch

    if not (torch.cuda.is_available() and torch.backends.cudnn.is_available()):
        return {}
    return {"PyTorch": str(torch.__version__), "cuDNN": str(torch.backends.cudnn.version())}


def device_copy(floats: int) -> Peer:
    """cudaMemcpy from device to device: the ceiling for anything that reads and writes an array."""

    def measure(bench: Workbench) -> list[float]:
        source, out = bench.inputs[0], bench.poisoned()

        def enqueue() -> Any:
            out.data.copy_from_device_async(source.data, source.nbytes)
            return out

        return bench.check_and_time("cudaMemcpy", enqueue)

    return Peer("cudaMemcpy", Copy(floats), measure)


def cupyx(problem: Signal | Image) -> Peer:
    """cupyx.scipy.ndimage.correlate, writing into an existing array."""

    def measure(bench: Workbench) -> list[float]:
        from cupyx.scipy import ndimage

        call = partial(ndimage.correlate, *bench.inputs, output=bench.poisoned(), mode="constant")
        return bench.check_and_time("cupyx", call)

    return Peer("cupyx.scipy.ndimage", problem, measure)


def one_cpu_core(problem: Signal) -> Peer:
    """scipy.ndimage.correlate1d, a compiled loop on one core, in pieces that fit the cache."""

    def measure(bench: Workbench) -> list[float]:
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
        return times

    return Peer("scipy.ndimage.correlate1d", problem, measure, on_cpu=True)


def cudnn(problem: Layer | Signal | Image, tf32: bool = False) -> Peer:
    """PyTorch's conv2d with cuDNN's autotuner on, in the faster of NCHW and channels-last.

    The tensors are in that layout beforehand: converting them is not counted against cuDNN.
    """
    if isinstance(problem, Layer):
        layer = problem
    else:
        (H, W), (R, S) = ((1, *shape)[-2:] for shape in problem.input_shapes)
        layer = Layer(1, 1, 1, H, W, R, S, padding=(R // 2, S // 2))

    def measure(bench: Workbench) -> list[float]:
        import cupy
        import torch

        device = cupy.cuda.Device()

        def in_layout(layout: Any) -> list[float]:
            device.use()  # a new thread starts on device 0
            x, weights = (
                torch.from_dlpack(a).reshape(shape).to(memory_format=layout)
                for a, shape in zip(bench.inputs, layer.input_shapes, strict=True)
            )
            settings = (layer.stride, layer.padding, layer.dilation, layer.groups)
            convolve = partial(torch.nn.functional.conv2d, x, weights, None, *settings)
            # TF32 keeps 10 of float32's 23 fraction bits; cuDNN may also choose Winograd or FFT.
            bench.check(
                "cuDNN",
                cupy.from_dlpack(convolve()).reshape(problem.output_shape),
                slack=2**13 / problem.terms**0.5 if tf32 else 16,
            )
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                for _ in range(stopwatch.LAUNCHES):
                    convolve()
            return stopwatch.replay_microseconds(
                graph.replay, cupy.cuda.Stream.null, stopwatch.LAUNCHES
            )

        with torch.backends.cudnn.flags(
            enabled=True, benchmark=True, benchmark_limit=0, allow_tf32=tf32
        ):
            # On tiny layers the autotuner's own timings are noisy, so it gets several tries. It
            # remembers its choice for each thread, so each try has a new one.
            tries = 5 if problem.flops < _TINY_LAYER_FLOPS else 1
            times = []
            for layout in (torch.contiguous_format, torch.channels_last) * tries:
                with ThreadPoolExecutor(1) as thread:
                    times.append(thread.submit(in_layout, layout).result())
        torch.cuda.empty_cache()
        return min(times, key=lambda each: float(np.median(each)))

    return Peer("cuDNN, TF32" if tf32 else "cuDNN", problem, measure, needs_pytorch=True)

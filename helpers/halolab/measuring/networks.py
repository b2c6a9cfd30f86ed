"""Whole networks as contestants: PyTorch eager, torch.compile, and our backend for it."""

import copy
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from halolab.base import children, workers
from halolab.base.errors import HalolabError
from halolab.measuring import own, peers
from halolab.measuring.network_work import (
    FIRST_PASS,
    INFERENCE,
    LATER_PASS,
    TRAINING,
    NetworkWork,
)
from halolab.measuring.peers import Peer
from halolab.measuring.recording import Measurement
from halolab.measuring.workbench import Workbench
from halolab.measuring.workloads import WORKLOADS
from halolab.problems.core import Problem
from halolab.problems.gradients import GradientByFilter, GradientByInput
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime import stopwatch

OURS, EAGER, COMPILED = "halolab", "PyTorch eager", "torch.compile"
_REPLAYS = 15
_CACHES = "CUPY_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"
_BACKENDS = {OURS: "halolab", COMPILED: "inductor"}


def lack() -> str:
    """Why no network can be timed on this GPU, if that is so."""
    if not peers.pytorch_versions():
        return "they need PyTorch with CUDA, 2.9 or later, and torchvision"
    import torch

    if torch.__version__ < "2.9":  # it compares as a version
        return f"they need PyTorch 2.9 or later, and this is {torch.__version__}"
    if importlib.util.find_spec("torchvision") is None:
        return "they come from torchvision, which is not installed"
    return ""


def contestant(who: str, work: NetworkWork) -> Peer:
    code = own.code_of(*_typical_layers(work)) if who == OURS else ""
    if work.work in (FIRST_PASS, LATER_PASS):
        return Peer(who, work, partial(_time_a_start, who, work), needs_pytorch=True, code=code)
    run = NetworkRun(who, work)
    return Peer(who, work, run.measure, needs_pytorch=True, code=code, get_ready=run.compile)


def _typical_layers(work: NetworkWork) -> list[Problem]:
    """Their kernels stand for the network's in its key, which must be found without PyTorch."""
    dtype = "float32" if work.precision == "tf32" else "float16"
    form = {"precision": "tf32" if dtype == "float32" else dtype, "dtype": dtype}
    layers = [
        TensorLayer.of(each, channels_last=True, **form)
        for name, each in WORKLOADS.items()
        if name.startswith("resnet") and isinstance(each, Layer)
    ]
    kinds = (GradientByInput, GradientByFilter) if work.work == TRAINING else ()
    return [*layers, *(kind(layer) for kind in kinds for layer in layers)]


class _NotYet(BaseException):
    """Leaves a call of a network once it is compiled, before any of it runs."""


class NetworkRun:
    """`compile` keeps nothing that depends on a time, so other processes may use the GPU meanwhile.

    cuDNN, Inductor and our library all tune by timing kernels, which happens in `measure`.
    """

    def __init__(self, who: str, work: NetworkWork, device: str = "cuda") -> None:
        self._who, self._work, self._device = who, work, device
        self._ready: tuple[Any, Any] | None = None
        self._may_run = False

    def compile(self) -> tuple[Any, Any]:
        """The model and its batch. PyTorch's has batch norm folded, which we do in every call."""
        import torch
        from torch._functorch import config as autograd_config
        from torch.fx.experimental.optimization import fuse

        if self._ready:
            return self._ready
        model, x = self._work.model_and_batch(self._device)
        if self._work.work == INFERENCE and self._who != OURS:
            model = fuse(model)
        dtype = torch.float16 if self._work.precision == "float16" else torch.float32
        model, x = (each.to(dtype=dtype, memory_format=torch.channels_last) for each in (model, x))
        if self._who == EAGER:
            self._load_cudnn(copy.deepcopy(model), x)
        else:
            model = torch.compile(model, backend=self._backend, dynamic=False, fullgraph=True)
            with (
                autograd_config.patch(force_non_lazy_backward_lowering=True),
                suppress(_NotYet),
            ):
                self._work.passes(model, x)
        self._ready = model, x
        return self._ready

    def _load_cudnn(self, model: Any, x: Any) -> None:
        """Its autotuner takes most of its time to load kernels. Its choices end with the thread."""
        import torch

        def passes() -> None:
            with torch.autograd.set_multithreading_enabled(False):
                self._work.passes(model, x)

        with _autotuning(), ThreadPoolExecutor(1) as thread:
            thread.submit(passes).result()
        torch.cuda.empty_cache()

    def _backend(self, module: Any, inputs: list[Any]) -> Callable[..., Any]:
        from torch import _inductor as inductor

        from halolab.pytorch import backend, preparing

        compiled = (backend.compile_graph if self._who == OURS else inductor.compile)(
            module, inputs
        )
        preparing.wait()

        def run(*arguments: Any) -> Any:
            if not self._may_run:
                raise _NotYet
            return compiled(*arguments)

        return run

    def checked_error(self) -> float:
        model, x = self.compile()
        self._may_run = True
        expected = self._work.reference(*self._work.model_and_batch(self._device))
        return self._work.checked_error(self._who, self._work.results(model, x), expected)

    def measure(self, bench: Workbench) -> Measurement:
        import torch

        try:
            self.compile()
            with _autotuning():
                return self._check_and_time()
        finally:
            self._ready, self._may_run = None, False
            torch.cuda.empty_cache()

    def _check_and_time(self) -> Measurement:
        import cupy
        import torch

        model, x = self.compile()
        optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, fused=True)

        def step() -> None:
            self._work.passes(model, x)
            if self._work.work == TRAINING:
                optimizer.step()

        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):  # autograd keeps to the stream of its first pass
            error = self.checked_error()
            step()
            step()
        with torch.cuda.graph(graph, stream=stream):
            step()
        times = stopwatch.replay_microseconds(graph.replay, cupy.cuda.Stream.null, 1, _REPLAYS)
        return Measurement.of(times, error=error)


def _autotuning() -> Any:
    import torch

    return torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=True)


def _time_a_start(who: str, work: NetworkWork, bench: Workbench) -> Measurement:
    return _starts(who, replace(work, work=FIRST_PASS))[work.work]


@lru_cache(maxsize=2)
def _starts(who: str, work: NetworkWork) -> dict[str, Measurement]:
    """The first process finds every cache empty, and the later one finds what that left."""
    script = Path(__file__).with_name("first_pass.py")
    command = [sys.executable, "-P", str(script), work.network, _BACKENDS[who]]
    found = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings = {name: os.path.join(folder, name) for name in _CACHES} | {workers.CORES: ""}
        for which in FIRST_PASS, LATER_PASS:
            with children.started(command, settings, stdout=subprocess.PIPE) as child:
                if not (answer := child.stdout and child.stdout.readline()):
                    raise HalolabError(f"{who}'s process ended with status {child.wait()}.")
            seconds, error = json.loads(answer)
            error = work.accepted(who, "the output", error)
            found[which] = Measurement.of([1e6 * seconds], error=error)
    return found

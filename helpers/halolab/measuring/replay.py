"""Time a list of launches and copies on the GPU, when whoever wrote the kernels is not trusted.

Every run starts from the same memory and is checked, so none can live off the run before it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.runtime import on_gpu, stopwatch
from halolab.runtime.launch import Launch
from halolab.simulator.memory import POISON, as_struct
from halolab.simulator.values import Array, Struct, with_pointers

# Setting this much empties the cache, and keeps the GPU busy while the host queues what is timed.
_FLUSH_BYTES = 256 << 20


@dataclass(eq=False)
class Storage:
    """An allocation."""

    size: int
    first: Array | None = None  # its bytes at the start; otherwise they are garbage


class Spot(NamedTuple):
    within: Storage | str  # or a __constant__ or __device__ variable, by its PTX name
    offset: int = 0


class KernelStep(NamedTuple):
    launch: Launch
    arguments: Sequence[Struct[Spot]]  # in place of its own


class CopyStep(NamedTuple):
    to: Spot
    source: Spot | int  # or the value of each byte
    size: int


class Script(NamedTuple):
    steps: Sequence[KernelStep | CopyStep]
    outputs: Sequence[Storage]


def of_launch(launch: Launch, outputs: Sequence[int]) -> Script:
    """`outputs` are positions among its arrays."""
    held = {array: Storage(array.data.size, array.data) for array in launch.arrays}
    arguments = [
        Struct(each.data, {at: Spot(held[array]) for at, array in each.pointers.items()})
        for each in map(as_struct, launch.arguments)
    ]
    return Script([KernelStep(launch, arguments)], [held[launch.arrays[at]] for at in outputs])


def microseconds(script: Script, check: Callable[[list[Array]], None]) -> list[float]:
    """The time of each run. `check` gets its outputs, as bytes, and raises if they are wrong."""
    import cupy

    stream, times = cupy.cuda.Stream(non_blocking=True), []
    with on_gpu.on_stream(stream):
        loaded = _LoadedScript(script, cupy, stream)
        flush = cupy.empty(_FLUSH_BYTES, np.uint8)
        stream.begin_capture()
        try:
            for enqueue in loaded.steps:
                enqueue()
        finally:
            graph = stream.end_capture()
        for _ in range(1 + stopwatch.REPLAYS):
            start, end = cupy.cuda.Event(), cupy.cuda.Event()
            loaded.reset()
            cupy.cuda.runtime.memsetAsync(flush.data.ptr, 0, _FLUSH_BYTES, stream.ptr)
            start.record(stream)
            graph.launch(stream)
            end.record(stream)
            stream.synchronize()
            check([loaded.memory[output].get() for output in script.outputs])
            times.append(1000 * cupy.cuda.get_elapsed_time(start, end))
    return times[1:]  # the first loads the graph


class _LoadedScript:
    def __init__(self, script: Script, cupy: Any, stream: Any) -> None:
        self._cupy, self._stream = cupy, stream
        self.memory: dict[Storage, Any] = {}
        for output in script.outputs:
            self._address(Spot(output))
        kernels = {
            at: self._load(step)
            for at, step in enumerate(script.steps)
            if isinstance(step, KernelStep)
        }
        self._kernels = list(kernels.values())
        for _, launch in self._kernels:
            for name, variable in launch.entry.program.variables.items():
                if variable.space == "global" and len(self._addresses(Spot(name))) > 1:
                    raise HalolabError("Its templates share a __device__ variable.")
        self.steps: list[Callable[[], object]] = []
        for at, step in enumerate(script.steps):
            if isinstance(step, CopyStep):
                self.steps += self._copies(step)
            else:
                self.steps.append(partial(kernels[at][0].enqueue, []))

    def reset(self) -> None:
        for storage, array in self.memory.items():
            if storage.first is None:
                runtime = self._cupy.cuda.runtime
                runtime.memsetAsync(array.data.ptr, POISON, storage.size, self._stream.ptr)
            else:
                array.set(storage.first)
        for loaded, launch in self._kernels:
            loaded.set_variables(launch.variables)

    def _load(self, step: KernelStep) -> tuple[on_gpu.LoadedLaunch, Launch]:
        arguments = [
            with_pointers(each.data, {at: self._address(to) for at, to in each.pointers.items()})
            for each in step.arguments
        ]
        launch = replace(step.launch, backend="gpu", arguments=list(arguments), resident=())
        return on_gpu.LoadedLaunch(launch), launch

    def _address(self, spot: Spot) -> int:
        if isinstance(spot.within, str):
            raise HalolabError("Its host code uses the address of a device variable.")
        if spot.within not in self.memory:
            self.memory[spot.within] = self._cupy.empty(spot.within.size, np.uint8)
        return self.memory[spot.within].data.ptr + spot.offset

    def _addresses(self, spot: Spot) -> list[int]:
        """Kernels may be in several modules, which each have a copy of a variable."""
        if isinstance(spot.within, Storage):
            return [self._address(spot)]
        starts = {loaded.address_of(spot.within) for loaded, _ in self._kernels}
        return [start + spot.offset for start in starts if start]

    def _copies(self, step: CopyStep) -> Iterator[Callable[[], object]]:
        runtime, stream = self._cupy.cuda.runtime, self._stream.ptr
        for to in self._addresses(step.to):
            if isinstance(step.source, int):
                yield partial(runtime.memsetAsync, to, step.source, step.size, stream)
            else:
                source, kind = self._address(step.source), runtime.memcpyDefault
                yield partial(runtime.memcpyAsync, to, source, step.size, kind, stream)

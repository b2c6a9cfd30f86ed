"""Note some launches once, and replay them on the GPU with next to no Python."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from halolab.compiling import layouts
from halolab.runtime import on_gpu
from halolab.runtime.launch import Launch
from halolab.runtime.routing import routed

Result = TypeVar("Result")


def note(work: Callable[[], Result]) -> tuple[list[Launch], Result]:
    """The launches that `work` asks for, none of them run, and what it returns."""
    launches: list[Launch] = []
    with routed(receive=launches.append):
        return launches, work()


def enqueuer(launches: Sequence[Launch]) -> Callable[[], None]:
    """A function that puts the launches in the current stream. It keeps their arrays alive."""
    loaded = [
        (on_gpu.LoadedLaunch(launch), [on_gpu.upload(launch, array) for array in launch.arrays])
        for launch in launches
    ]

    def enqueue() -> None:
        for launch, arrays in loaded:
            launch.enqueue(arrays)

    return enqueue


def sets_variables(launch: Launch) -> bool:
    """Whether the host filled a variable for it, which a replay would not do again."""
    initial = layouts.lasting_variables(launch.compiled.program)
    return not all(
        np.array_equal(now, initial.get(name, ())) for name, now in launch.variables.items()
    )


def replayed(work: Callable[[], Result]) -> Callable[[], Result]:
    """Like `work`, from a CUDA graph. Work that fills constant memory is left as it is."""
    import cupy

    launches, result = note(work)
    if any(map(sets_variables, launches)):
        return work
    enqueue, stream = enqueuer(launches), cupy.cuda.Stream(non_blocking=True)
    with on_gpu.on_stream(stream):
        stream.begin_capture()
        try:
            enqueue()
        finally:
            graph = stream.end_capture()

    def replay(kept_alive: Any = enqueue) -> Result:
        graph.launch(cupy.cuda.get_current_stream())
        return result

    return replay

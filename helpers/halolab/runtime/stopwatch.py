"""Time work on the GPU, without the time that Python takes to ask for it."""

import time
from collections.abc import Callable
from typing import Any

from halolab.runtime import on_gpu

METHOD = (
    "CUDA events around replays of a CUDA graph of up to 10 launches, after a warm-up; "
    "median, fastest and slowest of 7 replays; random data, checked against float64 first"
)
LAUNCHES = 10
REPLAYS = 7
_GRAPH_SECONDS = 0.01  # slow kernels get fewer launches per graph


def microseconds(enqueue: Callable[[], object], replays: int = REPLAYS) -> list[float]:
    """The time of one call of `enqueue`, once for each replay."""
    import cupy

    cupy.cuda.Device().synchronize()
    stream = cupy.cuda.Stream(non_blocking=True)
    with on_gpu.on_stream(stream):
        for _ in range(2):  # the first call may compile and allocate
            began = time.perf_counter()
            enqueue()
            stream.synchronize()
        launches = max(1, min(LAUNCHES, int(_GRAPH_SECONDS / (time.perf_counter() - began))))
        stream.begin_capture()
        try:
            for _ in range(launches):
                enqueue()
        finally:
            graph = stream.end_capture()
        return replay_microseconds(lambda: graph.launch(stream), stream, launches, replays)


def replay_microseconds(
    replay: Callable[[], object], stream: Any, launches: int, replays: int = REPLAYS
) -> list[float]:
    """Replays are queued back to back, so that the GPU does not wait for the host between them."""
    import cupy

    events = [cupy.cuda.Event() for _ in range(replays + 1)]
    replay()
    replay()
    events[0].record(stream)
    for event in events[1:]:
        replay()
        event.record(stream)
    stream.synchronize()
    spans = map(cupy.cuda.get_elapsed_time, events, events[1:])
    return [1000 * milliseconds / launches for milliseconds in spans]

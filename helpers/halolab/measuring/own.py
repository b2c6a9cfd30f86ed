"""halolab's public functions as contestants, called exactly as a user calls them."""

import hashlib
from typing import Any

from halolab.convolution.layer import Layer
from halolab.convolution.planner import library_plan
from halolab.convolution.problems import Image, Problem, Signal
from halolab.measuring.peers import Peer
from halolab.measuring.workbench import Workbench
from halolab.ops import functions, tuning
from halolab.ops.choice import candidates
from halolab.ops.devices import PHASES

_TRANSFER_RUNS = 51  # the link to the host is shared, and far noisier than a kernel


def _code(problem: Problem) -> str:
    """Changes when any kernel that could be chosen does."""
    choices = (
        candidates(problem, tuning.SIMULATED_PROCESSORS)
        if isinstance(problem, Layer)
        else [functions.choose(problem, None)]
    )
    keys = "".join(library_plan(file, problem, **options).key() for file, options in choices)
    return hashlib.sha256(keys.encode()).hexdigest()[:12]


def tuned(problem: Layer | Signal | Image) -> Peer:
    """halolab.conv2d or halolab.correlate on CuPy arrays, filter preparation included."""

    def measure(bench: Workbench) -> list[float]:
        import cupy

        def enqueue() -> Any:
            if not isinstance(p := problem, Layer):
                return functions.correlate(*bench.inputs)
            x, weights = bench.inputs
            return functions.conv2d(x, weights, p.stride, p.padding, p.dilation, p.groups)

        file, options = functions.choose(problem, cupy.cuda.Device().id)
        bench.remark = " ".join(
            [f": {file}", *(f"{name}={value}" for name, value in options.items())]
        )
        # The output comes from CuPy's pool, where an earlier contestant's right answer may lie.
        cupy.get_default_memory_pool().free_all_blocks()
        bench.poisoned()
        return bench.check_and_time("halolab", enqueue)

    return Peer("halolab", problem, measure, code=_code(problem))


def split(layer: Layer, streams: int) -> Peer:
    """From pinned host memory to pinned host memory, in `streams` shares on the current GPU."""

    def measure(bench: Workbench) -> list[float]:
        import cupy

        pipeline = functions.split(layer, [cupy.cuda.Device().id] * streams, "gpu")
        pipeline.x[...], pipeline.weights[...] = bench.host_inputs
        pipeline.out[...] = float("nan")
        bench.check("The split batch", cupy.asarray(pipeline.run()))

        def timeline() -> list[list[float]]:
            events: list[Any] = []
            pipeline.run(lambda stream: events.append(stream.record(cupy.cuda.Event())))
            times = [round(1000 * cupy.cuda.get_elapsed_time(events[0], e), 1) for e in events]
            marks = len(PHASES) + 1
            return [times[first : first + marks] for first in range(0, len(times), marks)]

        def length(run: list[list[float]]) -> float:
            return max(share[-1] for share in run)

        for _ in range(_TRANSFER_RUNS):  # an idle link takes a while to come up to speed
            pipeline.run()
        runs = sorted((timeline() for _ in range(_TRANSFER_RUNS)), key=length)
        bench.timeline = runs[len(runs) // 2]
        return [length(run) for run in runs]

    return Peer(f"halolab in {streams} streams, with transfers", layer, measure, code=_code(layer))

"""Pick a layer's kernel: by timing the candidates once on a GPU, otherwise by rule."""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

from halolab.convolution.layer import Layer
from halolab.convolution.planner import library_plan
from halolab.ops.choice import Choice, candidates
from halolab.ops.executable import Executable
from halolab.runtime import stopwatch

SIMULATED_PROCESSORS = 132  # an H100's
_WORTH_TUNING_FLOPS = 5_000_000
_MAX_TUNING_BYTES = 1 << 30


def by_rule(layer: Layer, processors: int = SIMULATED_PROCESSORS) -> Choice:
    return candidates(layer, processors)[0]


@lru_cache(maxsize=1024)
def on_device(layer: Layer, device: int) -> Choice:
    import cupy

    with cupy.cuda.Device(device) as gpu:
        choices = candidates(layer, gpu.attributes["MultiProcessorCount"])
        worthwhile = layer.flops >= _WORTH_TUNING_FLOPS and layer.bytes <= _MAX_TUNING_BYTES
        if len(choices) == 1 or not worthwhile or os.environ.get("HALOLAB_AUTOTUNE") == "0":
            return choices[0]

        def build(choice: Choice) -> Executable:
            with cupy.cuda.Device(device):
                return Executable(library_plan(choice[0], layer, **choice[1]))

        with ThreadPoolExecutor(min(len(choices), os.cpu_count() or 1)) as compilers:
            executables = list(compilers.map(build, choices))
        # Varied values, because a GPU runs faster on zeros than it will on real data.
        shapes = (*layer.input_shapes, layer.output_shape)
        arrays = [cupy.empty(shape, layer.dtype) for shape in shapes]
        for array in arrays[:2]:
            cupy.sin(cupy.arange(array.size, dtype=layer.dtype), out=array.reshape(-1))
        times = [
            statistics.median(stopwatch.microseconds(partial(run, *arrays), 3))
            for run in executables
        ]
        return choices[times.index(min(times))]

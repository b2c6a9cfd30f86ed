"""Pick a layer's kernel: by timing the candidates once on a GPU, otherwise by rule."""

import math
import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

from halolab.library import cards
from halolab.library.cards import Card
from halolab.library.choice import Choice
from halolab.library.executable import Executable
from halolab.library.shortlist import plan_of, shortlist
from halolab.problems.layer import Layer
from halolab.runtime import stopwatch

SIMULATED_PROCESSORS = cards.H100.processors
_WORTH_TUNING_FLOPS = 5_000_000
_MAX_TUNING_BYTES = 1 << 30


def by_rule(layer: Layer, card: Card = cards.SIMULATOR) -> Choice:
    return shortlist(layer, card)[0]


@lru_cache(maxsize=1024)
def on_device(layer: Layer, device: int) -> Choice:
    import cupy

    choices = shortlist(layer, cards.of(device))
    worthwhile = layer.flops >= _WORTH_TUNING_FLOPS and layer.bytes <= _MAX_TUNING_BYTES
    if len(choices) == 1 or not worthwhile or os.environ.get("HALOLAB_AUTOTUNE") == "0":
        return choices[0]

    def build(choice: Choice) -> Executable:
        with cupy.cuda.Device(device):
            return Executable(plan_of(choice, layer))

    with ThreadPoolExecutor(min(len(choices), os.cpu_count() or 1)) as compilers:
        executables = list(compilers.map(build, choices))
    with cupy.cuda.Device(device):
        arrays = [_varied(shape, layer.dtype) for shape in layer.input_shapes]
        arrays.append(cupy.empty(layer.output_shape, layer.dtype))
        times = [_time(run, arrays) for run in executables]
    return choices[times.index(min(times))]


def _time(run: Executable, arrays: list[Any]) -> float:
    """Infinite if its scratch arrays do not fit. Their memory is not kept in any pool."""
    import cupy

    pool = cupy.cuda.MemoryPool()
    try:
        with cupy.cuda.using_allocator(pool.malloc):
            return statistics.median(stopwatch.microseconds(partial(run, *arrays), 3))
    except cupy.cuda.memory.OutOfMemoryError:
        return math.inf
    finally:
        pool.free_all_blocks()


def _varied(shape: tuple[int, ...], dtype: str) -> Any:
    """Like noise. Zeros would run too fast."""
    import cupy

    array = cupy.empty(shape, dtype)
    cupy.sin(cupy.arange(array.size, dtype="float32") ** 2, out=array.reshape(-1))
    return array

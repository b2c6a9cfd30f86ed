"""Host time of one conv2d call on a GPU, beside PyTorch's: python -m tools.host_time"""

import statistics
import time
from functools import partial

import cupy
import torch

import halolab
from halolab.library.kernel_files import plan_of
from halolab.library.tuning import choose
from halolab.measuring.workloads import WORKLOADS
from halolab.runtime.on_gpu import device_name

NAMES = "stem-1", "pointwise-1", "resnet-56", "resnet-14", "resnet-28-single"
BURSTS, CALLS = 101, 20


def contestants(layer):
    arrays = [cupy.asarray(array) for array in layer.random_inputs()]
    tensors, settings = list(map(torch.from_dlpack, arrays)), (layer.stride, layer.padding)
    return [
        partial(halolab.conv2d, *arrays, *settings),
        partial(halolab.conv2d, *tensors, *settings),
        partial(torch.nn.functional.conv2d, *tensors, None, *settings),
    ]


def burst(call):
    """It is short, so that the GPU's queue never fills and holds the host up."""
    call()
    cupy.cuda.Device().synchronize()
    began = time.perf_counter()
    for _ in range(CALLS):
        call()
    return 1e6 * (time.perf_counter() - began) / CALLS


calls = {name: contestants(WORKLOADS[name]) for name in NAMES}
# They take turns, since a host's speed drifts.
rounds = [{call: burst(call) for row in calls.values() for call in row} for _ in range(BURSTS)]

print(f"Median microseconds of host time for each call, with {device_name()}")
print("layer            launches  halolab on CuPy arrays  on tensors  PyTorch")
for name, row in calls.items():
    layer = WORKLOADS[name]
    launches = len(plan_of(choose(layer, cupy.cuda.Device().id), layer).launches)
    on_arrays, on_tensors, theirs = (statistics.median(r[call] for r in rounds) for call in row)
    print(f"{name:16} {launches:8} {on_arrays:23.1f} {on_tensors:11.1f} {theirs:8.1f}")

"""Host time of one conv2d call on a GPU, beside PyTorch's: python tests/host_time.py"""

import statistics
import time
from functools import partial

import cupy
import torch

import halolab
from halolab.convolution.layer import LAYERS
from halolab.runtime.on_gpu import device_name


def microseconds(call):
    """The median of short bursts, so that the GPU's queue never fills and holds the host up."""
    bursts = []
    for _ in range(51):
        cupy.cuda.Device().synchronize()
        began = time.perf_counter()
        for _ in range(20):
            call()
        bursts.append(1e6 * (time.perf_counter() - began) / 20)
    return statistics.median(bursts)


torch.backends.cudnn.benchmark = True
print(f"Microseconds of host time for each call, with {device_name()}")
for name in ("stem-1", "pointwise-1", "resnet-56", "resnet-14"):
    layer = LAYERS[name]
    arrays = [cupy.asarray(array) for array in layer.random_inputs()]
    settings = layer.stride, layer.padding
    ours = partial(halolab.conv2d, *arrays, *settings)
    theirs = partial(torch.nn.functional.conv2d, *map(torch.from_dlpack, arrays), None, *settings)
    print(f"{name:12} halolab {microseconds(ours):5.1f}   PyTorch {microseconds(theirs):5.1f}")

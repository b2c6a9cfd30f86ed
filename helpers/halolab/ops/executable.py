"""A plan loaded on one GPU, so that running it costs the host only microseconds.

This skips the argument checks of `Kernel`: the caller has made the arrays to fit the plan.
"""

from typing import Any

import numpy as np

from halolab.convolution.plans import CONSTANT_FILTER, Plan
from halolab.runtime import on_gpu


class Executable:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._steps = []
        self._constant = None
        for launch in plan.launches:
            text = launch.source().text
            module, function = on_gpu.load(text, launch.function)
            if CONSTANT_FILTER in text:
                self._constant = module.get_global(CONSTANT_FILTER)
            sizes = [on_gpu.by_value(np.int32(size).tobytes()) for size in plan.problem.sizes]
            self._steps.append((function, launch, sizes[: launch.sizes]))

    def __call__(self, x: Any, weights: Any, out: Any) -> Any:
        """Enqueue the work on the current stream, and return `out`."""
        import cupy

        arrays = {"in": x, "filter": weights, "out": out}
        for name, length in self.plan.scratch.items():
            arrays[name] = cupy.empty(length, out.dtype)
        if self._constant is not None:
            on_gpu.wait_for_last_user(self._constant.ptr)
            self._constant.copy_from_device_async(weights.data, weights.nbytes)
        for function, launch, sizes in self._steps:
            args = (*(arrays[name] for name in launch.arrays), *sizes)
            function(launch.grid, launch.block, args, shared_mem=launch.shared_mem)
        return out

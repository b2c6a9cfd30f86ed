"""What the choice of a kernel needs to know of a GPU."""

from dataclasses import dataclass
from functools import cache

from halolab.problems.core import Problem
from halolab.problems.tensor_layer import TensorLayer

_FIRST_WITH = {"float16": 75, "tf32": 80}  # the compute capability whose mma.sync we need
_RESERVED_BYTES = 1024  # of shared memory, that the driver keeps for each block


@dataclass(frozen=True)
class Card:
    processors: int
    capability: int  # times ten
    shared_bytes: int  # of a multiprocessor

    @property
    def has_wgmma(self) -> bool:
        return self.capability == 90

    def supports(self, problem: Problem) -> bool:
        precision = problem.precision if isinstance(problem, TensorLayer) else None
        return not precision or self.capability >= _FIRST_WITH[precision]

    def room(self, blocks: int) -> int:
        """The shared memory of each, if a multiprocessor is to hold so many blocks."""
        return self.shared_bytes // blocks - _RESERVED_BYTES


H100 = Card(132, 90, 228 << 10)
SIMULATOR = Card(132, 80, 48 << 10)  # it runs no wgmma


@cache
def of(device: int | None) -> Card:
    """None stands for the simulator."""
    if device is None:
        return SIMULATOR
    import cupy

    gpu = cupy.cuda.Device(device)
    processors = gpu.attributes["MultiProcessorCount"]
    shared_bytes = gpu.attributes["MaxSharedMemoryPerMultiprocessor"]
    return Card(processors, int(gpu.compute_capability), shared_bytes)

"""The CUDA runtime's functions. Each takes the device and the words that the program sent."""

from halolab.programs.calls import allocation, copies, launches, queries, streams
from halolab.programs.calls.registry import HANDLERS, SURVIVE_FAULTS

__all__ = ["HANDLERS", "SURVIVE_FAULTS", "allocation", "copies", "launches", "queries", "streams"]

RUNTIME_CALLS = frozenset(name for name in HANDLERS if name.startswith("cuda"))

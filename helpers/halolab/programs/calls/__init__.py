"""The CUDA runtime's functions. Each takes the device and the words that the program sent."""

# Importing these registers their handlers.
from halolab.programs.calls import allocation, copies, launches, queries, streams  # noqa: F401
from halolab.programs.calls.registry import HANDLERS

RUNTIME_CALLS = frozenset(name for name in HANDLERS if name.startswith("cuda"))

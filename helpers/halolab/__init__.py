"""The helpers of the halolab course: run, count and check CUDA kernels with or without a GPU."""

from halolab.errors import HalolabError
from halolab.runtime.module import load

__all__ = ["HalolabError", "load"]

"""Decide whether kernels run on a GPU or on the simulator."""

import os
import shutil
import warnings
from contextvars import ContextVar
from functools import cache
from typing import Literal, NamedTuple

from halolab.base import installation
from halolab.base.errors import HalolabError
from halolab.runtime import gpu_faults
from halolab.runtime.gpu_faults import Fault

Backend = Literal["gpu", "sim"]
preferred: ContextVar[Backend | None] = ContextVar("preferred", default=None)  # over the variable


class Availability(NamedTuple):
    usable: bool
    reason: str
    remedy: str = ""


_NEEDS_A_DRIVER = (
    "You need an NVIDIA GPU and its driver, so that nvidia-smi works. "
    "With those, `halolab doctor` names the next step."
)
_NO_DEVICE = "Check that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it."


@cache
def gpu_availability() -> Availability:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import cupy

            if not cupy.is_available():
                cupy.cuda.runtime.getDeviceCount()  # raises the error that is_available swallows
                return Availability(False, "CuPy is installed but finds no GPU", _NO_DEVICE)
            cupy.zeros(1).__iadd__(1).get()  # compiles and runs a kernel
    except Exception as error:  # CuPy has many ways to say that a driver or library is missing
        return Availability(False, *_explain(error))
    return Availability(True, "CuPy found a GPU and ran a kernel on it")


def _explain(error: Exception) -> Fault:
    no_cupy = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
    if not (installation.driver_version() or shutil.which("nvidia-smi")):
        also = " and CuPy is not installed" if no_cupy else ""
        return Fault(f"no NVIDIA driver was found{also}", _NEEDS_A_DRIVER)
    if no_cupy:
        return gpu_faults.old_driver() or gpu_faults.no_cupy()
    if "NoDevice" in str(error):
        return Fault("CuPy is installed but finds no GPU", _NO_DEVICE)
    detail = next((line for line in str(error).splitlines() if line.strip("= ")), repr(error))
    return (
        gpu_faults.two_cupys()
        or gpu_faults.old_driver(refused="InsufficientDriver" in detail)
        or gpu_faults.mismatched_nvrtc()
        or gpu_faults.broken_cupy(detail)
    )


def choose(backend: str | None = None) -> Backend:
    if backend is None:
        backend = preferred.get()
    origin = "backend" if backend is not None else "HALOLAB_BACKEND"
    wanted = backend if backend is not None else os.environ.get(origin, "").strip().lower() or None
    if wanted not in ("gpu", "sim", None):
        raise HalolabError(f'{origin} must be "gpu" or "sim", not {wanted!r}.')
    if wanted == "sim":
        return "sim"
    gpu = gpu_availability()
    if wanted == "gpu" and not gpu.usable:
        raise HalolabError(
            f'{origin} asks for the GPU, but {gpu.reason}. {gpu.remedy} Or use "sim".'
        )
    return "gpu" if gpu.usable else "sim"

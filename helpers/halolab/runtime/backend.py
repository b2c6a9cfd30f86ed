"""Decide whether kernels run on a GPU or on the simulator."""

import os
import shutil
import warnings
from functools import cache
from typing import NamedTuple, cast

from halolab.base import installation
from halolab.base.errors import HalolabError
from halolab.runtime import gpu_faults, routing
from halolab.runtime.gpu_faults import Obstacle
from halolab.runtime.routing import Backend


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


def _explain(error: Exception) -> Obstacle:
    no_cupy = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
    if not (installation.driver_version() or shutil.which("nvidia-smi")):
        also = " and CuPy is not installed" if no_cupy else ""
        return Obstacle(f"no NVIDIA driver was found{also}", _NEEDS_A_DRIVER)
    if no_cupy:
        return gpu_faults.old_driver() or gpu_faults.no_cupy()
    if "NoDevice" in str(error):
        return Obstacle("CuPy is installed but finds no GPU", _NO_DEVICE)
    detail = next((line for line in str(error).splitlines() if line.strip("= ")), repr(error))
    return (
        gpu_faults.two_cupys()
        or gpu_faults.old_driver(refused="InsufficientDriver" in detail)
        or gpu_faults.mismatched_nvrtc()
        or gpu_faults.broken_cupy(detail)
    )


def wanted(backend: str | None = None) -> Backend | None:
    """The one that is asked for: by the argument, the routing or HALOLAB_BACKEND, in that order."""
    origin, name = _request(backend)
    if name not in ("gpu", "sim", None):
        raise HalolabError(f'{origin} must be "gpu" or "sim", not {name!r}.')
    return cast("Backend | None", name)


def _request(backend: str | None) -> tuple[str, str | None]:
    if backend is not None or (backend := routing.current().backend):
        return "backend", backend
    return "HALOLAB_BACKEND", os.environ.get("HALOLAB_BACKEND", "").strip().lower() or None


def choose(backend: str | None = None) -> Backend:
    """The one that is wanted, or else the GPU if it is usable."""
    if (name := wanted(backend)) == "sim":
        return "sim"
    gpu = gpu_availability()
    if name == "gpu" and not gpu.usable:
        origin, _ = _request(backend)
        raise HalolabError(
            f'{origin} asks for the GPU, but {gpu.reason}. {gpu.remedy} Or use "sim".'
        )
    return "gpu" if gpu.usable else "sim"

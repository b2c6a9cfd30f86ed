"""Decide whether kernels run on a GPU or on the simulator."""

import os
import shutil
import warnings
from functools import cache
from typing import Literal, NamedTuple

from halolab.errors import HalolabError

Backend = Literal["gpu", "sim"]


class Availability(NamedTuple):
    usable: bool
    reason: str
    remedy: str = ""


_INSTALL_CUPY = (
    'In the halolab checkout run `python3 course.py`, or `pip install ".[gpu]"`. '
    "If some CuPy is installed already, repair that one: two side by side break each other."
)


@cache
def gpu_availability() -> Availability:
    has_driver = shutil.which("nvidia-smi") is not None
    remedy = _INSTALL_CUPY
    if not has_driver:
        remedy = f"You need an NVIDIA GPU and its driver, so that nvidia-smi works. {remedy}"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import cupy

            if not cupy.is_available():
                return Availability(False, "CuPy is installed but finds no GPU", remedy)
            cupy.zeros(1).__iadd__(1).get()  # compiles and runs a kernel
    except ModuleNotFoundError:
        driver = (
            "there is an NVIDIA driver, but" if has_driver else "no NVIDIA driver was found and"
        )
        return Availability(False, f"{driver} CuPy is not installed", remedy)
    except Exception as error:  # CuPy has many ways to say that a driver or library is missing
        detail = next((line for line in str(error).splitlines() if line.strip("= ")), repr(error))
        return Availability(False, f"CuPy cannot use a GPU ({detail})", remedy)
    return Availability(True, "CuPy found a GPU and ran a kernel on it")


def choose(backend: str | None = None) -> Backend:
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

"""What is installed beside halolab, and the commands that change it."""

import ctypes
import importlib.util
import os
import re
import shlex
import subprocess
import sys
from importlib import metadata

# These agree with pyproject.toml. Advice names packages, so that it works in any folder.
NVRTC_12 = ("nvidia-cuda-nvrtc-cu12>=12.8", "nvidia-cuda-runtime-cu12>=12.8")
HEADERS_12 = (NVRTC_12[1], "nvidia-cuda-cccl-cu12>=12.1", "nvidia-cuda-nvcc-cu12>=12.1")
CUPY_12 = "cupy-cuda12x>=14"
PYTORCH_12 = "torch>=2.4,<2.11"


def pip(verb: str, *packages: str) -> str:
    """The command that reaches this Python's packages, whichever pip comes first on the PATH."""
    if importlib.util.find_spec("pip"):
        words = [sys.executable, "-m", "pip", verb, *(["-y"] if verb == "uninstall" else [])]
    else:  # uv makes environments without pip
        words = ["uv", "pip", verb, "--python", sys.executable]
    if os.name != "nt":
        return shlex.join([*words, *packages])
    return " ".join([subprocess.list2cmdline(words), *(f'"{package}"' for package in packages)])


def command(words: str) -> str:
    """How to type a halolab command. Where course.py installed it, `halolab` is not on the PATH."""
    if not os.path.isfile(os.path.join(sys.prefix, "halolab-installed.json")):
        return f"halolab {words}"
    return f"{'py' if os.name == 'nt' else 'python3'} course.py {words}"


def packages() -> dict[str, metadata.Distribution]:
    """By normalized name."""
    named = ((each.name, each) for each in metadata.distributions())
    return {re.sub(r"[-_.]+", "-", name).lower(): each for name, each in named if name}


def driver_version() -> tuple[int, int] | None:
    """The newest CUDA that the NVIDIA driver runs, or None without one."""
    version = ctypes.c_int()
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
        driver.cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError):
        return None
    return (version.value // 1000, version.value % 1000 // 10) if version.value else None

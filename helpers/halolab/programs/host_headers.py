"""The toolkit's number types for host code: NVIDIA's headers if they are here, else stand-ins."""

import shutil
from pathlib import Path

from halolab.compiling import nvrtc, supplied, toolchain, toolkit

_NVIDIAS = ("cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "cuComplex.h")
# As plain C++, and with our vector types in place of the toolkit's.
_WRAPPER = """#pragma once
#include <cuda_runtime.h>
#define __VECTOR_TYPES_H__
#define __VECTOR_FUNCTIONS_H__
#define __HOST_DEFINES_H__
#define __device_builtin__
#pragma push_macro("__CUDACC__")
#pragma push_macro("__host__")
#pragma push_macro("__device__")
#undef __CUDACC__
#undef __host__
#undef __device__
#define __host__
#define __device__
#include "{path}"
#pragma pop_macro("__device__")
#pragma pop_macro("__host__")
#pragma pop_macro("__CUDACC__")
"""


def write(folder: Path) -> str:
    """Gives the code of the stand-ins among them."""
    folder.mkdir()
    if toolchain.selected() is not nvrtc:
        for name in (supplied.HALF, supplied.BFLOAT16):
            (folder / f"halolab_{name}").write_text(supplied.header(name), "utf-8")
        return supplied.header(supplied.HALF)
    for name in _NVIDIAS:
        wrapper = _WRAPPER.format(path=toolkit.path_of(name).as_posix())
        (folder / name).write_text(wrapper, "utf-8")
    # They include this. The folder around it has Thrust and CUB too, which must stay out of sight.
    shutil.copytree(toolkit.path_of("nv/target").parent, folder / "nv")
    return ""

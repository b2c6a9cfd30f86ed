"""Say what runs on this machine, why, and how to get more."""

import os
import platform

from halolab.base.errors import HalolabError
from halolab.compiling import toolchain
from halolab.measuring import recording
from halolab.runtime import backend, gpu_faults, on_gpu


def report() -> list[str]:
    chosen, gpu = backend.choose(), backend.gpu_availability()
    forced = os.environ.get("HALOLAB_BACKEND", "").strip()
    what = f"{on_gpu.device_name()} through CuPy" if chosen == "gpu" else "the PTX simulator"
    lines = [
        f"Backend:  {chosen}, {what}",
        f"Why:      {f'HALOLAB_BACKEND is {forced}' if forced else gpu.reason}.",
    ]
    if chosen == "sim":
        lines.append(f"For a GPU: {'Unset HALOLAB_BACKEND.' if gpu.usable else gpu.remedy}")
        try:
            saved = recording.load()
            lines.append(f"Timings:  recorded on {saved.gpu}, {saved.date}")
        except HalolabError as error:
            lines.append(f"Timings:  none. {error}")
    else:
        lines.append("Timings:  live")
    explained = gpu.reason if chosen == "sim" and not forced else None
    for fault in gpu_faults.found():
        if fault.reason != explained:
            lines.append(f"Warning:  {fault.reason}. {fault.remedy}")
    try:
        lines.append(f"Compiler: {toolchain.selected().describe()}")
    except HalolabError as error:
        lines.append(f"Compiler: none. {error}")
    system = f"{platform.system()} {platform.machine()}"
    return [*lines, f"Python:   {platform.python_version()} on {system}"]

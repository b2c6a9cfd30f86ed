"""Say what runs on this machine, why, and how to get more."""

import os
import platform
from importlib import metadata

from halolab.errors import HalolabError
from halolab.measuring import recording
from halolab.runtime import backend, compiler, on_gpu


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
    cupys = {
        str(d.metadata["Name"])
        for d in metadata.distributions()
        if str(d.metadata["Name"]).startswith("cupy")
    }
    if len(cupys) > 1:
        lines.append(
            f"Warning:  {' and '.join(sorted(cupys))} are both installed. Uninstall all, then "
            "install one."
        )
    return [
        *lines,
        f"Compiler: {compiler.selected().describe()}",
        f"Python:   {platform.python_version()} on {platform.system()} {platform.machine()}",
    ]

"""Lay the lessons and kernels out in a student's folder, and open JupyterLab there."""

import os
import platform
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from halolab import installation, material
from halolab.errors import HalolabError

_PATTERNS = (
    "notebooks/*.ipynb",
    "notebooks/conftest.py",
    "kernels/**/*.cu",
    "kernels/**/*.cuh",
    "kernels/*/launches.py",
)


@dataclass
class Layout:
    added: int = 0
    different: list[str] = field(default_factory=list)  # kept, though not as shipped


def lay_out(folder: Path) -> Layout:
    """Copy what is missing. A file that exists is never touched."""
    origin, layout = material.shipped(), Layout()
    for file in sorted(file for pattern in _PATTERNS for file in origin.glob(pattern)):
        relative = file.relative_to(origin)
        if ".ipynb_checkpoints" in relative.parts:
            continue
        target, data = folder / relative, file.read_bytes()
        try:
            if os.path.lexists(target):
                if not target.is_file() or target.read_bytes() != data:
                    layout.different.append(relative.as_posix())
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            material.write_whole(target, data)
        except OSError as error:
            raise HalolabError(
                f"Cannot write {target}: {error.strerror}. Choose another folder."
            ) from None
        layout.added += 1
    return layout


def slider_advice() -> str | None:
    """Colab has ipywidgets 7, so an install keeps that version. JupyterLab wants 8."""
    if not metadata.version("ipywidgets").startswith("7."):
        return None
    command = installation.pip("install", "ipywidgets>=8.1")
    return f"JupyterLab may not show the sliders of ipywidgets 7. If so, run `{command}`."


def _is_wsl() -> bool:
    return "microsoft" in platform.release().lower()


def open_lab(folder: Path, port: int | None, browser: bool) -> None:
    """Serve on localhost, behind Jupyter's token, until interrupted."""
    from jupyterlab.labapp import LabApp

    options = [
        "--ip=127.0.0.1",
        f"--ServerApp.root_dir={folder.resolve()}",
        "--LabApp.default_url=/lab/tree/notebooks/00_setup.ipynb",
        *([f"--port={port}"] if port else []),
        *([] if browser else ["--no-browser"]),
        # The browser runs in Windows, and cannot open a file that lies inside WSL.
        *(["--ServerApp.use_redirect_file=False"] if _is_wsl() else []),
        *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    LabApp.launch_instance(options)  # type: ignore[no-untyped-call]

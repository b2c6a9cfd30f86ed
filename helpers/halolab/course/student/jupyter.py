"""Open JupyterLab in a course folder, with the course's settings and its extension."""

import os
import platform
import shutil
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from halolab.base import installation, material
from halolab.course import notebook

_ADDITIONS = Path(__file__).with_name("jupyterlab")


def slider_advice() -> str | None:
    """Colab has ipywidgets 7, so an install keeps that version. JupyterLab wants 8."""
    if not metadata.version("ipywidgets").startswith("7."):
        return None
    command = installation.pip("install", "ipywidgets>=8.1")
    return f"JupyterLab may not show the sliders of ipywidgets 7. If so, run `{command}`."


def _is_wsl() -> bool:
    return "microsoft" in platform.release().lower()


def _gather_settings(folder: Path) -> None:
    """The installation's defaults, with the course's beneath them. A user's own still win."""
    from jupyterlab.commands import get_app_dir

    installed = Path(get_app_dir(), "settings")
    if installed.is_dir():
        shutil.copytree(installed, folder, dirs_exist_ok=True)
    (folder / "overrides.d").mkdir(exist_ok=True)
    shutil.copyfile(_ADDITIONS / "overrides.json", folder / "overrides.d/00-halolab.json")


def _offer_kernel(folder: Path) -> None:
    """This Python, in which a cell that starts with %%cuda imports halolab if nothing has yet."""
    from ipykernel.kernelspec import write_kernel_spec

    lazy = [f"--MagicsManager.lazy_magics={name}=halolab" for name in notebook.MAGICS]
    write_kernel_spec(folder / "kernels/python3", {"env": {notebook.EDITS_ARE_SAVED: "1"}}, lazy)
    paths = str(folder), os.environ.get("JUPYTER_PATH")
    os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, paths))


def _trust_lessons() -> None:
    """One saved output that is not trusted makes JupyterLab drop every slider at a reload.

    Jupyter trusts by content, so this covers only exact copies of the package's own lessons.
    """
    import nbformat  # it takes longer to import than all the rest of a command
    from nbformat.sign import NotebookNotary

    with suppress(OSError, ValueError):  # a slider that is dropped says how to get it back
        notary = NotebookNotary()
        for path in material.shipped().glob("notebooks/*.ipynb"):
            notary.sign(nbformat.read(path, 4))
        notary.store.close()


def open_lab(folder: Path, page: str, port: int | None, browser: bool) -> None:
    """Serve on localhost, behind Jupyter's token, until interrupted."""
    from jupyterlab.labapp import LabApp

    os.environ.pop(material.COURSE_VARIABLE, None)  # a notebook uses the folder that it is in
    _trust_lessons()
    with tempfile.TemporaryDirectory(prefix="halolab-") as settings:
        _gather_settings(Path(settings))
        _offer_kernel(Path(settings))
        options = [
            "--ip=127.0.0.1",
            f"--ServerApp.root_dir={folder.resolve()}",
            f"--LabApp.default_url=/lab/tree/{page}",
            f"--LabApp.app_settings_dir={settings}",
            f"--LabApp.extra_labextensions_path={_ADDITIONS / 'extensions'}",
            "--ContentsManager.post_save_hook=halolab.course.student.contents.after_save",
            *([f"--port={port}"] if port else []),
            *([] if browser else ["--no-browser"]),
            # The browser runs in Windows, and cannot open a file that lies inside WSL.
            *(["--ServerApp.use_redirect_file=False"] if _is_wsl() else []),
            *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        ]
        LabApp.launch_instance(options)  # type: ignore[no-untyped-call]

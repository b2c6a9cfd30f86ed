"""A clone of halolab: whether a student has worked in it, and its files as they were committed."""

import io
import re
import subprocess
import zipfile
from pathlib import Path

from halolab.base import material
from halolab.course import workspace

OWN_FOLDER = "my-course"  # course.py and .gitignore name it too
_PARTS = ("notebooks", "kernels", "docs/glossary.md")


def is_the_clone(folder: Path) -> bool:
    """Whether this is where halolab itself runs from, so that there is nothing to copy."""
    return folder.resolve() == material.shipped()


def _git(clone: Path, *arguments: str) -> bytes | None:
    if not (clone / ".git").exists():  # a download, perhaps inside another repository
        return None
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments], cwd=clone, capture_output=True, check=True
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        return None


def _pulled(clone: Path) -> str:
    """The last commit that is not the student's, on a branch of their own too."""
    bases = (_git(clone, "merge-base", "HEAD", ref) for ref in ("@{upstream}", "origin/HEAD"))
    return next(filter(None, bases), b"HEAD").decode().strip()


def committed(clone: Path) -> dict[str, bytes]:
    """The lessons and kernels of the last commit that was pulled; nothing without git."""
    archive = _git(clone, "archive", "--format=zip", "-0", _pulled(clone), *_PARTS)
    if archive is None:
        return {}
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        return {name: files.read(name) for name in files.namelist() if not name.endswith("/")}


def work(clone: Path, originals: dict[str, bytes]) -> dict[str, bytes]:
    """The files among its lessons and kernels that are new or changed, but for hidden ones."""
    paths = (path for part in _PARTS for path in (clone / part, *sorted((clone / part).rglob("*"))))
    names = (path.relative_to(clone).as_posix() for path in paths if path.is_file())
    files = {n: (clone / n).read_bytes() for n in names if not re.search(r"/(\.|__pycache__/)", n)}
    return {name: data for name, data in files.items() if data != originals.get(name)}


def restore(clone: Path, originals: dict[str, bytes]) -> workspace.Layout:
    """Bring deleted files back. Updating a clone is git's job."""
    layout = workspace.Layout()
    for name, data in originals.items():
        path = clone / name
        if not (path.exists() or path.is_symlink()):
            path.parent.mkdir(parents=True, exist_ok=True)
            material.write_whole(path, data)
            layout.restored.append(name)
    return layout


def holds_work(clone: Path, skeletons: dict[str, bytes]) -> bool:
    """Whether lessons or kernels were changed or added here, even if that was then committed."""
    for name in skeletons:
        if (clone / name).is_file() and not workspace.is_as_given(clone, name, skeletons):
            return True
    status = _git(clone, "status", "--porcelain", "--", *_PARTS)
    if status is None:  # JupyterLab leaves these wherever it has opened or saved a file
        return any(any((clone / part).rglob(".ipynb_checkpoints/*")) for part in _PARTS)
    has_changes = any(b"D" not in line[:2] for line in status.splitlines())
    in_commits = _git(clone, "diff", "--name-only", _pulled(clone), "HEAD", "--", *_PARTS)
    return has_changes or bool(in_commits)

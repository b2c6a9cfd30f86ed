"""The package's lessons and kernels, told apart from any work that was done among them.

A file is an original if its digest is listed. For any other, a clone has the original in git.
"""

import io
import zipfile
from contextlib import suppress
from typing import NamedTuple

from halolab.base import children, digests, material
from halolab.course import files
from halolab.exercises import skeletons


class Survey(NamedTuple):
    originals: dict[str, bytes]
    work: dict[str, bytes]  # the files that are new or changed
    lost: list[str]  # those whose originals cannot be had


def git(*arguments: str) -> bytes | None:
    """What git prints in the clone. None if it fails, or if there is no git or no clone."""
    if (material.shipped() / ".git").exists():  # a download may lie inside another repository
        with suppress(OSError):
            words = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
            done = children.run(words, cwd=material.shipped())
            return None if done.status else done.stdout
    return None


def committed(commit: str = "HEAD") -> dict[str, bytes]:
    if not (stored := git("archive", "--format=zip", "-0", commit, *files.PARTS)):
        return {}
    with zipfile.ZipFile(io.BytesIO(stored)) as archive:
        return {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}


def _pulled() -> dict[str, bytes]:
    """The files of the last commit that is not the student's, on a branch of their own too."""
    bases = (git("merge-base", "HEAD", ref) for ref in ("@{upstream}", "origin/HEAD"))
    return committed(next(filter(None, bases), b"HEAD").decode().strip())


def _released(found: dict[str, bytes]) -> dict[str, bytes]:
    return {name: data for name, data in found.items() if digests.is_listed(name, data)}


def survey() -> Survey:
    present = files.of_course(material.shipped())
    originals, names = _released(present), present.keys() | digests.listed().keys()
    if originals.keys() == names:  # the usual case, in which git is not asked
        return Survey(originals, {}, [])
    pulled = present if material.is_installed() else _pulled()
    # What a fork has pushed is its course. But a student may push answers to theirs.
    pushed = {n: d for n, d in pulled.items() if n in names and not skeletons.is_edited(n, d)}
    originals = pushed | _released(committed()) | originals
    work = {name: data for name, data in present.items() if data != originals.get(name)}
    lost = [n for n in digests.listed() if n not in originals and (n in pulled or not pulled)]
    return Survey(dict(sorted(originals.items())), work, lost)

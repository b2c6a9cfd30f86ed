"""The skeletons as students got them: the package's, and those that an instructor handed out."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from halolab.base import digests, material
from halolab.base.errors import HalolabError
from halolab.base.installation import command
from halolab.compiling import source as sources
from halolab.compiling.text import read_text, without_comments

KEPT = Path(".halolab", "skeletons")  # in a course folder: an instructor's, as handed out
_DOES_NOTHING = re.compile(r"\breturn\s*(0|EXIT_SUCCESS)?\s*;|\busing\s+namespace\s+std\s*;")


def has_no_statement(cuda: str) -> bool:
    """But for those that an empty main() has."""
    return ";" not in _DOES_NOTHING.sub("", without_comments(cuda))


def is_blank(file: Path, course: Path) -> bool:
    """Whether it is a course's own exercise file, with no code in it or in a header of its own."""
    text = read_text(file)
    is_posed = file.resolve().parent == (course / "kernels/exercises").resolve()
    return is_posed and has_no_statement(text) and '"' not in "".join(re.findall("#.*", text))


def is_edited(path: str, data: bytes) -> bool:
    """Whether this is one of the package's skeletons, and not as it was released."""
    is_ours = path.startswith("kernels/exercises/") and path.endswith(".cu")
    return is_ours and path in digests.listed() and not digests.is_listed(path, data)


def _shipped(path: str) -> list[Path]:
    """Nothing if someone has written in it: an answer must not pass for the skeleton."""
    file = material.shipped() / path
    return [file] if file.is_file() and not is_edited(path, file.read_bytes()) else []


def require_originals() -> None:
    """Without its skeleton an answer is still right or wrong, but its points cannot be told."""
    for path in digests.listed():
        if (file := material.shipped() / path).is_file() and is_edited(path, file.read_bytes()):
            raise HalolabError(
                f"The skeleton {file} has been written in. `{command('start')}` in that clone "
                "moves the work out and puts the original back. Or use a fresh copy of halolab."
            )


def originals(name: str, course: Path) -> list[Path]:
    """The course's own copy comes first. A student may still have any of the earlier ones."""
    latest, earlier = course / KEPT / f"{name}.cu", sorted((course / KEPT / name).glob("*.cu"))
    copies = (latest, *_shipped(f"kernels/exercises/{name}.cu"), *earlier)
    return [copy for copy in copies if copy.is_file()]


def original(name: str, course: Path) -> Path | None:
    return next(iter(originals(name, course)), None)


def keep(name: str, course: Path, data: bytes) -> bool:
    """Store a skeleton as the course's own, unless it is the package's. Returns which."""
    latest = original(name, course)
    if latest is None or latest.read_bytes() != data:
        version = hashlib.sha256(data).hexdigest()[:12]
        (course / KEPT / name).mkdir(parents=True, exist_ok=True)
        copies = course / KEPT / f"{name}.cu", course / KEPT / name / f"{version}.cu"
        material.write_together(dict.fromkeys(copies, data))
    return (course / KEPT / f"{name}.cu").is_file()


def is_among(source: sources.Source, files: Iterable[Path]) -> bool:
    """Whether one of the files has the same code, whatever its comments and spacing."""
    for file in files:
        with suppress(HalolabError):
            if sources.from_file(file).fingerprint() == source.fingerprint():
                return True
    return False

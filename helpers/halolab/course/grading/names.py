"""Which exercise a file is for, going by its name."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from halolab.base import material

_CUDA = re.compile(r"(.*?)(?:\.cu)+(?:\.txt)?", re.I)
# What Canvas, a browser or a file manager adds to a name that is taken.
_COPY = re.compile(r"(?:[ _-]*(?:copy|\(?(\d{1,6})\)?))*", re.I)
_SET_ASIDE = re.compile(r"(?<![a-z])(back-?ups?|bak|old|orig(inal)?s?|drafts?)(?![a-z])", re.I)


def is_cuda(file: str) -> bool:
    return bool(_CUDA.fullmatch(file))


def exercises_of(file: str, exercises: Iterable[str]) -> list[str]:
    """Those whose name is in the file's, and not only as a part of a longer one."""
    if not (match := _CUDA.fullmatch(file)):
        return []
    found = {name: spans(_folded(match[1]), [name]) for name in exercises}
    every = [span for each in found.values() for span in each]

    def is_whole(start: int, end: int) -> bool:
        return not any(a <= start and end <= b and b - a > end - start for a, b in every)

    return [name for name, each in found.items() if any(is_whole(*span) for span in each)]


def spans(text: str, exercises: Iterable[str]) -> list[tuple[int, int]]:
    """Where the exercises are named in a text."""
    return [each.span() for name in exercises for each in re.finditer(_pattern(name), text, re.I)]


def nearly_for(file: str, exercises: Iterable[str]) -> str | None:
    """An exercise that it would answer if it ended in .cu."""
    return next(iter(exercises_of(f"{PurePath(file).stem}.cu", exercises)), None)


def is_a_lessons(parts: Sequence[str]) -> bool:
    """In a course folder that is handed in whole, kernels/2d/transpose.cu is nobody's answer."""
    top = next((part for part in parts if part in ("kernels", "notebooks")), None)
    if top is None:
        return False
    within = parts[parts.index(top) :]
    return "exercises" not in within and os.path.isfile(material.shipped().joinpath(*within))


def _folded(name: str) -> str:
    """macOS stores a letter and its accent apart."""
    return unicodedata.normalize("NFC", name).lower()


def _pattern(name: str) -> str:
    """Its words may be parted in any way, or not at all. 102_tile is not 02_tile."""
    words = map(re.escape, re.split("[ _-]", _folded(name)))
    return (r"(?<!\d)" if name[0].isdigit() else "") + r"[\W_]*".join(words)


def preference(parts: Sequence[str], name: str) -> tuple[bool, bool, int, int]:
    """Sorts first the copy that was most likely meant: plainly named, the latest, near the top."""
    stem = parts[-1].lower().partition(".cu")[0]
    copy = _COPY.fullmatch(stem[len(name) :][:24]) if stem.startswith(name.lower()) else None
    number = int(copy[1] or 0) if copy else 0
    return bool(_SET_ASIDE.search("/".join(parts))), not copy, -number, len(parts)

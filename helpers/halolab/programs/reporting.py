"""What halolab has to say about a running program."""

from collections.abc import Callable
from dataclasses import dataclass

from halolab.programs.translation import Site
from halolab.simulator.ptx import Location
from halolab.simulator.sanitizer import Findings


@dataclass(frozen=True)
class Finding:
    """A bug in a program, in its host code or in a kernel."""

    kind: str
    file: str
    line: int
    message: str  # begins with the file and the line

    def __repr__(self) -> str:
        return f"{self.kind}: {self.message}"


class Reporter:
    """Says each thing once, however often a loop repeats it."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.findings: list[Finding] = Findings()
        self._say = say
        self._said: set[object] = set()

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._said
        self._said.add(key)
        return is_new

    def find(self, kind: str, location: Location, text: str, subject: object = None) -> None:
        """`subject` tells apart findings of one kind on one line."""
        if self._is_new((kind, location, subject)):
            self.findings.append(Finding(kind, *location, _placed(location, text)))
            self._say(repr(self.findings[-1]))

    def note(self, text: str, location: Location | None = None) -> None:
        """Something that need not be a bug, and leaves the exit status alone."""
        if self._is_new(location or text):
            self._say(f"note: {_placed(location, text)}")


def _placed(location: Location | None, text: str) -> str:
    return f"{location}: {text}" if location and location.line else text


def elements(count: int) -> str:
    return "one element" if count == 1 else f"{count:,} elements"


def freed_at(site: Site, seen_from: Location) -> str:
    """What follows "was freed"."""
    by = f"by the {site.name} " if site.name in ("cudaDeviceReset", "cudaThreadExit") else ""
    return f"{by}on {where(site.location, seen_from)}"


def where(location: Location, seen_from: Location) -> str:
    """A second place in a message, which needs its file only if that is another."""
    if not location.line:
        return "an unknown line"
    if location.file == seen_from.file:
        return f"line {location.line}"
    return f"line {location.line} of {location.file}"

"""Phrases that many messages about a program share."""

from halolab.programs.translation import HostSite
from halolab.simulator.ptx import Location

IN_ELEMENTS = "Sizes are in bytes, not elements."


def elements(count: int) -> str:
    return "one element" if count == 1 else f"{count:,} elements"


def freed_at(site: HostSite, seen_from: Location) -> str:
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

"""A copy may well fetch only a part of an array. Three sizes of that part are known mistakes."""

import re

from halolab.programs.copying.ends import End
from halolab.programs.device import Device
from halolab.programs.heap import Allocation
from halolab.programs.process import UNKNOWN


def suspect(device: Device, to: End, label: str, origin: Allocation, size: int) -> None:
    """Leaves a message with the allocation, for the case that nothing fetches the rest."""
    if size < origin.size and (cause := _cause(device, to, origin, size)):
        origin.history.short_site = device.site
        origin.history.short_reading = (
            f"{device.request.name} fetches {size:,} of the {origin.size:,} bytes of {label}, "
            f"and nothing fetches the rest. {cause}"
        )


def _cause(device: Device, to: End, origin: Allocation, size: int) -> str | None:
    site, item, room = device.site, origin.item_size, to.room(device)
    text = site.argument(2)
    if room is not None and room < origin.size:
        return None
    measured = re.fullmatch(r"sizeof[ (](\w+)\)?", text)
    if measured and measured[1] in site.arguments[:2] and size == 8 and to.declared_room == UNKNOWN:
        return f"`{text}` is the size of a pointer."
    # If the size is the very count that the allocation multiplied by sizeof, it is in elements.
    factors = origin.site.argument(1).split("*")
    is_count = origin.site.has_sizeof and set(text.split("*")) <= set(factors)
    if size * item == origin.size and not site.has_sizeof and (is_count or room == origin.size):
        return "Sizes are in bytes, not elements."
    is_halved = item == 8 and 2 * size == origin.size == room
    if is_halved and re.search(r"sizeof\((float|int)\)", text):
        return "Its elements have 8 bytes each."
    return None

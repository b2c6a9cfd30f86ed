"""Copies out of device memory that nothing has written."""

import numpy as np

from halolab.programs.device import Device
from halolab.programs.heap import Allocation
from halolab.programs.reporting import where
from halolab.simulator.jobs import MAX_ARRAY_BYTES
from halolab.simulator.ptx import Location
from halolab.simulator.values import Array


def carry(source: Allocation, to: Allocation, rows: list[tuple[int, int]], width: int) -> None:
    """After a copy on the device, what was unwritten in the source is so in the destination."""
    to.history.writer = to.history.writer or source.history.writer
    to.history.by_atomics |= source.history.by_atomics
    to.history.holds_structs |= source.history.holds_structs
    if source.unset is None or to.size > MAX_ARRAY_BYTES:
        return
    unset = np.zeros(to.size, np.uint8) if to.unset is None else to.unset
    for destination, start in rows:
        offset = start - source.address
        unset[destination - to.address :][:width] = source.unset[offset : offset + width]
    to.unset = unset if unset.any() else None
    to.history.fills.clear()


def what_filled(device: Device, allocation: Allocation, seen_from: Location) -> str:
    """A sentence on what has been written to an allocation, if that is simple to say."""
    history, size = allocation.history, allocation.size
    if history.writer and not history.fills:
        return f"The launch on {where(history.writer.location, seen_from)} wrote only a part of it."
    if len(history.fills) == 1:
        site, filled = history.fills[0]
        what = "memset" if "Memset" in site.name else "copy"
        hint = " Sizes are in bytes, not elements." if _is_filled_in_elements(allocation) else ""
        return (
            f"The {what} on {where(site.location, seen_from)} filled only {filled:,} of "
            f"{size:,} bytes.{hint}"
        )
    origin = device.origin(allocation, seen_from)
    return f"It comes from {origin}, and device memory does not start as zeros."


def _is_filled_in_elements(allocation: Allocation) -> bool:
    if len(allocation.history.fills) != 1:
        return False
    site, filled = allocation.history.fills[0]
    return filled * allocation.item_size == allocation.size and not site.has_sizeof


def _ran_out_of_threads(allocation: Allocation) -> bool:
    """Whether the launch wrote just one element for each of its threads, and nothing else did."""
    history = allocation.history
    if allocation.unset is None or history.fills or history.by_atomics:
        return False
    written = allocation.size - int(np.count_nonzero(allocation.unset))
    return written == history.writers * allocation.item_size


def check_reading(
    device: Device, allocation: Allocation, label: str, starts: list[int], width: int
) -> None:
    """Fetching more than was written is harmless if the host leaves it alone, which is unknown.

    So it is a finding only with a sign of what went wrong.
    """
    if allocation.unset is None:
        return
    offsets = np.array(starts) - allocation.address
    unset = np.concatenate([allocation.unset[start : start + width] for start in offsets]) != 0
    if allocation.pitch and len(starts) == 1 and width > allocation.pitch[1]:
        columns = (offsets[0] + np.arange(width)) % allocation.pitch[0]
        unset &= columns < allocation.pitch[1]  # nothing is expected to write the padding
    if not unset.any():
        return
    history, location = allocation.history, device.site.location
    if history.holds_structs and _are_members(unset):
        return
    row, column = divmod(int(unset.argmax()), width)
    first, item = int(offsets[row]) + column, allocation.item_size
    start = f"element {first // item:,}" if item and not allocation.pitch else f"byte {first:,}"
    count = int(np.count_nonzero(unset))
    amount = "none of which" if unset.all() else f"and {count:,} of them, the first at {start},"
    written = "have been written" if unset.all() else "have not been written"
    text = f"{device.request.name} fetches {len(unset):,} bytes of {label}, {amount} {written}."
    text += " " + what_filled(device, allocation, location)
    is_border = np.array_equal(unset, unset[::-1]) and unset[0]  # as a stencil leaves
    if unset.all() or _is_filled_in_elements(allocation):
        device.report.find("uninitialized-global", location, text, label)
    elif _ran_out_of_threads(allocation) and not is_border:
        text += f" It has only {history.writers:,} threads. Is its grid rounded up?"
        device.report.find("uninitialized-global", location, text, label)
    elif history.short_grid and not (is_border or history.fills or history.by_atomics):
        text += f" {history.short_grid} Is its grid rounded up?"
        device.report.find("uninitialized-global", location, text, label)
    else:
        device.report.note(f"{text} That is a bug only if the host uses them.", location)


def _are_members(unset: Array) -> bool:
    """Whether the same bytes are missing from every struct: padding, or members left unused."""
    sizes = (size for size in range(2, min(len(unset), 1024) + 1) if len(unset) % size == 0)
    records = (unset.reshape(-1, size) for size in sizes if len(unset) > size or size <= 64)
    return not unset.all() and any((each == each[0]).all() for each in records)

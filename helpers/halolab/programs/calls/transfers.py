"""Carry out a copy or a memset."""

import numpy as np

from halolab.base.errors import HalolabError
from halolab.programs.calls import ends
from halolab.programs.calls.ends import End, Shape
from halolab.programs.device import CallError, DeviceState, invalid
from halolab.programs.diagnosis import sizes, unwritten
from halolab.programs.hazards import How
from halolab.programs.ordering import Operation, OperationKind, Stream
from halolab.programs.tables import Code
from halolab.runtime.launch import Overwrite
from halolab.simulator.jobs import MAX_ARRAY_BYTES
from halolab.simulator.values import Array

# An H100's copies, as tests/samples/programs/copy_rates.cu measures them.
_START_US = 8.0
_PAGEABLE_BYTES_PER_US = 10e3
_PINNED_BYTES_PER_US = 54e3
_DEVICE_BYTES_PER_US = 1.5e6
_PIECE = 1 << 20  # of a long copy, so that a wild size fails before it takes any memory


def copy(device: DeviceState, to: End, source: End, shape: Shape, kind: int, stream: int) -> None:
    queue = device.stream(stream)
    if not shape.size and kind < len(ends.DIRECTIONS):
        return
    _check(device, to, source, shape, kind)
    operation = _enqueue_copy(device, queue, to, source, shape.size)
    _touch(device, operation, "reads", source, shape)
    _touch(device, operation, "writes", to, shape)
    _wait_for_copy(device, operation, to, source)
    rows = list(zip(to.starts(shape), source.starts(shape), strict=True))
    room = None if to.allocation else to.room(device)
    width = shape.width if room is None else min(shape.width, room)  # the rest is another's
    if to.on_device and width == to.on_device.size and source.allocation is not to.allocation:
        to.on_device.forget_unset()
    for destination, start in [] if _is_too_large(to) else rows:
        for done in range(0, width, _PIECE):
            data = _load(device, source, start + done, min(_PIECE, width - done))
            _store(device, to, destination + done, data, len(data))
    _follow(device, to, source, rows, shape)


def _enqueue_copy(
    device: DeviceState, stream: Stream, to: End, source: End, size: int
) -> Operation:
    is_pageable = not (to.allocation and source.allocation)
    rate = _PAGEABLE_BYTES_PER_US if is_pageable else _PINNED_BYTES_PER_US
    rate = _DEVICE_BYTES_PER_US if to.on_device and source.on_device else rate
    kind: OperationKind = "local"
    if to.is_the_hosts != source.is_the_hosts:
        kind = "download" if to.is_the_hosts else "upload"
    device.work += 1
    microseconds = _START_US + size / rate
    return device.order.enqueue(stream, kind, device.site, size, microseconds, is_pageable)


def _wait_for_copy(device: DeviceState, operation: Operation, to: End, source: End) -> None:
    """As the CUDA runtime's page "API synchronization behavior" promises, and no more."""
    if device.request.name.endswith("Async"):
        if not to.allocation or (to.is_the_hosts and source.is_the_hosts):
            device.synchronize(operation.stream.clock)
    elif to.on_device and source.on_device:
        device.synchronize({})
    elif to.on_device and operation.is_pageable:  # it returns once the source may be changed
        device.synchronize(operation.after)
    else:
        device.synchronize(operation.stream.clock)


def _touch(device: DeviceState, operation: Operation, how: How, end: End, shape: Shape) -> None:
    if end.allocation and not _is_too_large(end):
        starts = np.array(end.starts(shape))
        device.touch(operation, how, end.allocation, starts, starts + shape.width)


def _check(device: DeviceState, to: End, source: End, shape: Shape, kind: int) -> None:
    try:
        ends.check_direction(device, to, source, kind)
        for end, verb in ((to, "writes"), (source, "reads")):
            ends.check_pitch(end, shape, Code.cudaErrorInvalidPitchValue)
            ends.check_extent(device, end, shape, verb)
    except CallError:
        for allocation in filter(None, (to.allocation, source.allocation)):
            allocation.unset = None  # that it was never filled needs no second message
        raise


def _is_too_large(end: End) -> bool:
    """No launch can use it, so it is not filled: the program comes to its refusal sooner."""
    return end.on_device is not None and end.on_device.size > MAX_ARRAY_BYTES


def _load(device: DeviceState, end: End, address: int, size: int) -> Array:
    if _is_too_large(end):
        raise HalolabError(
            f"{end.label} is too large to simulate: the limit for an allocation that is read is "
            f"{MAX_ARRAY_BYTES >> 20:,} MB. Use a smaller input."
        )
    if allocation := end.on_device:
        offset = address - allocation.address
        return allocation.data[offset : offset + size].copy()
    if (data := device.process.read(address, size)) is None:
        why = f"it reads more memory than the host has at {end.label}."
        raise invalid(why, "bad-argument")
    return device.boundary.to_device(address, data)


def _store(device: DeviceState, end: End, address: int, data: Array | int, size: int) -> None:
    if allocation := end.on_device:
        allocation.write(address - allocation.address, data, size)
    elif not device.hand_over(address, np.broadcast_to(np.uint8(data), size)):
        why = f"it writes more memory than the host has at {end.label}."
        raise invalid(why, "bad-argument")


def _follow(
    device: DeviceState, to: End, source: End, rows: list[tuple[int, int]], shape: Shape
) -> None:
    """Keep track of what has been written, and of what has been read back."""
    _note_fill(device, to, shape, source)
    if not (origin := source.on_device) or not device.sanitize:
        return
    history, reach = origin.history, source.address - origin.address + source.span(shape)
    is_further = reach > history.fetched
    if is_further:
        history.fetched, history.short_fetch = reach, None
    if to.on_device:
        unwritten.carry(origin, to.on_device, rows, shape.width)
        return
    unwritten.check_reading(device, origin, source.label, [s for _, s in rows], shape.width)
    if is_further and source.address == origin.address:
        size = sizes.of_copy(device, shape.width, shape.rows)
        sizes.suspect_fetch(size, origin, source.label, to.room(device))


def _note_fill(device: DeviceState, to: End, shape: Shape, source: End | None = None) -> None:
    if to.allocation and device.on_launch and not _is_too_large(to):
        sources = source.starts(shape) if source and source.allocation else None
        device.overwrites.append(Overwrite(to.starts(shape), shape.width, sources))
    if to.allocation:
        history = to.allocation.history
        size = sizes.of_copy(device, shape.width, shape.rows)
        history.latest_fill = size if to.address == to.allocation.address else None
        if len(history.fills) < 2 and (size not in history.fills or not history.latest_fill):
            history.fills.append(size)


def fill(device: DeviceState, to: End, value: int, shape: Shape, stream: int) -> None:
    queue = device.stream(stream)
    if not shape.size:
        return
    if to.address and not to.allocation:
        why = f"{to.label} is {to.side(device)}."
        raise invalid(why, "bad-argument")
    ends.check_pitch(to, shape, Code.cudaErrorInvalidValue)
    ends.check_extent(device, to, shape, "sets")
    microseconds = _START_US + shape.size / (2 * _DEVICE_BYTES_PER_US)
    operation = device.order.enqueue(queue, "local", device.site, shape.size, microseconds)
    device.work += 1
    _touch(device, operation, "writes", to, shape)
    if not to.on_device and not device.request.name.endswith("Async"):
        device.synchronize(queue.clock)
    for start in [] if _is_too_large(to) else to.starts(shape):
        _store(device, to, start, value & 0xFF, shape.width)
    _note_fill(device, to, shape)

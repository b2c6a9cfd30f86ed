"""Streams, events and synchronisation. Work runs in the order in which it is given."""

from halolab.programs.calls.registry import serves
from halolab.programs.device import DEFAULT_STREAMS, CallError, CudaEvent, DeviceState, invalid
from halolab.programs.tables import Code

_DISABLE_TIMING = 2
_SHORTEST_MS = 0.001
_BAD_HANDLE = Code.cudaErrorInvalidResourceHandle


@serves("cudaStreamCreate", "cudaStreamCreateWithFlags", "cudaStreamCreateWithPriority")
def _create_stream(device: DeviceState, result: int, flags: int = 0) -> None:
    if flags > 1:
        why = "its flags must be cudaStreamDefault or cudaStreamNonBlocking."
        raise invalid(why)
    device.give(result, "Q", stream := device.new_handle())
    device.streams.add(stream)


@serves("cudaDeviceGetStreamPriorityRange")
def _priorities(device: DeviceState, least: int, greatest: int) -> None:
    for address, priority in ((least, 0), (greatest, -5)):
        if address:
            device.give(address, "i", priority)


@serves("cudaStreamDestroy")
def _destroy_stream(device: DeviceState, stream: int) -> None:
    device.check_stream(stream)
    if stream in DEFAULT_STREAMS:
        raise CallError(_BAD_HANDLE, "the default stream cannot be destroyed.")
    device.streams.remove(stream)


@serves("cudaDeviceSynchronize", "cudaThreadSynchronize")
@serves("cudaStreamSynchronize", "cudaStreamQuery", "cudaLaunchHostFunc", "cudaStreamAddCallback")
def _synchronize(device: DeviceState, stream: int = 0) -> None:
    device.check_stream(stream)
    device.synchronize()


def _event(device: DeviceState, handle: int) -> CudaEvent:
    if handle not in device.events:
        why = "its event was never made with cudaEventCreate, or has been destroyed."
        raise CallError(_BAD_HANDLE, why, "bad-argument")
    return device.events[handle]


@serves("cudaEventCreate", "cudaEventCreateWithFlags")
def _create_event(device: DeviceState, result: int, flags: int = 0) -> None:
    if flags > 7:
        raise invalid(f"{flags} is no set of an event's flags.")
    device.give(result, "Q", handle := device.new_handle())
    device.events[handle] = CudaEvent(is_timed=not flags & _DISABLE_TIMING)


@serves("cudaEventDestroy")
def _destroy_event(device: DeviceState, handle: int) -> None:
    _event(device, handle)
    del device.events[handle]


@serves("cudaEventRecord")
def _record(device: DeviceState, handle: int, stream: int) -> None:
    event = _event(device, handle)
    device.check_stream(stream)
    event.moment, event.is_awaited = device.now, False
    device.is_timing = device.is_timing or event.is_timed


@serves("cudaStreamWaitEvent")
def _wait(device: DeviceState, stream: int, handle: int) -> None:
    device.check_stream(stream)
    _event(device, handle)


@serves("cudaEventSynchronize", "cudaEventQuery")
def _await_event(device: DeviceState, handle: int) -> None:
    _event(device, handle)
    device.synchronize()


@serves("cudaEventElapsedTime")
def _elapsed(device: DeviceState, result: int, first: int, second: int) -> None:
    events = _event(device, first), _event(device, second)
    start, stop = (event.moment for event in events)
    if not all(event.is_timed for event in events):
        raise CallError(_BAD_HANDLE, "an event was made with cudaEventDisableTiming.")
    if start is None or stop is None:
        raise CallError(_BAD_HANDLE, "one of its events has not been given to cudaEventRecord.")
    if start.operations == stop.operations:  # the program is timing its own host code
        milliseconds = max((stop.host_seconds - start.host_seconds) * 1e3, _SHORTEST_MS, key=abs)
    else:
        milliseconds = (stop.device_us - start.device_us) / 1e3
        device.report.note("event times are estimated for an H100, not measured.")
        if not events[1].is_awaited:
            advice = "nothing has waited for the second event, so a GPU may answer "
            advice += "cudaErrorNotReady and give no time. Call cudaEventSynchronize first."
            if device.site.is_ignored:
                device.report.find("missing-synchronize", device.site.location, advice)
            else:  # the program may be asking until it has an answer
                device.report.note(advice, device.site.location)
    device.give(result, "f", milliseconds)

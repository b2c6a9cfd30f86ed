"""Answer a running program's calls until it ends."""

import time
from collections.abc import Callable

from halolab.base.errors import HalolabError
from halolab.programs.building import Built
from halolab.programs.calls.registry import HANDLERS, SURVIVE_FAULTS
from halolab.programs.device import CallError, DeviceState, Failure
from halolab.programs.diagnosis import host_faults
from halolab.programs.process import EndedError
from halolab.programs.translation import HostSite
from halolab.simulator.jobs import OutOfMemoryError

Amend = Callable[
    [str, HostSite, int], int
]  # from a call and its code, the code that the program gets
_HOST_CLOCKS = {"chrono", "steady_clock", "high_resolution_clock", "system_clock"}
_HOST_CLOCKS |= {"gettimeofday", "clock_gettime"}


def serve(device: DeviceState, built: Built, amend: Amend | None) -> None:
    device.site = built.sites[0]
    try:
        while True:
            began = time.perf_counter()
            device.request = device.process.next_request()
            spent = device.now.host_seconds + time.perf_counter() - began
            device.now = device.now._replace(host_seconds=spent)
            if device.request.name == "fault":
                mended = host_faults.explain(
                    device, built.executable, built.files, device.request.words
                )
                device.process.reply(mended)
            else:
                device.site = built.sites[device.request.site]
                code = _answer(device)
                device.process.reply(
                    amend(device.request.name, device.site, code) if amend else code
                )
    except EndedError:
        _sum_up(device, built)


def _answer(device: DeviceState) -> int:
    request = device.request
    try:
        if device.lasting_fault and request.name not in SURVIVE_FAULTS:
            raise CallError(device.lasting_fault)
        return HANDLERS[request.name](device, *request.words) or 0
    except CallError as error:
        device.last_errors[request.thread] = error.code
        if error.why:  # otherwise a kernel has crashed, and that has been reported
            _report(device, error)
        return error.code
    except (HalolabError, MemoryError) as error:
        location = device.site.location
        why = OutOfMemoryError() if isinstance(error, MemoryError) else error
        raise HalolabError(f"{location}: {why}" if location.line else str(why)) from None


def _report(device: DeviceState, error: CallError) -> None:
    site, is_launch = device.site, device.request.name == "launch"
    what = f"the launch of {site.name}" if is_launch else device.request.name
    text = f"{what} fails with {error.code.name}: {error.why}"
    if error.kind:
        device.report.find(error.kind, site.location, text)
        return
    device.report.note(text, site.location)
    advice = "Test what cudaGetLastError() returns" if is_launch else "Test its result"
    unchecked = f"{what} failed, and nothing checked. {advice}."
    failure = Failure(device.request.thread, site.location, unchecked)
    if (is_launch or site.is_ignored) and failure not in device.unnoticed:
        device.unnoticed.append(failure)


def _sum_up(device: DeviceState, built: Built) -> None:
    report = device.report
    for failure in device.unnoticed:
        report.find("unchecked-error", failure.location, failure.text)
    if device.has_crashed:
        return
    for allocation in device.heap.live():
        device.judge(allocation)
    if device.printed:
        site = device.printed[0][0]
        text = (
            "what this launch printed is lost, since the program ends without waiting for it. "
            "Call cudaDeviceSynchronize() first."
        )
        report.find("missing-synchronize", site.location, text)
    if device.now.operations and built.names & _HOST_CLOCKS:
        report.note("a host clock around CUDA calls times the simulator, not a GPU.")

"""Run one of a program's launches on the simulator, and keep what it writes."""

import math
from dataclasses import replace

from halolab.base.errors import HalolabError
from halolab.programs.calls.binding import Bound
from halolab.programs.device import DeviceState
from halolab.programs.diagnosis import kernel_faults, short_grids, sizes
from halolab.programs.footprints import Footprints
from halolab.programs.heap import Allocation
from halolab.programs.kernels import ProgramKernel
from halolab.programs.ordering import Stream
from halolab.programs.tables import Code
from halolab.runtime import on_simulator, sanitizing
from halolab.runtime.launch import Launch
from halolab.simulator import jobs, loops
from halolab.simulator.frame import KernelAbortError, KernelFaultError
from halolab.simulator.monitor import Monitor
from halolab.simulator.ptx import source_name
from halolab.simulator.sanitizer import Sanitizer
from halolab.simulator.storage import LARGE_BYTES, blank_bytes, has_any, pieces
from halolab.simulator.values import Array


def run(device: DeviceState, kernel: ProgramKernel, bound: Bound, stream: Stream) -> None:
    launch = bound.launch
    memory = [*bound.arrays.values(), *bound.variables.values()]
    versions = [(each, each.version) for each in memory]
    fills = [each.history.latest_fill for each in memory]
    state = (
        device.site,
        launch.grid,
        launch.block,
        launch.shared_mem,
        launch.arguments,
        versions,
        fills,
    )
    if device.sanitize:
        _check_stand_ins(device, bound)
    device.work += 1
    # A timing loop repeats a launch. Once that has changed nothing, it never will.
    if kernel.settled != state:
        kernel.settled = None
        outcome = _simulate(device, kernel, bound)
        if outcome is None:
            device.order.enqueue(stream, "kernel", device.site)
            device.announce(launch)  # one that crashes is the one most worth stepping through
            return
        if outcome.printed:
            device.printed.append((device.site, outcome.printed))
        elif not kernel.code.statics and versions == [(each, each.version) for each in memory]:
            kernel.settled = state
    microseconds = _estimate(device, kernel, launch) if device.is_timing else 0.0
    threads = math.prod((*launch.grid, *launch.block))
    operation = device.order.enqueue(stream, "kernel", device.site, threads, microseconds)
    for use in kernel.footprint:
        device.touch(operation, *use)
    device.announce(launch)


def _check_stand_ins(device: DeviceState, bound: Bound) -> None:
    """Host code that sets a device variable by its name sets only a copy of its own."""
    entry = bound.launch.entry
    used = [bound.variables.get(v.name) for v in entry.program.reachable(entry.function)[1]]
    for stand_in, variable in device.symbols.items():
        first, history = variable.hosts_first_value, variable.history
        if first is None or variable not in used or history.fills or history.writer:
            continue
        now = device.process.read(stand_in, len(first))
        if now is not None and (now != first).any():
            text = (
                f"the host has set `{variable.name}` by its name, which changes only a copy on the "
                f"host. {entry.name} does not see that. Use cudaMemcpyToSymbol."
            )
            device.report.find("device-variable-on-host", device.site.location, text, variable)


def _simulate(device: DeviceState, kernel: ProgramKernel, bound: Bound) -> jobs.Outcome | None:
    """None if the kernel crashed."""
    launch, seen, footprints = bound.launch, Monitor(), Footprints()
    job, outcome = replace(on_simulator.make_job(launch), is_marked=device.is_marked), None
    abort: KernelAbortError | None = None
    try:
        outcome = jobs.run(job, [seen])
    except KernelFaultError as error:
        seen.on_fault(error.fault)
    except KernelAbortError as error:
        abort = error
    faults, unset = list(seen.found.values()), {}
    if device.sanitize and not any(fault.kind == "endless-loop" for fault in faults):
        work = sanitizing.work_of(launch, outcome)
        affordable = sanitizing.affordable_blocks(launch, work, faults, kernel.work)
        chosen = [] if device.is_marked else affordable
        kernel.work += work
        if sanitizer := _sanitize(device, launch, outcome, chosen, footprints):
            sanitizer.adopt(faults if chosen else [])
            faults = sanitizer.faults() or faults
            unset = _out_of_reach(bound, seen) if chosen else sanitizer.still_unset()
            if outcome and sanitizer.caveat and not kernel.was_sampled:
                device.report.note(sanitizer.caveat, device.site.location)
            kernel.was_sampled |= bool(chosen)
    blame, uses = sizes.Blame(device, launch, job, faults), {}
    if device.sanitize or faults:
        uses = blame.sizes(bound.named(), seen.reach)
    device.coming_fault = kernel_faults.report(device, launch, bound.arrays, blame.faults, abort)
    for location, text in seen.notes.items():
        device.report.note(text, location)
    if not device.coming_fault and kernel_faults.leaves_shared_memory(launch, seen.reach):
        device.coming_fault = Code.cudaErrorIllegalAddress
    if outcome is None or device.coming_fault:
        device.coming_fault = device.coming_fault or Code.cudaErrorLaunchFailure
        return None
    kernel.footprint = footprints.of(bound.named())
    written = {buffer.name: bound.arrays[buffer.name] for buffer in outcome.buffers}
    for buffer, data in outcome.buffers.items():
        allocation = written[buffer.name]
        remaining = unset.get(allocation.address)
        allocation.unset = remaining if remaining is not None and has_any(remaining) else None
        _deliver(device, allocation, data)
    if device.sanitize:
        short_grids.look_for(
            device.site, kernel, job, sizes.counts_in(launch), {} if faults else written
        )
    for name, data in outcome.variables.items():
        if name in bound.variables:
            written[source_name(name)] = bound.variables[name]
            _deliver(device, bound.variables[name], data)
        else:
            kernel.code.statics[name] = data
    for name, allocation in written.items():
        history = allocation.history
        history.writer, history.use, history.latest_fill = device.site, uses.get(name), None
    return outcome


def _out_of_reach(bound: Bound, seen: Monitor) -> dict[int, Array]:
    """What is surely still unset, though only some blocks were followed: the ends of arrays."""
    found = {}
    for name, array in bound.arrays.items():
        if array.unset is not None and 0 < array.size - (reach := seen.reach[name]) < LARGE_BYTES:
            found[array.address] = unset = blank_bytes(array.size)
            unset[reach:] = array.unset[reach:]
    return found


def _sanitize(
    device: DeviceState,
    launch: Launch,
    outcome: jobs.Outcome | None,
    chosen: list[int],
    footprints: Footprints,
) -> Sanitizer | None:
    """A second run, without the optimiser. It may pass a limit that the first kept to."""
    location = device.site.location
    if outcome:
        written = {buffer.name for buffer in outcome.buffers}
        arrays = (replace(each, is_const=each.name not in written) for each in launch.resident)
        launch = replace(launch, resident=tuple(arrays))  # what is only read cannot race
    try:
        sanitizer = None
        if not outcome or outcome.longest <= loops.MAX_STEPS:
            sanitizer = sanitizing.run(launch, footprints, chosen=chosen).sanitizer
    except KernelAbortError:
        return None
    except jobs.OutOfMemoryError:
        raise
    except HalolabError:
        sanitizer = None
    if sanitizer is None or any(fault.is_past_the_limit for fault in sanitizer.faults()):
        device.report.note(
            f"{location}: the sanitizer cannot run this launch, so only its addresses were "
            "checked. Try a smaller input."
        )
        return None
    return sanitizer


def _deliver(device: DeviceState, allocation: Allocation, data: Array) -> None:
    before = allocation.data
    allocation.replace(data)
    if not allocation.is_on_host:
        return
    for piece in pieces(len(data)):
        new = data[piece]
        changed = before[piece] != new
        if changed.any():  # the rest may be another thread's, or another stream's
            if allocation.on_host is not None:
                changed |= allocation.on_host[piece] != new
            first, stop = int(changed.argmax()), len(new) - int(changed[::-1].argmax())
            device.hand_over(allocation.address + piece.start + first, new[first:stop])


def _estimate(device: DeviceState, kernel: ProgramKernel, launch: Launch) -> float:
    try:
        return kernel.estimate(launch).us
    except HalolabError:  # its fault has been reported
        device.report.note(
            "event times leave out this launch, which has a fault.", device.site.location
        )
        return 0.0

"""Run one of a program's launches on the simulator, over the memory that its pointers reach."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from halolab.base.errors import HalolabError
from halolab.compiling.signature import Parameter
from halolab.programs import kernel_faults, short_grids, sizes
from halolab.programs.device import DEFAULT_STREAMS, Device, Unfinished
from halolab.programs.heap import Allocation, place_of
from halolab.programs.kernels import Kernel
from halolab.programs.tables import Code
from halolab.runtime import on_simulator, sanitizing
from halolab.runtime.arguments import ArrayArgument
from halolab.runtime.launch import Launch
from halolab.simulator import jobs
from halolab.simulator.events import Access, Dim3, Fault, Observer
from halolab.simulator.frame import KernelAbortError, KernelFaultError
from halolab.simulator.ptx import Location, source_name
from halolab.simulator.sanitizer import Sanitizer
from halolab.simulator.values import Array

_SLOW_TO_CHECK = 10**9  # thread-instructions


class _Watcher(Observer):
    """A GPU goes on after most accesses that are out of bounds, so the simulator does too."""

    tolerates_faults = True

    def __init__(self) -> None:
        self.found: dict[object, Fault] = {}
        self.reach: Counter[str] = Counter()  # how far into each array, in bytes, accesses went
        self.notes: dict[Location, str] = {}

    def on_note(self, location: Location, text: str) -> None:
        self.notes.setdefault(location, text)

    def on_access(self, access: Access) -> None:
        for region, offsets, mask in access.parts:
            if region.space in ("global", "const"):
                last = int((offsets if mask.size == 1 else offsets * mask).max())
                self.reach[region.name] = max(self.reach[region.name], last + access.width)

    def on_fault(self, fault: Fault) -> None:
        if fault.array:
            self.reach[fault.array] = max(self.reach[fault.array], fault.reach)
        self.found.setdefault((fault.kind, fault.location, fault.array), fault)


@dataclass
class Bound:
    """A launch, with the allocation behind each of its arrays and variables."""

    launch: Launch
    arrays: dict[str, Allocation]  # by the name that the kernel's messages use
    variables: dict[str, Allocation]  # by PTX name

    def named(self) -> dict[str, Allocation]:
        """Arrays and variables, as the kernel's messages call them."""
        return {source_name(name): each for name, each in self.variables.items()} | self.arrays


def _words(arguments: list[bytes]) -> list[int]:
    """All that may be pointers, in structs too."""
    starts = ((data, at) for data in arguments for at in range(0, len(data) - 7, 8))
    return [int.from_bytes(data[at : at + 8], "little") for data, at in starts]


def excuse(device: Device, arguments: list[bytes]) -> None:
    """A launch has failed, so that its output is unwritten needs no second message."""
    for allocation in device.heap.reachable(_words(arguments)):
        allocation.unset = None


def _reach(device: Device, roots: list[int]) -> list[Allocation]:
    """What the host has written to managed memory may hold further pointers."""
    fetched: set[Allocation] = set()
    while True:
        reached = device.heap.reachable(roots)
        jobs.check_array_bytes(sum(each.size for each in reached))
        if not (stale := [each for each in reached if each.is_on_host and each not in fetched]):
            return reached
        for allocation in stale:
            device.fetch(allocation)
        fetched.update(stale)


def _array(allocation: Allocation, name: str, parameters: list[Parameter]) -> ArrayArgument:
    dtype = next(
        (p.dtype for p in parameters if p.dtype and allocation.size % p.dtype.itemsize == 0), None
    )
    if dtype:
        allocation.item_size = dtype.itemsize
    elif parameters:
        allocation.history.holds_structs = True
    guess = next(size for size in (allocation.item_size or 4, 1) if allocation.size % size == 0)
    if allocation.unset is not None and not allocation.unset.any():
        allocation.unset = None
    allocation.is_shared = True
    return ArrayArgument(
        name,
        allocation.data.view(dtype or f"u{guess}"),
        is_const=False,
        holds_structs=dtype is None,
        place=place_of(allocation),
        unset=allocation.unset,
    )


def _bind(
    device: Device, kernel: Kernel, grid: Dim3, block: Dim3, shared: int, arguments: list[bytes]
) -> Bound:
    entry = kernel.entry
    used = {variable.name for variable in entry.program.reachable(entry.function)[1]}
    variables = kernel.code.variables
    roots = [each.address for name, each in variables.items() if name in used]
    passed: dict[Allocation, list[tuple[Parameter, int]]] = {}
    for parameter, data in zip(entry.parameters, arguments, strict=True):
        address = int.from_bytes(data, "little")
        if parameter.is_pointer and (owner := device.heap.owner(address)):
            passed.setdefault(owner, []).append((parameter, address))
    in_global = {n: v for n, v in variables.items() if kernel.code.space_of(n) == "global"}
    arrays: dict[str, Allocation] = {}
    resident = []
    for allocation in _reach(device, [*_words(arguments), *roots]):
        is_constant = allocation in variables.values() and allocation not in passed
        if allocation in in_global.values() or (is_constant and allocation.address in roots):
            continue
        uses = passed.get(allocation, [])
        # An index counts from the allocation's start, so a parameter that points there names it.
        is_plain = len(uses) == 1 and uses[0][1] == allocation.address
        name = (uses[0][0].name if is_plain else "") or allocation.name
        name = f"{name} ({len(arrays) + 1})" if name in arrays else name
        arrays[name] = allocation
        resident.append(_array(allocation, name, [parameter for parameter, _ in uses]))
    for variable in variables.values():
        variable.is_shared = True
    values = {name: variable.data for name, variable in variables.items()}
    launch = Launch(
        "sim",
        kernel.code.compiled,
        entry,
        grid,
        block,
        list(arguments),
        shared,
        kernel.code.statics | values,
        resident=tuple(resident),
        places={name: place_of(variable) for name, variable in in_global.items()},
    )
    return Bound(launch, arrays, variables)


def run(
    device: Device,
    kernel: Kernel,
    grid: Dim3,
    block: Dim3,
    shared: int,
    stream: int,
    arguments: list[bytes],
) -> None:
    jobs.check_size(grid, block, 0)
    bound = _bind(device, kernel, grid, block, shared, arguments)
    memory = [*bound.arrays.values(), *bound.variables.values()]
    versions = [(each, each.version) for each in memory]
    fills = [each.history.latest_fill for each in memory]
    state = device.site, grid, block, shared, arguments, versions, fills
    if device.sanitize:
        _check_stand_ins(device, bound)
    # A timing loop repeats a launch. Once that has changed nothing, it never will.
    if kernel.settled != state:
        kernel.settled = None
        outcome = _simulate(device, kernel, bound, stream)
        if outcome is None:
            device.spend(0)
            return
        if outcome.printed:
            device.printed.append((device.site, outcome.printed))
        elif not kernel.code.statics and versions == [(each, each.version) for each in memory]:
            kernel.settled = state
    else:
        for allocation in memory:
            if allocation.is_on_host and allocation.history.writer == device.site:
                _deliver(device, allocation, allocation.data, stream)
    microseconds = _estimate(device, kernel, bound.launch) if device.is_timing else 0.0
    device.spend(microseconds)
    if device.on_launch:
        device.on_launch(bound.launch, device.site)


def _check_stand_ins(device: Device, bound: Bound) -> None:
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


def _simulate(device: Device, kernel: Kernel, bound: Bound, stream: int) -> jobs.Outcome | None:
    """None if the kernel crashed."""
    launch, seen = bound.launch, _Watcher()
    job, outcome = on_simulator.make_job(launch), None
    abort: KernelAbortError | None = None
    try:
        outcome = jobs.run(job, [seen])
    except KernelFaultError as error:
        seen.on_fault(error.fault)
    except KernelAbortError as error:
        abort = error
    faults, unset = list(seen.found.values()), {}
    if device.sanitize and not any(fault.kind == "endless-loop" for fault in faults):
        sanitizer = _sanitize(device, launch, outcome)
        if sanitizer:
            faults, unset = sanitizer.faults() or faults, sanitizer.still_unset()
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
    written = {buffer.name: bound.arrays[buffer.name] for buffer in outcome.buffers}
    for buffer, data in outcome.buffers.items():
        allocation = written[buffer.name]
        remaining = unset.get(allocation.address)
        allocation.unset = remaining if remaining is not None and remaining.any() else None
        _deliver(device, allocation, data, stream)
    if device.sanitize:
        _try_further_blocks(device, kernel, launch, job, written if not faults else {})
    for name, data in outcome.variables.items():
        if name in bound.variables:
            written[source_name(name)] = bound.variables[name]
            _deliver(device, bound.variables[name], data, stream)
        else:
            kernel.code.statics[name] = data
    for name, allocation in written.items():
        history = allocation.history
        history.writer, history.use, history.latest_fill = device.site, uses.get(name), None
    return outcome


def _try_further_blocks(
    device: Device, kernel: Kernel, launch: Launch, job: jobs.Job, written: dict[str, Allocation]
) -> None:
    counts = sizes.counts_in(launch)
    shape, found = (launch.grid, launch.block, counts), {}
    earlier, had_more = kernel.latest_shape or (shape, True)
    if written and (had_more or earlier != shape):
        found = short_grids.find(job, counts)
    kernel.latest_shape = shape, bool(found)
    for name, allocation in written.items():
        history, short = allocation.history, found.get(name)
        # A kernel that is launched in several shapes may do its work a part at a time.
        if history.writer and history.writer.name == device.site.name:
            is_repeat = earlier == shape and history.short_grid and history.short_grid.is_certain
            short = short and short._replace(is_certain=short.is_certain and bool(is_repeat))
        history.short_grid = short


def _sanitize(device: Device, launch: Launch, outcome: jobs.Outcome | None) -> Sanitizer | None:
    """A second run, without the optimiser. It may pass a limit that the first kept to."""
    location = device.site.location
    if outcome:
        written = {buffer.name for buffer in outcome.buffers}
        arrays = (replace(each, is_const=each.name not in written) for each in launch.resident)
        launch = replace(launch, resident=tuple(arrays))  # what is only read cannot race
        if outcome.thread_instructions > _SLOW_TO_CHECK:
            advice = "checking this launch takes several times as long as running it did."
            device.report.note(f"{advice} --no-sanitize skips that.", location)
    try:
        sanitizer = sanitizing.run(launch).sanitizer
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


def _deliver(device: Device, allocation: Allocation, data: Array, stream: int) -> None:
    before = allocation.data
    allocation.replace(data)
    if not allocation.is_on_host:
        return
    device.unguard(allocation)
    device.sent.pop(allocation, None)
    changed = np.flatnonzero(before != data)
    addresses = range(0)
    if len(changed):  # the rest may be another thread's, or another stream's
        first, stop = int(changed[0]), int(changed[-1]) + 1
        device.process.write(allocation.address + first, data[first:stop].tobytes())
        addresses = range(allocation.address + first // 4 * 4, allocation.address + stop)
    if stream in DEFAULT_STREAMS:
        addresses = range(allocation.address, allocation.end)
    device.guard(allocation, Unfinished(device.site, addresses))


def _estimate(device: Device, kernel: Kernel, launch: Launch) -> float:
    try:
        return kernel.estimate(launch).us
    except HalolabError:  # its fault has been reported
        device.report.note(
            "event times leave out this launch, which has a fault.", device.site.location
        )
        return 0.0

"""Launches, and the questions that a program can ask about a kernel."""

import math

from halolab.base.errors import HalolabError
from halolab.compiling import toolchain
from halolab.estimating import occupancy_of
from halolab.programs.calls import binding, execution
from halolab.programs.calls.registry import serves
from halolab.programs.device import CallError, DeviceState, invalid
from halolab.programs.kernels import ProgramKernel
from halolab.programs.process import signed
from halolab.programs.tables import Code
from halolab.runtime import limits
from halolab.runtime.cards import H100
from halolab.simulator.events import Dim3
from halolab.simulator.values import WARP

_MAX_DYNAMIC_SHARED = 8  # a cudaFuncAttribute


@serves("kernel", after_faults=True)
def _introduce(device: DeviceState, unit: int) -> int:
    """The program names a kernel, and gets its number. It is compiled when it is first used."""
    return device.kernels.setdefault((unit, device.request.parts[0]), len(device.kernels) + 1)


def _kernel(device: DeviceState, number: int) -> ProgramKernel:
    if not 0 < number <= len(device.kernels):
        why = "it needs a __global__ function."
        raise CallError(Code.cudaErrorInvalidDeviceFunction, why, "bad-argument")
    if number not in device.numbered:
        unit, name = list(device.kernels)[number - 1]
        device.numbered[number] = ProgramKernel.named(device.units[unit], name.decode())
    return device.numbered[number]


@serves("device_only", after_faults=True)
def _device_only(device: DeviceState) -> None:
    raise HalolabError(
        f"Host code calls {device.site.name}, which is only __device__. nvcc does not allow that: "
        "mark it __host__ __device__."
    )


def _check(kernel: ProgramKernel, grid: Dim3, block: Dim3, shared: int) -> None:
    entry = kernel.entry
    try:
        limits.geometry(grid, block, entry.function.max_threads)
    except HalolabError as error:
        raise invalid(str(error)) from None
    limits.shared_memory(0, entry.static_shared)  # nvcc would not have built it
    if shared > kernel.most_dynamic_shared:
        why = (
            f"it asks for {shared:,} bytes of dynamic shared memory, and {entry.name} can have "
            f"{kernel.most_dynamic_shared:,}. cudaFuncSetAttribute can raise that."
        )
        raise invalid(why)
    limits.check_local_memory(entry.name, entry.local_bytes)
    # A thread has at most 255 registers, so only blocks over 256 threads can run out.
    if math.prod(block) > 256 and (
        resources := toolchain.resources(kernel.code.compiled.text, entry.expression)
    ):
        try:
            limits.check_registers(resources.registers, block)
        except HalolabError as error:
            raise CallError(Code.cudaErrorLaunchOutOfResources, str(error)) from None


def _start(
    device: DeviceState, kernel: ProgramKernel, words: tuple[int, ...], arguments: list[bytes]
) -> None:
    gx, gy, gz, bx, by, bz, shared, stream = words
    grid, block = (gx, gy, gz), (bx, by, bz)
    try:
        queue = device.stream(stream)
        _check(kernel, grid, block, shared)
    except CallError:
        binding.excuse(device, arguments)
        if 0 in grid:
            device.refused = device.refused or (kernel.code.source, device.site.location)
        raise
    if device.runs_kernels and not device.coming_fault:  # a GPU runs nothing after a crash
        bound = binding.bind(device, kernel, grid, block, shared, arguments)
        execution.run(device, kernel, bound, queue)


@serves("launch")
def _launch(device: DeviceState, number: int, *words: int) -> None:
    kernel = _kernel(device, number)
    if not device.request.site:
        name = kernel.entry.name
        raise HalolabError(
            f"The kernel {name} is called like a function. Launch it: {name}<<<grid, block>>>(...)."
        )
    sizes = [parameter.size for parameter in kernel.entry.parameters]
    given = device.request.parts
    arguments = [part or bytes(size) for part, size in zip(given, sizes, strict=False)]
    if len(given) != len(sizes) or list(map(len, arguments)) != sizes:
        raise HalolabError(
            f"The parameters of {kernel.entry.name} differ in size between host and device. A "
            "struct may have members that the simulator cannot give to kernels."
        )
    _start(device, kernel, words, arguments)


@serves("cudaLaunchKernel")
def _launch_by_address(device: DeviceState, number: int, *words: int) -> None:
    kernel, arguments = _kernel(device, number), []
    for position, parameter in enumerate(kernel.entry.parameters):
        pointer = device.process.read(words[-1] + 8 * position, 8)
        address = 0 if pointer is None else int.from_bytes(pointer.tobytes(), "little")
        if (value := device.process.read(address, parameter.size)) is None:
            why = f"it needs the address of argument {position + 1}, on the host."
            raise invalid(why, "bad-argument")
        arguments.append(value.tobytes())
    _start(device, kernel, words[:-1], arguments)


@serves("cudaFuncSetAttribute")
def _set_attribute(device: DeviceState, number: int, attribute: int, value: int) -> None:
    kernel = _kernel(device, number)
    if attribute == _MAX_DYNAMIC_SHARED:
        if value > (most := limits.OPT_IN_SHARED_BYTES - kernel.entry.static_shared):
            why = (
                f"it asks for {signed(value):,} bytes of shared memory, and {most:,} are possible."
            )
            raise invalid(why)
        kernel.most_dynamic_shared = value


def _resident_blocks(kernel: ProgramKernel, threads: int, shared: int) -> int:
    if threads > _most_threads(kernel) or shared > kernel.most_dynamic_shared:
        return 0
    return occupancy_of(
        kernel.code.compiled, kernel.entry, (threads, 1, 1), shared, H100.name
    ).blocks


def _most_threads(kernel: ProgramKernel) -> int:
    return kernel.entry.function.max_threads or limits.MAX_BLOCK_THREADS


@serves("cudaFuncGetAttributes")
def _get_attributes(device: DeviceState, result: int, number: int) -> None:
    kernel = _kernel(device, number)
    entry, compiled = kernel.entry, kernel.code.compiled
    registers = occupancy_of(compiled, entry, (WARP, 1, 1), 0, H100.name).registers
    if registers is None:
        device.report.note("numRegs is 0, since clang cannot count registers.")
    constants = sum(v.size for v in compiled.program.variables.values() if v.space == "const")
    fitting = (n for n in range(_most_threads(kernel), 0, -WARP) if _resident_blocks(kernel, n, 0))
    sizes = entry.static_shared, constants, entry.local_bytes
    numbers = (
        next(fitting, 0),
        registers or 0,
        H100.capability,
        H100.capability,
        kernel.most_dynamic_shared,
    )
    device.give(result, "3Q5i", *sizes, *numbers)


@serves("cudaOccupancyMaxActiveBlocksPerMultiprocessor")
def _occupancy(device: DeviceState, result: int, number: int, threads: int, shared: int) -> None:
    if signed(threads) < 1:
        raise invalid("a block needs at least one thread.")
    device.give(result, "i", _resident_blocks(_kernel(device, number), threads, shared))


@serves("cudaOccupancyMaxPotentialBlockSize")
def _best_block(
    device: DeviceState, grid: int, block: int, number: int, shared: int, most: int
) -> None:
    """The largest block among those that keep the most threads on an SM."""
    kernel = _kernel(device, number)
    most = min(most or limits.MAX_BLOCK_THREADS, _most_threads(kernel))
    sizes = [most, *range((most - 1) // WARP * WARP, 0, -WARP)]
    blocks = {threads: _resident_blocks(kernel, threads, shared) for threads in sizes}
    best = max(sizes, key=lambda threads: threads * blocks[threads])
    device.give(grid, "i", blocks[best] * H100.processors)
    device.give(block, "i", best if blocks[best] else 0)

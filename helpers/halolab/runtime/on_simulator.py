"""The simulator backend: hands a launch to the simulator and copies the results back."""

import sys
from functools import partial

import numpy as np

from halolab.base.errors import HalolabError
from halolab.runtime import element_sizes
from halolab.runtime.arguments import Argument, ArrayArgument, location_of, to_numpy
from halolab.runtime.launch import Launch
from halolab.runtime.simulated_devices import Device, SimulatedArray
from halolab.simulator import jobs as simulator
from halolab.simulator.events import Observer
from halolab.simulator.memory import Buffer
from halolab.simulator.values import Struct


def _buffer(array: ArrayArgument) -> Buffer:
    value, dtype = array.value, array.value.dtype
    host = value.storage if isinstance(value, SimulatedArray) else to_numpy(value)
    data = host.reshape(-1).view(np.uint8)
    identity = str(location_of(array.value))
    buffer = Buffer(array.name, data, dtype.itemsize, array.is_const, array.holds_structs, identity)
    buffer.place, buffer.unset = array.place, array.unset
    return buffer


def _passed(
    argument: Argument, buffers: dict[ArrayArgument, Buffer]
) -> Buffer | Struct[Buffer] | bytes:
    if isinstance(argument, Struct):
        return argument.pointing(buffers.__getitem__)
    return buffers[argument] if isinstance(argument, ArrayArgument) else argument


def make_job(launch: Launch) -> simulator.Job:
    simulator.check_size(launch.grid, launch.block, sum(a.value.nbytes for a in launch.arrays))
    return job_of_any_size(launch)


def job_of_any_size(launch: Launch) -> simulator.Job:
    if launch.entry.needs_hopper:
        raise HalolabError(
            f"{launch.entry.name} uses wgmma, which the simulator does not support. Run it on an "
            "H100, or use mma.sync or wmma."
        )
    if launch.entry.has_tiles_of_several_warps:
        raise HalolabError(
            f"{launch.entry.name} waits in a tile of more than 32 threads, which the simulator "
            "does not support. Use tiles of up to 32 threads, or the whole block."
        )
    buffers = {array: _buffer(array) for array in launch.arrays}
    return simulator.Job(
        launch.entry.program,
        launch.entry.function,
        launch.grid,
        launch.block,
        [_passed(argument, buffers) for argument in launch.arguments],
        launch.shared_mem,
        launch.variables,
        [buffers[array] for array in launch.resident],
        launch.places,
        partial(element_sizes.of, launch),
    )


def observe(launch: Launch, *observers: Observer) -> simulator.Outcome:
    """Run for the observers' sake only: nothing is copied back or printed."""
    return simulator.run(make_job(launch), observers)


def run(launch: Launch) -> None:
    for array in launch.arrays:
        if isinstance(array.value, SimulatedArray):
            launch.require_device(array, Device().id)
    job = make_job(launch)
    outcome = simulator.run(job)
    copy_back(launch, job, outcome)
    sys.stdout.write(outcome.printed)


def copy_back(launch: Launch, job: simulator.Job, outcome: simulator.Outcome) -> None:
    written = {
        array: outcome.buffers[buffer]
        for array, buffer in zip(launch.arrays, job.buffers, strict=True)
        if buffer in outcome.buffers
    }
    for array in written:
        launch.require_writable(array)
    for array, data in written.items():
        result = data.view(array.value.dtype).reshape(array.value.shape)
        if isinstance(array.value, np.ndarray):
            np.asarray(array.value)[...] = result
        else:
            array.value.set(result)
    for name, data in outcome.variables.items():
        if launch.backend == "sim" or name in launch.variables:  # a GPU keeps the others itself
            launch.variables[name] = data

"""The simulator backend: hands a call to the simulator and copies the results back."""

import sys

import numpy as np

from halolab.runtime.arguments import ArrayArgument, is_cupy, location_of
from halolab.runtime.call import Call
from halolab.runtime.simulated_devices import Device, SimulatedArray
from halolab.simulator import launch as simulator
from halolab.simulator.events import Observer
from halolab.simulator.memory import Buffer
from halolab.simulator.values import Array


def _host(array: ArrayArgument) -> Array:
    value = array.value
    return np.asarray(
        value.get()
        if is_cupy(value)
        else value.storage
        if isinstance(value, SimulatedArray)
        else value
    )


def _buffer(array: ArrayArgument) -> Buffer:
    data, dtype = _host(array).reshape(-1).view(np.uint8), array.value.dtype
    identity = str(location_of(array.value))
    return Buffer(array.name, data, dtype.itemsize, array.is_const, array.holds_structs, identity)


def make_job(call: Call) -> simulator.Job:
    simulator.check_size(call.grid, call.block, sum(a.value.nbytes for a in call.arrays))
    buffers = {array: _buffer(array) for array in call.arrays}
    return simulator.Job(
        call.entry.program,
        call.entry.function,
        call.grid,
        call.block,
        [buffers[a] if isinstance(a, ArrayArgument) else a for a in call.arguments],
        call.shared_mem,
        call.variables,
    )


def observe(call: Call, *observers: Observer) -> None:
    """Run for the observers' sake only: nothing is copied back or printed."""
    simulator.run(make_job(call), observers)


def launch(call: Call) -> None:
    for array in call.arrays:
        if isinstance(array.value, SimulatedArray):
            call.require_device(array, Device().id)
    job = make_job(call)
    outcome = simulator.run(job)
    copy_back(call, job, outcome)
    sys.stdout.write(outcome.printed)


def copy_back(call: Call, job: simulator.Job, outcome: simulator.Outcome) -> None:
    written = {
        array: outcome.buffers[buffer]
        for array, buffer in zip(call.arguments, job.arguments, strict=True)
        if isinstance(array, ArrayArgument) and isinstance(buffer, Buffer)
        if buffer in outcome.buffers
    }
    for array in written:
        call.require_writable(array)
    for array, data in written.items():
        result = data.view(array.value.dtype).reshape(array.value.shape)
        if isinstance(array.value, np.ndarray):
            np.asarray(array.value)[...] = result
        else:
            array.value.set(result)
    for name, data in outcome.variables.items():
        if call.backend == "sim" or name in call.variables:  # a GPU keeps the others itself
            call.variables[name] = data

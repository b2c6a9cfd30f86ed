"""The simulator backend: hands a launch to the simulator and copies the results back."""

import sys
from functools import partial

import numpy as np

from halolab.base.errors import HalolabError
from halolab.runtime import element_sizes
from halolab.runtime.launch import Launch
from halolab.runtime.simulated_devices import Device, SimulatedArray
from halolab.simulator import jobs as simulator
from halolab.simulator.events import Observer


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
    return simulator.Job(
        launch.entry.program,
        launch.entry.function,
        launch.grid,
        launch.block,
        launch.arguments,
        launch.shared_mem,
        launch.variables,
        launch.resident,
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
    outcome = simulator.run(make_job(launch))
    copy_back(launch, outcome)
    sys.stdout.write(outcome.printed)


def copy_back(launch: Launch, outcome: simulator.Outcome) -> None:
    written = {array: outcome.buffers[array] for array in launch.arrays if array in outcome.buffers}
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

"""Compare a launch, before it runs, with the one that the case needs."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from halolab.exercises.launch_exercises.tasks import LaunchCase
from halolab.loading.modules import Module
from halolab.plans.launch_functions import cover
from halolab.runtime.arguments import to_numpy
from halolab.runtime.launch import Launch
from halolab.simulator.values import WARP, Array

_FLOAT_BYTES = 4
_ORDER = "The grid and the block seem to be swapped: the call is kernel(grid, block, args)."


def outputs_of_a_block(case: LaunchCase, launch: Launch) -> tuple[int, ...]:
    """Along x, then along y if the output has rows."""
    x, y, _ = launch.block
    return (x * case.outputs_a_thread, y)[: case.expected.ndim]


def mistakes(
    case: LaunchCase, launch: Launch, args: Sequence[Any], module: Module
) -> Iterator[str]:
    """Whatever would make the result wrong."""
    passed = {p.name: value for p, value in zip(launch.entry.parameters, args, strict=True)}
    yield from _in_arguments(case, passed)
    yield from _in_grid(case, launch)
    yield from _in_shared_size(case, launch)
    for name, weights in case.constants.items():
        yield from _in_constant(name, module.read(name), weights.ravel())


def waste(case: LaunchCase, launch: Launch) -> Iterator[str]:
    """What is right, but makes the GPU do or hold more than it needs."""
    if _are_swapped(case, launch):
        yield f"A block has {math.prod(launch.block):,} threads. {_ORDER}"
        return
    axes, needed = case.expected.ndim, _grid_needed(case, launch)
    if math.prod(launch.grid[axes:] + launch.block[axes:]) > 1:
        unread = " or ".join("xyz"[axes:])
        yield f"The kernel does not look at {unread}, so threads there repeat each other's work."
    # One spare block along a side is what n // size + 1 gives, and costs next to nothing.
    elif any(given > least + 1 for given, least in zip(launch.grid, needed, strict=False)):
        yield (
            f"The grid is {launch.grid[:axes]}, and {needed} would do, since it counts blocks "
            f"and one block computes {_shape(outputs_of_a_block(case, launch))} outputs."
        )
    if (threads := math.prod(launch.block)) % WARP:
        yield (
            f"A block of {threads} leaves {-threads % WARP} lanes of its last warp empty. "
            f"Use a multiple of {WARP} threads."
        )
    if launch.shared_mem > (used := _FLOAT_BYTES * _tile_cells(case, launch)):
        yield (
            f"shared_mem is {launch.shared_mem:,} bytes, and the kernel uses {used:,}. "
            "What a block reserves, no other block can have."
        )


def _shape(sides: Sequence[int]) -> str:
    return " x ".join(f"{side:,}" for side in sides)


def _in_arguments(case: LaunchCase, passed: dict[str, Any]) -> Iterator[str]:
    sides = [case.arguments.get(name) for name in ("height", "width")]
    if sides[0] != sides[1] and [passed.get("width"), passed.get("height")] == sides:
        yield "The arguments `height` and `width` are swapped. An array's shape is (height, width)."
        return
    if swapped := _swapped_arrays(case, passed):
        yield f"{swapped} The kernel's parameters are ({', '.join(passed)})."
        return
    for name, right in case.arguments.items():
        if not isinstance(right, np.ndarray):
            if passed[name] != right:
                yield f"`{name}` is {passed[name]}, and should be {right}."
        elif not _holds(passed[name], right):
            yield f"The array passed for `{name}` does not hold the values that it should."
    if passed["out"] is passed["in"]:
        yield "`in` and `out` are one array, so threads would overwrite what others have to read."
    elif passed["out"].size < case.expected.size:
        yield f"`out` has room for {passed['out'].size:,} of the {case.expected.size:,} outputs."


def _holds(array: Any, values: Array) -> bool:
    return np.array_equal(to_numpy(array).ravel(), values.ravel())


def _swapped_arrays(case: LaunchCase, passed: dict[str, Any]) -> str:
    """A sentence, if an input is in another place. `out` may also just start as a copy of it."""
    inputs = {name: a for name, a in case.arguments.items() if isinstance(a, np.ndarray)}
    misplaced = [name for name, right in inputs.items() if not _holds(passed[name], right)]
    if len(misplaced) == 1 and _holds(passed["out"], inputs[misplaced[0]]):
        name = f"`{misplaced[0]}`"
        return f"`out` has the values that {name} lacks. See whether {name} and `out` are swapped."
    for first, second in itertools.combinations(misplaced, 2):
        if _holds(passed[first], inputs[second]) and _holds(passed[second], inputs[first]):
            return f"The arrays for `{first}` and `{second}` are swapped."
    return ""


def _are_swapped(case: LaunchCase, launch: Launch) -> bool:
    """Whether the two fit each other, and the block is whole warps, only the other way round."""
    if math.prod(launch.grid) % WARP or not math.prod(launch.block) % WARP:
        return False
    exchanged = replace(launch, grid=launch.block, block=launch.grid)
    return _grid_fits(case, exchanged) and not _grid_fits(case, launch)


def _grid_fits(case: LaunchCase, launch: Launch) -> bool:
    needed = _grid_needed(case, launch)
    return all(0 <= given - least <= 1 for given, least in zip(launch.grid, needed, strict=False))


def _grid_needed(case: LaunchCase, launch: Launch) -> tuple[int, ...]:
    return tuple(map(cover, case.expected.shape[::-1], outputs_of_a_block(case, launch)))


def _in_grid(case: LaunchCase, launch: Launch) -> Iterator[str]:
    sides, steps = case.expected.shape[::-1], outputs_of_a_block(case, launch)
    grid, needed = launch.grid[: len(sides)], _grid_needed(case, launch)
    short = [axis for axis in range(len(sides)) if grid[axis] < needed[axis]]
    if not short:
        return
    names = ("outputs",) if len(sides) == 1 else ("columns", "rows")
    reached = " and ".join(
        f"{grid[axis] * steps[axis]:,} of the {sides[axis]:,} {names[axis]}" for axis in short
    )
    fact = f"The grid {grid} with the block {launch.block[: len(sides)]} reaches only {reached}."
    if _are_swapped(case, launch):
        yield f"{fact} {_ORDER}"
    elif len(sides) == 2 and grid in (needed[::-1], tuple(map(cover, sides[::-1], steps))):
        yield f"{fact} x and y are swapped: grid.x comes first, and counts blocks across the width."
    elif all(grid[axis] == sides[axis] // steps[axis] for axis in short):
        yield f"{fact} It is rounded down. Round up, with (n + size - 1) // size."
    elif len(sides) == 2 and grid[1] == 1 and short == [1]:
        yield f"{fact} It needs a second number, for the blocks down the height."
    else:
        yield f"{fact} One block computes {_shape(steps)} outputs."


def _tile_cells(case: LaunchCase, launch: Launch) -> int:
    return 0 if case.halo is None else outputs_of_a_block(case, launch)[0] + 2 * case.halo


def _in_shared_size(case: LaunchCase, launch: Launch) -> Iterator[str]:
    cells, given = _tile_cells(case, launch), launch.shared_mem
    if case.halo is None or given >= _FLOAT_BYTES * cells:
        return
    halo = 2 * case.halo
    one_each = launch.block[0] + halo
    causes = {
        0: "An extern __shared__ array gets its room from the launch: add shared_mem=.",
        cells: f"It counts bytes, not elements, and a float has {_FLOAT_BYTES}.",
        _FLOAT_BYTES * (cells - halo): "That leaves out the halo.",
        _FLOAT_BYTES * (cells - case.halo): "That has the halo on one side only.",
        _FLOAT_BYTES * one_each: "That is a tile for one output a thread, and here each has two.",
    }
    fact = (
        f"shared_mem is {given:,}, and with {launch.block[0]} threads the tile has {cells} floats."
    )
    yield f"{fact} {causes.get(given, f'They take {_FLOAT_BYTES * cells:,} bytes.')}"


def _in_constant(name: str, held: Array, weights: Array) -> Iterator[str]:
    start = held[: weights.size]
    if np.array_equal(start, weights):
        return
    found = start.tobytes()
    if not held.any():
        yield (
            f"{name} is all zeros when the kernel is launched, so every output would be zero. "
            f'First copy the filter to the address that module.get_global("{name}") gives.'
        )
    elif found == weights.astype(np.float64).tobytes()[: len(found)]:
        yield (
            f"{name} was filled with the bytes of float64 numbers, and the kernel reads float32. "
            "Convert the filter first, with .astype(np.float32)."
        )
    elif found == weights.tobytes()[: weights.size].ljust(len(found), b"\0"):
        yield (
            f"Only {weights.size} bytes were copied to {name}. The size of a copy counts bytes, "
            f"and {weights.size} floats have {weights.nbytes}."
        )
    else:
        yield f"{name} must start with the filter's {weights.size} weights, row after row."

"""A plan's launches as plain data, from which a later process loads them with no compiler."""

import os
from dataclasses import replace
from typing import TypedDict

from halolab.plans.launch_functions import cover
from halolab.plans.plan import Plan
from halolab.runtime import binaries, capability
from halolab.runtime.arguments import Argument, ArrayArgument
from halolab.runtime.launch import Launch
from halolab.runtime.tensor_maps import MapLayout, MapStruct
from halolab.simulator.memory import as_struct

_SCRATCH_ALIGNMENT = 512  # as if each array had been allocated alone
_HOPPER = 90
_WEIGHTS_SLOT = 1
# An array's slot, a value's bytes in hexadecimal, or a tensor map with its array's slot.
RecipeArgument = int | str | tuple[MapLayout, int]


class RecipeLaunch(TypedDict):
    binary: str  # its path
    symbol: str
    shape: list[int]  # grid, block and shared memory
    arguments: list[RecipeArgument]
    starts_early: bool  # see early.cuh
    fills: list[tuple[str, int, int]]  # a __constant__ variable, and its source's slot and size


class Recipe(TypedDict):
    """Slots number the inputs, then the output, then the scratch arrays."""

    launches: list[RecipeLaunch]
    slots: int
    scratch_starts: list[int]
    scratch_bytes: int


def recipe_of(plan: Plan, card: int | None = None) -> Recipe:
    """For the library's plans, compiled for the current GPU or for the capability `card`. Their
    arrays are all inputs, the output or scratch, and what they put in constant memory is an input.
    """
    target = card or capability.of_this_gpu()
    if read := plan.read:
        plan = replace(plan, read=lambda file, defines: read(file, defines).for_card(target))
    noted = plan.rehearse()
    launches, given = noted.launches(), [*noted.inputs, noted.output]
    every = {id(a): a for a in (*given, *(a.value for each in launches for a in each.arrays))}
    slots = {identity: slot for slot, identity in enumerate(every)}
    starts, size = [], 0
    for array in list(every.values())[len(given) :]:
        starts.append(size)
        size += cover(max(array.nbytes, 1), _SCRATCH_ALIGNMENT) * _SCRATCH_ALIGNMENT
    described = [_described(launch, slots, target) for launch in launches]
    return Recipe(launches=described, slots=len(slots), scratch_starts=starts, scratch_bytes=size)


def split_at_packing(recipe: Recipe) -> tuple[Recipe, Recipe] | None:
    """If its first launch takes only the weights and a scratch array: that, and the others.

    Those take that array after the output, and no longer as scratch.
    """
    (first, *others), starts = recipe["launches"], recipe["scratch_starts"]
    packed = recipe["slots"] - len(starts)
    if not starts or first["arguments"] != [_WEIGHTS_SLOT, packed]:
        return None
    size = [*starts, recipe["scratch_bytes"]][1]
    packing = Recipe(launches=[first], slots=packed + 1, scratch_starts=[0], scratch_bytes=size)
    return packing, Recipe(
        launches=others,
        slots=recipe["slots"],
        scratch_starts=[start - size for start in starts[1:]],
        scratch_bytes=recipe["scratch_bytes"] - size,
    )


def has_its_binaries(recipe: Recipe) -> bool:
    return all(os.path.isfile(launch["binary"]) for launch in recipe["launches"])


def may_start_early(launch: Launch) -> bool:
    """Whether it waits for the earlier kernels, and has no load that could be moved above that."""
    code = launch.entry.ptx_text
    return "griddepcontrol.wait" in code and "ld.global.nc" not in code


def _argument(argument: Argument, slots: dict[int, int]) -> RecipeArgument:
    if isinstance(argument, MapStruct):
        return argument.layout, slots[id(argument.pointers[0].value)]
    if isinstance(argument, ArrayArgument):
        return slots[id(argument.value)]
    return as_struct(argument).data.hex()


def _described(launch: Launch, slots: dict[int, int], card: int) -> RecipeLaunch:
    built = binaries.build(launch.compiled.text, launch.entry, launch.entry.expression, card)
    return RecipeLaunch(
        binary=str(built.path.absolute()),
        symbol=built.symbol,
        shape=[*launch.grid, *launch.block, launch.shared_mem],
        arguments=[_argument(each, slots) for each in launch.arguments],
        starts_early=may_start_early(launch) and card == _HOPPER,
        fills=[(name, slots[id(a)], a.nbytes) for name, a in launch.constant_origins.items()],
    )

"""Give a launch's arrays the names and types that structs have hidden."""

from collections.abc import Iterator
from dataclasses import replace

from halolab.debugging import watching
from halolab.debugging.datatypes import DataType, written
from halolab.debugging.launches import with_arrays
from halolab.runtime.arguments import ArrayArgument
from halolab.runtime.launch import Launch
from halolab.simulator.memory import as_struct
from halolab.simulator.values import Struct


def of(launch: Launch) -> Iterator[tuple[str, ArrayArgument, DataType]]:
    """Each pointer in the kernel's parameters, with the array and the type that it points to."""
    built = watching.build(launch)
    scope = built.described.scopes.get(built.kernel)
    types = {
        each.name: each.kind for each in (scope.variables if scope else ()) if each.is_parameter
    }
    for parameter, argument in zip(launch.entry.parameters, launch.arguments, strict=True):
        struct = as_struct(argument)
        for path, offset, kind in types.get(parameter.name, DataType(0)).leaves():
            address = int.from_bytes(struct.data[offset:][:8], "little")
            placed = (each for each in launch.resident if each.place and address in each.place.span)
            if kind.target and (array := struct.pointers.get(offset) or next(placed, None)):
                yield written(parameter.name, path), array, kind.target()


def described(launch: Launch) -> Launch:
    """A struct that was given as a tuple has no names, and a program's allocation has no type."""
    in_structs = {a for s in launch.arguments if isinstance(s, Struct) for a in s.pointers.values()}
    unnamed = {each for each in in_structs if "[" in each.name}
    untyped = {each for each in launch.resident if each.holds_structs}
    others: dict[ArrayArgument, ArrayArgument] = {}
    for name, array, kind in of(launch) if unnamed or untyped else ():
        if array in unnamed:
            others.setdefault(array, replace(array, name=name))
        elif array in untyped and kind.size and array.value.nbytes % kind.size == 0:
            value = array.data.view(kind.dtype)
            others.setdefault(array, replace(array, value=value, holds_structs=not kind.scalar))
    return with_arrays(launch, others)

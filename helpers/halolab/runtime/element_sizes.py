"""The bytes in an element of each of a launch's arrays, as the kernel's source declares them."""

from halolab.compiling import instrumenting, signature
from halolab.runtime.arguments import ArrayArgument
from halolab.runtime.launch import Launch


def of(launch: Launch) -> dict[str, int]:
    """By the names that messages use; 0 if unknown. This needs the sanitizer's build."""
    entry = signature.entry_of(launch.compiled, launch.entry.name, launch.entry.expression, True)
    program = entry.program
    noting = [f for name, f in program.functions.items() if name.startswith(instrumenting.NOTES)]
    sizes: dict[str, int] = {}
    for function in (*program.reachable(entry.function)[0], *noting):
        for name, size in function.element_sizes:
            sizes[name] = size if sizes.get(name, size) == size else 0
    of_parameters = dict(entry.function.element_sizes[::-1])
    passed = dict.fromkeys((array.name for array in launch.resident), 0)
    for parameter, argument in reversed([*zip(entry.parameters, launch.arguments, strict=True)]):
        if size := of_parameters.get(parameter.name, 0):
            passed |= {array.name: size for array in launch.arrays if _leads_to(argument, array)}
    return sizes | passed


def _leads_to(argument: object, array: ArrayArgument) -> bool:
    if isinstance(argument, bytes) and array.place:
        return int.from_bytes(argument, "little") in array.place.span
    return argument is array

"""Loads, stores and atomics. Every address is checked before memory is touched."""

from collections.abc import Callable

import numpy as np

from halolab.simulator import rounding
from halolab.simulator.events import Access, Fault, Part
from halolab.simulator.frame import Frame, Pieces, Step
from halolab.simulator.memory import Region
from halolab.simulator.operands import Operands, elements, split_address
from halolab.simulator.ptx import Instruction
from halolab.simulator.values import DTYPES, EVERYONE, Array, UnsupportedError, spread

_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}
_SPACES = {"const": "constant", "param": "parameter"}


def load(instruction: Instruction, operands: Operands) -> Step:
    dtype = DTYPES[instruction.modifiers[-1]]
    unit = dtype.itemsize
    writers = [operands.writer(name) for name in elements(instruction.operands[0])]
    if argument := _call_argument(instruction.operands[1], operands):
        name, offset = argument

        def read_argument(frame: Frame) -> None:
            pieces = frame.arguments.get(name, Pieces())
            for i, write in enumerate(writers):
                write(frame, pieces.read(offset + i * unit, unit).view(dtype))

        return read_argument
    address = operands.address(instruction.operands[1])
    nothing = [np.zeros((1, 1), f"u{unit}")] * len(writers)

    def step(frame: Frame) -> None:
        parts = _announce(frame, instruction, "load", unit * len(writers), address(frame), [])
        values = nothing
        for region, offsets, mask in parts:
            loaded = region.load(offsets, unit, len(writers))
            if mask is not frame.mask:
                loaded = [np.where(mask, a, b) for a, b in zip(loaded, values, strict=True)]
            values = loaded
        for write, value in zip(writers, values, strict=True):
            write(frame, value.view(dtype))

    return step


def store(instruction: Instruction, operands: Operands) -> Step:
    read = operands.vector_reader(instruction.operands[1], instruction.modifiers[-1])
    if argument := _call_argument(instruction.operands[0], operands):
        name, offset = argument
        is_result = any(result.name == name for result in operands.function.results)

        def write_argument(frame: Frame) -> None:
            pieces = frame.arguments.setdefault(name, Pieces())
            for i, value in enumerate(read(frame)):
                at = offset + i * value.itemsize
                if is_result and at in pieces:  # other threads have returned already
                    earlier = pieces.read(at, value.itemsize).view(value.dtype)
                    value = np.where(frame.mask, value, earlier)
                pieces[at] = value

        return write_argument
    address = operands.address(instruction.operands[0])

    def step(frame: Frame) -> None:
        values = read(frame)
        width = values[0].itemsize * len(values)
        for region, offsets, mask in _announce(
            frame, instruction, "store", width, address(frame), values
        ):
            region.store(offsets, mask, values)

    return step


def _add(old: Array, value: Array) -> Array:
    if old.dtype == np.float32:
        return rounding.flush(rounding.flush(old) + rounding.flush(value))
    total: Array = old + value
    return total


def _compare_and_swap(old: Array, expected: Array, value: Array) -> Array:
    return np.where(old == expected, value, old)


_ATOMICS: dict[str, Callable[..., Array]] = {
    "add": _add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "exch": lambda old, value: value,
    "cas": _compare_and_swap,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}


def atomic(instruction: Instruction, operands: Operands) -> Step:
    """Threads that meet at one address take turns in thread order."""
    kind = instruction.modifiers[-1]
    name = next((m for m in instruction.modifiers if m in _ATOMICS), None)
    if name is None or "{" in "".join(instruction.operands):
        raise UnsupportedError
    update, dtype = _ATOMICS[name], DTYPES[kind]
    result, place, *sources = ("_",) * (instruction.opcode == "red") + instruction.operands
    write, address = operands.writer(result), operands.address(place)
    readers = [operands.reader(source, kind) for source in sources]

    def step(frame: Frame) -> None:
        shape = frame.context.batch.shape
        before = np.zeros(shape, dtype)
        for region, offsets, mask in _announce(
            frame, instruction, "atomic", dtype.itemsize, address(frame), []
        ):
            region.prepare_to_write()
            view, active = region.view(dtype.itemsize).view(dtype), spread(mask, shape)
            cells = spread(region.cells(offsets, dtype.itemsize), shape)[active]
            inputs = [spread(read(frame), shape)[active] for read in readers]
            seen = np.empty(len(cells), dtype)
            for turn in _turns(cells):
                seen[turn] = old = view[cells[turn]]
                view[cells[turn]] = update(old, *(values[turn] for values in inputs))
            before[active] = seen
        write(frame, before)

    return step


def _turns(cells: Array) -> list[Array]:
    """Group positions so that no group holds one cell twice and earlier positions come first."""
    order = np.argsort(cells, kind="stable")
    place_in_queue = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    by_turn = order[np.argsort(place_in_queue, kind="stable")]
    return np.split(by_turn, np.cumsum(np.bincount(place_in_queue))[:-1])


def _call_argument(operand: str, operands: Operands) -> tuple[str, int] | None:
    """The name and offset, if an address is that of a device function's argument or result."""
    name, offset = split_address(operand)
    function = operands.function
    own = [] if function.is_kernel else [*function.parameters, *function.results]
    declared = [*own, *filter(None, [function.variables.get(name)])]
    return (name, offset) if any(v.name == name and v.space == "param" for v in declared) else None


def _announce(
    frame: Frame,
    instruction: Instruction,
    kind: str,
    width: int,
    addresses: Array,
    values: list[Array],
) -> list[Part]:
    """Find the arrays that an access falls in, and show it to the observers."""
    parts = _usual_case(frame, width, addresses) or _sort_out(
        frame, instruction, kind, width, addresses
    )
    if observers := frame.context.observers:
        location = frame.locate(instruction)
        access = Access(instruction, location, kind, width, addresses, parts, values)
        for observer in observers:
            observer.on_access(access)
    return parts


def _usual_case(frame: Frame, width: int, addresses: Array) -> list[Part]:
    """One part if all active threads are aligned and inside one array, otherwise none."""
    mask = frame.mask
    row, column = (0, 0) if mask is EVERYONE else frame.context.batch.first_of(mask)
    first = addresses[row % addresses.shape[0], column % addresses.shape[1]]
    region = frame.context.memory.region_at(int(first))
    if region is None or region.size < width:
        return []
    offsets = addresses - region.base
    last = region.size - width
    if offsets.view(np.uint64).max() > last:
        if mask is EVERYONE:
            return []
        offsets = np.where(mask, offsets, 0)
        if offsets.view(np.uint64).max() > last:
            return []
    if (int(np.bitwise_or.reduce(offsets, axis=None)) | region.base) & width - 1:
        return []
    return [Part(region, offsets, mask)]


def _sort_out(
    frame: Frame, instruction: Instruction, kind: str, width: int, addresses: Array
) -> list[Part]:
    """Split an access by array and report the threads that miss."""
    context = frame.context
    batch = context.batch
    addresses, remaining = spread(addresses, batch.shape), spread(frame.mask, batch.shape)
    parts = []

    def report(fault_kind: str, region: Region | None, culprits: Array) -> None:
        if not culprits.any():
            return
        first = batch.first_of(culprits)
        details = _describe(fault_kind, kind, width, region, int(addresses[first]))
        block, thread = batch.who(batch.thread_ids[first])
        location = frame.locate(instruction)
        context.fault(Fault(fault_kind, location, block, thread, *details, batch.count(culprits)))

    while remaining.any():
        region = context.memory.region_at(int(addresses[batch.first_of(remaining)]))
        known = np.zeros(batch.shape, bool)
        for candidate in [region] if region else context.memory.regions:
            known |= candidate.surrounds(addresses)
        if region is None:
            report("out-of-bounds", None, remaining & ~known)
            remaining = remaining & known
            continue
        here, remaining = remaining & known, remaining & ~known
        offsets = addresses - region.base
        inside = (offsets >= 0) & (offsets <= region.size - width)
        aligned = addresses & width - 1 == 0
        report("out-of-bounds", region, here & ~inside)
        report("misaligned", region, here & inside & ~aligned)
        if (good := here & inside & aligned).any():
            parts.append(Part(region, np.where(good, offsets, 0), good))
    return parts


def _describe(
    fault_kind: str, kind: str, width: int, region: Region | None, address: int
) -> tuple[str, str, str | None, int | None]:
    """What happened, its usual cause, the array and the element."""
    verb = _VERBS[kind]
    if region is None:
        return (
            f"{verb} address {address & (1 << 64) - 1:#x}, which is in no array",
            "The pointer is null or was never set, or its index is wildly wrong.",
            None,
            None,
        )
    item = region.element_size(width)
    index = (address - region.base) // item
    where = f"{region.name}[{index}]"
    space = _SPACES.get(region.space, region.space)
    if fault_kind == "misaligned":
        what = f"{verb} {width} bytes at {where}, an address that is not a multiple of {width}"
        cause = (
            f"An access of {width} bytes must start at a multiple of {width}. Check the index, "
            "and the row length if this is not the first row."
        )
        return what, cause, region.name, index
    what = f"{verb} {where}, outside its {region.size // item} elements of {space} memory"
    if region.is_dynamic:
        cause = (
            f"The launch gave shared_mem={region.size}. That is in bytes, not elements, and must "
            "include the halo."
        )
    elif region.space == "shared":
        cause = (
            "Check its declared size, with any halo and padding, and index it from its own corner."
        )
    elif region.space != "global":
        cause = "Compare the array's declared size with the bounds of the loop that indexes it."
    elif index >= 1 << 30:
        cause = "An unsigned index went below zero and wrapped round: threadIdx is unsigned."
    elif kind == "load":
        cause = "Check the index, and test every coordinate first: ghost cells have no memory."
    else:
        cause = "The grid is rounded up, so threads past the edge exist and must not store."
    return what, cause, region.name, index

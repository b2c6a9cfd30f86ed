"""Turn the operands of an instruction into functions that read and write a frame."""

import re
from collections.abc import Callable

import numpy as np

from halolab.simulator.events import Batch
from halolab.simulator.frame import Frame, Reader, TagReader, TagWriter, Writer
from halolab.simulator.ptx import Function, Program, function_address, type_size
from halolab.simulator.tags import Tag
from halolab.simulator.values import (
    DTYPES,
    UNSIGNED,
    WARP,
    Array,
    UnsupportedError,
    is_literal,
    literal,
    resize,
)

# Cooperative groups read these for any grid or block, and use them only to wait.
_OF_A_COOPERATIVE_LAUNCH = ("%envreg1", "%envreg2", "%reserved_smem_offset_1")


def elements(operand: str) -> list[str]:
    """The items of "{a,b}" or "(a,b)", or a plain operand as a list of one."""
    return [item for item in operand.strip("{}()").split(",") if item]


def split_address(operand: str) -> tuple[str, int]:
    """The base and offset of "[base+offset]"."""
    base, _, offset = operand.strip("[]").partition("+")
    return base, int(offset or "0", 0)


class Operands:
    """Resolves names in one function."""

    def __init__(self, program: Program, function: Function) -> None:
        self.program = program
        self.function = function
        self.numbers = {name: number for number, name in enumerate(function.registers)}
        zeros = {size: np.zeros((1, 1), dtype) for size, dtype in UNSIGNED.items()}
        zeros[16] = zeros[8]
        self.blank = [zeros[type_size(kind)] for kind in function.registers.values()]

    def size(self, register: str) -> int:
        return type_size(self.function.registers[register])

    def reader(self, operand: str, ptx_type: str) -> Reader:
        dtype = DTYPES[ptx_type]
        if operand.startswith("!"):
            positive = self.reader(operand[1:], ptx_type)
            return lambda frame: ~positive(frame)
        if operand in self.numbers:
            number = self.numbers[operand]
            if self.size(operand) == dtype.itemsize:
                return lambda frame: frame.registers[number].view(dtype)
            return lambda frame: resize(frame.registers[number], dtype.itemsize).view(dtype)
        if is_literal(operand) or operand == "WARP_SZ":
            value = literal(str(WARP) if operand == "WARP_SZ" else operand, ptx_type)
            return lambda frame: value
        if operand in self.program.functions:
            return self.reader(str(function_address(operand)), ptx_type)
        if operand.startswith("%"):
            special = _special_register(operand)
            return lambda frame: special(frame.context.batch).astype(dtype)
        name, offset = split_address(operand)
        if not self._has_address(name):
            raise UnsupportedError
        return lambda frame: np.full(
            (1, 1), frame.context.memory.region_of(name, frame.depth).base + offset
        ).astype(dtype)

    def _has_address(self, name: str) -> bool:
        variable = self.function.variables.get(name) or self.program.variables.get(name)
        if variable:
            return variable.space != "param"
        return self.function.is_kernel and any(p.name == name for p in self.function.parameters)

    def writer(self, operand: str) -> Writer:
        if operand == "_":
            return lambda frame, value: None
        number, size = self.numbers[operand], self.size(operand)
        return lambda frame, value: frame.write(number, resize(value, size))

    def tag_reader(self, operand: str) -> TagReader:
        number = self.numbers.get(operand.lstrip("!"), -1)
        return lambda frame: frame.tags.get(number)

    def tag_writer(self, operand: str) -> TagWriter:
        if operand == "_":
            return lambda frame, tag: None
        number = self.numbers[operand]
        is_predicate = self.function.registers[operand] == "pred"
        dtype = np.dtype(bool) if is_predicate else self.blank[number].dtype

        def write(frame: Frame, tag: Tag | None) -> None:
            if tag or frame.tags:
                frame.write_tag(number, tag and Tag(tag.bits.astype(dtype, copy=False), tag.origin))

        return write

    def address(self, operand: str) -> Reader:
        base, offset = split_address(operand)
        if base in self.numbers and self.size(base) == 4:
            short = self.reader(base, "s32")
            return lambda frame: (short(frame) + offset).astype(np.int64)
        long = self.reader(base, "s64")
        return (lambda frame: long(frame) + offset) if offset else long

    def vector_reader(self, operand: str, ptx_type: str) -> Callable[[Frame], list[Array]]:
        readers = [self.reader(item, ptx_type) for item in elements(operand)]
        return lambda frame: [read(frame) for read in readers]


def _special_register(name: str) -> Callable[[Batch], Array]:
    def threads(batch: Batch) -> Array:
        return np.arange(batch.threads)[None, :]

    def lane_bit(batch: Batch) -> Array:
        return 1 << threads(batch) % WARP

    if match := re.fullmatch(r"%(n?)(tid|ctaid)\.([xyz])", name):
        axis = "xyz".index(match[3])

        def coordinate(batch: Batch) -> Array:
            extent = batch.block if match[2] == "tid" else batch.grid
            if match[1] or extent[axis] == 1:
                return np.full((1, 1), extent[axis] if match[1] else 0)
            index = threads(batch) if match[2] == "tid" else batch.block_ids
            return index // (1, extent[0], extent[0] * extent[1])[axis] % extent[axis]

        return coordinate
    others: dict[str, Callable[[Batch], Array]] = {
        "%laneid": lambda batch: threads(batch) % WARP,
        "%warpid": lambda batch: threads(batch) // WARP,
        "%lanemask_eq": lane_bit,
        "%lanemask_lt": lambda batch: lane_bit(batch) - 1,
        "%lanemask_le": lambda batch: 2 * lane_bit(batch) - 1,
        "%lanemask_gt": lambda batch: -2 * lane_bit(batch),
        "%lanemask_ge": lambda batch: -lane_bit(batch),
    }
    if name in _OF_A_COOPERATIVE_LAUNCH:
        return lambda batch: np.zeros((1, 1), np.int64)
    if name not in others:  # %clock among them: time is never simulated
        raise UnsupportedError
    return others[name]

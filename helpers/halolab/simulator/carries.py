"""Additions that pass a carry to the next instruction, as sin and cos use on large arguments."""

import numpy as np

from halolab.simulator import integers
from halolab.simulator.frame import Frame, Step
from halolab.simulator.operands import Operands
from halolab.simulator.ptx import Instruction


def with_carry(instruction: Instruction, operands: Operands) -> Step:
    opcode, kind = instruction.opcode, instruction.modifiers[-1]
    unsigned = "u" + kind[1:]
    write = operands.writer(instruction.operands[0])
    last = operands.reader(instruction.operands[-1], unsigned)
    factors = [operands.reader(name, kind) for name in instruction.operands[1:-1]]
    multiply = integers.product(kind, instruction.modifiers).compute

    def step(frame: Frame) -> None:
        values, b = [read(frame) for read in factors], last(frame)
        a = (multiply(*values) if opcode.startswith("mad") else values[0]).view(b.dtype)
        carry = frame.carry.astype(b.dtype) if opcode.endswith("c") else np.zeros_like(b)
        if opcode.startswith("sub"):
            result, carried = a - b - carry, (a < b) | (a - b < carry)
        else:
            result, carried = a + b + carry, (a + b < a) | (a + b + carry < carry)
        if "cc" in instruction.modifiers:
            frame.carry = carried
        write(frame, result)

    return step

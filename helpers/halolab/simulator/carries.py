"""Additions that pass a carry to the next instruction, as sin and cos use on large arguments."""

from halolab.simulator import arithmetic
from halolab.simulator.frame import Frame, Step
from halolab.simulator.operands import Operands
from halolab.simulator.ptx import Instruction

OPCODES = ("addc", "subc", "madc")


def with_carry(instruction: Instruction, operands: Operands) -> Step:
    opcode, kind = instruction.opcode, instruction.modifiers[-1]
    unsigned = "u" + kind[1:]
    write = operands.writer(instruction.operands[0])
    last = operands.reader(instruction.operands[-1], unsigned)
    factors = [operands.reader(name, kind) for name in instruction.operands[1:-1]]
    half = "hi" if "hi" in instruction.modifiers else "lo"
    multiply = arithmetic.multiplication("mul", kind, half).compute

    def step(frame: Frame) -> None:
        values, b = [read(frame) for read in factors], last(frame)
        a = (multiply(*values) if opcode.startswith("mad") else values[0]).view(b.dtype)
        carry = frame.carry.astype(b.dtype) * (opcode in OPCODES)
        if opcode.startswith("sub"):
            result, carried = a - b - carry, (a < b) | (a - b < carry)
        else:
            result, carried = a + b + carry, (a + b < a) | (a + b + carry < carry)
        if "cc" in instruction.modifiers:
            frame.carry = carried
        write(frame, result)

    return step

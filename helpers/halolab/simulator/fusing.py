"""Fuse products and sums of 16-bit floats, as NVIDIA's assembler does.

The compiler fuses float and double itself, so their PTX shows it. 16-bit arithmetic reaches the
assembler as separate instructions, which it may join unless one of them names a rounding.
"""

from collections import defaultdict
from dataclasses import replace

from halolab.simulator.flow import registers_of
from halolab.simulator.ptx import Function, Instruction, Program
from halolab.simulator.values import HALVES


def fuse(program: Program) -> None:
    for function in program.functions.values():
        if any(_may_fuse(instruction, "mul") for instruction in function.instructions):
            _fuse(function)


def _may_fuse(instruction: Instruction, *opcodes: str) -> bool:
    is_plain = len(instruction.modifiers) == 1 and not instruction.guard
    return instruction.opcode in opcodes and is_plain and instruction.modifiers[0] in HALVES


def _fuse(function: Function) -> None:
    """Join each product whose only users are sums in the same straight run of code."""
    code, labelled = function.instructions, set(function.labels.values())
    readers: dict[str, list[int]] = defaultdict(list)
    writers: dict[str, list[int]] = defaultdict(list)
    for at, instruction in enumerate(code):
        for places, names in zip(
            (writers, readers), registers_of(function, instruction), strict=True
        ):
            for name in names:
                places[name].append(at)
    joined = []
    for at, product in enumerate(list(code)):
        if not _may_fuse(product, "mul"):
            continue
        result, *factors = product.operands
        users = readers[result]
        between = range(at + 1, max(users, default=at) + 1)
        if (
            writers[result] == [at]
            and all(user > at and _adds(code[user], product) for user in users)
            and not any(place in labelled for place in between)
            and not any(place in between[:-1] for name in factors for place in writers[name])
        ):
            joined.append(at)
            for user in users:
                code[user] = _fused(product, code[user])
    gone = set(joined)
    function.instructions = [each for at, each in enumerate(code) if at not in gone]
    function.labels = {n: to - sum(at < to for at in joined) for n, to in function.labels.items()}


def _adds(user: Instruction, product: Instruction) -> bool:
    same_type = user.modifiers == product.modifiers
    return _may_fuse(user, "add", "sub") and same_type and user.operands[1] != user.operands[2]


def _fused(product: Instruction, total: Instruction) -> Instruction:
    (made, a, b), (result, left, right) = product.operands, total.operands
    signs: tuple[str, ...] = ()
    if total.opcode == "sub":
        signs = ("minus_addend",) if left == made else ("minus_product",)
    operands = (result, a, b, right if left == made else left)
    return replace(
        total, opcode="fma", modifiers=("rn", *signs, *total.modifiers), operands=operands
    )

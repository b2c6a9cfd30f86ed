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
    """Join each product, negated or not, whose only users are sums in the same run of code."""
    code = function.instructions
    targets = [each.operands[0] for each in code if each.opcode == "bra"]
    targets += [label for table in function.jump_tables.values() for label in table]
    labelled = {function.labels[target] for target in targets}
    writers, readers = _uses(function)
    gone: set[int] = set()
    for at, product in enumerate(list(code)):
        if not _may_fuse(product, "mul"):
            continue
        made, *factors = product.operands
        makers, users = [at], readers[made]
        is_negated = len(users) == 1 and _may_fuse(code[users[0]], "neg")
        if is_negated:
            makers, made = [at, *users], code[users[0]].operands[0]
            users = readers[made]
        between = range(at + 1, max(users, default=at) + 1)
        if (
            all(writers[code[maker].operands[0]] == [maker] for maker in makers)
            and all(user > max(makers) and _adds(code[user], product) for user in users)
            and not any(place in labelled for place in between)
            and not any(place in between[:-1] for name in factors for place in writers[name])
        ):
            gone.update(makers)
            for user in users:
                code[user] = _fused(code[user], made, factors, is_negated)
    function.instructions = [each for at, each in enumerate(code) if at not in gone]
    function.labels = {n: to - sum(at < to for at in gone) for n, to in function.labels.items()}


def _uses(function: Function) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """The instructions that write each register, and those that read it."""
    writers: dict[str, list[int]] = defaultdict(list)
    readers: dict[str, list[int]] = defaultdict(list)
    for at, instruction in enumerate(function.instructions):
        written, read = registers_of(function, instruction)
        for name in written:
            writers[name].append(at)
        for name in read:
            readers[name].append(at)
    return writers, readers


def _adds(user: Instruction, product: Instruction) -> bool:
    same_type = user.modifiers == product.modifiers
    return _may_fuse(user, "add", "sub") and same_type and user.operands[1] != user.operands[2]


def _fused(total: Instruction, made: str, factors: list[str], is_negated: bool) -> Instruction:
    result, left, right = total.operands
    signs = []
    if total.opcode == "sub" and left == made:
        signs.append("minus_addend")
    if (total.opcode == "sub" and right == made) != is_negated:
        signs.append("minus_product")
    operands = (result, *factors, right if left == made else left)
    modifiers = ("rn", *signs, *total.modifiers)
    return replace(total, opcode="fma", modifiers=modifiers, operands=operands)

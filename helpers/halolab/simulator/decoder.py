"""Turn each instruction of a function into a Python closure, once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from halolab.errors import HalolabError
from halolab.simulator import accesses, arithmetic, carries, library, warps
from halolab.simulator.flow import BARRIERS, Block, blocks_of, is_barrier, registers_of
from halolab.simulator.frame import Frame, Reader, Step
from halolab.simulator.operands import Operands, elements
from halolab.simulator.ptx import Function, Instruction, Program, source_name, type_size
from halolab.simulator.values import UNSIGNED, Array, UnsupportedError

_CONTROL = ("bra", "brx", "ret", "exit", "call")
_NO_EFFECT = ("membar", "fence", "nanosleep", "prefetch", "prefetchu")
_BUILDERS: dict[str, Callable[[Instruction, Operands], Step]] = {
    "ld": accesses.load,
    "ldu": accesses.load,
    "st": accesses.store,
    "atom": accesses.atomic,
    "red": accesses.atomic,
    "shfl": warps.shuffle,
    "vote": warps.vote,
    "activemask": warps.active_mask,
    "redux": warps.combine,
    "match": warps.combine,
    **dict.fromkeys(BARRIERS, warps.warp_barrier),
}


@dataclass(frozen=True)
class Call:
    callee: str
    results: list[str]
    arguments: list[str]


@dataclass(eq=False)
class Decoded:
    """A basic block ready to run."""

    block: Block
    steps: list[tuple[Step, list[int]]]  # each with the registers that are dead after it
    ending: Instruction | None  # the jump, call or barrier that ends the block
    condition: Reader | None  # the guard of `ending`
    call: Call | None
    live_in: frozenset[int]


@dataclass(eq=False)
class Code:
    function: Function
    operands: Operands
    blocks: list[Decoded]


def unsupported(instruction: Instruction, what: str) -> HalolabError:
    where = f"{instruction.location}: " if instruction.location.line else ""
    return HalolabError(
        f"{where}the simulator does not support {what}. Write this line another way, "
        "or run the kernel on a GPU."
    )


@lru_cache(maxsize=512)
def decode(program: Program, function: Function) -> Code:
    operands = Operands(program, function)
    return Code(function, operands, [_block(block, operands) for block in blocks_of(function)])


def _block(block: Block, operands: Operands) -> Decoded:
    numbers = operands.numbers
    body, ending, live = block.instructions, None, set(block.live_out)
    if body and (body[-1].opcode in _CONTROL or is_barrier(body[-1])):
        *body, ending = body
        live |= registers_of(operands.function, ending)[1]
    if ending and is_barrier(ending):
        counted = len(ending.operands) > (3 if "red" in ending.modifiers else 1)
        if counted or ending.guard or "arrive" in ending.modifiers:
            raise unsupported(ending, f"`{ending.name}` for part of a block")
    steps = []
    for instruction in reversed(body):
        written, read = registers_of(operands.function, instruction)
        dead = [numbers[name] for name in (written | read) - live]
        steps.append((_step(instruction, operands), dead))
        live = live - written | read
    return Decoded(
        block,
        steps[::-1],
        ending,
        operands.reader(ending.guard, "pred") if ending and ending.guard else None,
        _call(ending, operands.program) if ending and ending.opcode == "call" else None,
        frozenset(numbers[name] for name in block.live_in),
    )


def _call(instruction: Instruction, program: Program) -> Call:
    parts = list(instruction.operands)
    results = elements(parts.pop(0)) if parts[0].startswith("(") else []
    callee = parts[0]
    if callee.startswith("%"):
        raise unsupported(instruction, "calls through function pointers or virtual functions")
    if callee not in program.functions and callee not in library.FUNCTIONS:
        raise unsupported(instruction, f"calls to `{source_name(callee)}`")
    return Call(callee, results, elements(parts[1]) if len(parts) > 1 else [])


def _step(instruction: Instruction, operands: Operands) -> Step:
    try:
        step = _unguarded_step(instruction, operands)
    except (UnsupportedError, KeyError):
        text = f"{instruction.name} {', '.join(instruction.operands)}".strip()
        raise unsupported(instruction, f"the PTX instruction `{text}`") from None
    if not instruction.guard:
        return step
    guard = operands.reader(instruction.guard, "pred")
    written = {operands.numbers[name] for name in registers_of(operands.function, instruction)[0]}

    def guarded(frame: Frame) -> None:
        mask, protected = frame.mask, frame.protected
        frame.mask, frame.protected = mask & guard(frame), protected | written
        if frame.mask.any():
            step(frame)
        frame.mask, frame.protected = mask, protected

    return guarded


def _unguarded_step(instruction: Instruction, operands: Operands) -> Step:
    if instruction.opcode in _BUILDERS:
        return _BUILDERS[instruction.opcode](instruction, operands)
    if instruction.opcode in carries.OPCODES or "cc" in instruction.modifiers:
        return carries.with_carry(instruction, operands)
    if instruction.opcode in _NO_EFFECT:
        return lambda frame: None
    if instruction.opcode == "trap":

        def trap(frame: Frame) -> None:
            raise HalolabError(f"{frame.locate(instruction)}: the kernel stopped with a trap.")

        return trap
    if instruction.opcode == "mov" and "{" in "".join(instruction.operands):
        return _repack(instruction, operands)
    compute, inputs, _ = arithmetic.operation(instruction)
    if len(inputs) != len(instruction.operands) - 1:
        raise UnsupportedError
    write = operands.writer(instruction.operands[0])
    readers = [
        operands.reader(*pair) for pair in zip(instruction.operands[1:], inputs, strict=True)
    ]
    if len(readers) == 1:
        (a,) = readers
        return lambda frame: write(frame, compute(a(frame)))
    if len(readers) == 2:
        a, b = readers
        return lambda frame: write(frame, compute(a(frame), b(frame)))
    return lambda frame: write(frame, compute(*[read(frame) for read in readers]))


def _repack(instruction: Instruction, operands: Operands) -> Step:
    """`mov` between one register and a vector of narrower ones."""
    size = type_size(instruction.modifiers[-1])
    targets, sources = map(elements, instruction.operands)
    source_bits, target_bits = 8 * size // len(sources), 8 * size // len(targets)
    read = operands.vector_reader(instruction.operands[1], f"b{source_bits}")
    writers = [operands.writer(name) for name in targets]
    whole_type, target_type = UNSIGNED[size], UNSIGNED[target_bits // 8]

    def step(frame: Frame) -> None:
        whole: Array = np.zeros((1, 1), whole_type)
        for i, piece in enumerate(read(frame)):
            whole = whole | piece.astype(whole_type) << i * source_bits
        for i, write in enumerate(writers):
            write(frame, (whole >> i * target_bits).astype(target_type))

    return step

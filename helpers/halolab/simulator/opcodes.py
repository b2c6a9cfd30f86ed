"""Every PTX instruction that the simulator knows, one entry each."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial

import numpy as np

from halolab.simulator import (
    accesses,
    arithmetic,
    async_copies,
    byte_floats,
    carries,
    dataflow,
    floats,
    integers,
    matrices,
    textures,
    warps,
)
from halolab.simulator.arithmetic import Rule, by_type, in_halves, plain
from halolab.simulator.conversions import comparison, conversion, flag, to_tf32
from halolab.simulator.events import Watch
from halolab.simulator.frame import Frame, KernelAbortError, Step
from halolab.simulator.operands import Operands
from halolab.simulator.ptx import Instruction
from halolab.simulator.values import UnsupportedError, is_float


class Role(Enum):
    """Any role but STEP ends a basic block, and the machine carries it out."""

    STEP = auto()
    JUMP = auto()
    SWITCH = auto()
    CALL = auto()
    RETURN = auto()
    EXIT = auto()
    BARRIER = auto()
    MEETING = auto()  # the lanes of a warp wait for each other


def _unknown(instruction: Instruction, operands: Operands) -> Step:
    raise UnsupportedError


@dataclass(frozen=True)
class Opcode:
    build: Callable[[Instruction, Operands], Step] = _unknown
    follow: dataflow.Wrapper = dataflow.mixing  # how tags pass from its operands to its result
    role: Role = Role.STEP
    meeting: Callable[[Instruction, Operands], warps.Meeting] | None = None
    has_result: bool = True  # its first operand is written
    reads_others: bool = False  # its result can come from another thread
    orders_memory: bool = False
    flops: int | Callable[[Instruction], int] = 0  # for each thread, if its type is a float


def _computes(rule: Rule, flops: int = 0, follow: dataflow.Wrapper = dataflow.mixing) -> Opcode:
    return Opcode(partial(arithmetic.computing, rule), follow, flops=flops)


def _moves(rule: Rule, data_operands: int) -> Opcode:
    """An instruction that only rearranges the bits of its first operands."""
    return _computes(rule, follow=partial(dataflow.rearranging, rule, data_operands))


def _special(function: arithmetic.Compute) -> Opcode:
    return _computes(by_type(floats.precisely(function), half=in_halves(function, 1)), flops=1)


def _signed(function: arithmetic.Compute) -> Opcode:
    return _computes(by_type(plain(function, 1), plain(function, 1), in_halves(function, 1)))


def _integer(function: arithmetic.Compute, arity: int) -> Opcode:
    return _computes(by_type(integer=plain(function, arity)))


def _logic(function: arithmetic.Compute, arity: int, deciding_bit: bool | None = None) -> Opcode:
    return _computes(plain(function, arity), follow=partial(dataflow.bitwise, deciding_bit))


def _meets(meeting: Callable[[Instruction, Operands], warps.Meeting]) -> Opcode:
    return Opcode(role=Role.MEETING, meeting=meeting, reads_others=True)


def _nothing(instruction: Instruction, operands: Operands) -> Step:
    return lambda frame: None


def _in_space(instruction: Instruction, operands: Operands) -> Step:
    space, (result, address) = instruction.modifiers[0].removesuffix("::cta"), instruction.operands
    write, read = operands.writer(result), operands.reader(address, "s64")

    def step(frame: Frame) -> None:
        addresses, memory = read(frame), frame.context.memory
        region = memory.region_at(addresses.item(0))
        if region and (addresses - region.base).view(np.uint64).max() < region.size:
            return write(frame, np.full((1, 1), region.space == space))
        addresses, places = np.unique(addresses, return_inverse=True)
        regions = map(memory.region_at, addresses.tolist())
        write(frame, np.array([(r.space if r else "global") == space for r in regions])[places])

    return step


def _watch(instruction: Instruction, operands: Operands) -> Step:
    number, register = int(instruction.operands[0]), operands.numbers.get(instruction.operands[-1])

    def step(frame: Frame) -> None:
        value = None if register is None else frame.registers[register]
        tag = None if register is None else frame.tags.get(register)
        bits = tag.bits if tag else None
        for observer in frame.context.observers:
            memory = frame.context.memory
            observer.on_watch(Watch(number, frame.mask, memory, frame.depth, value, bits))

    return step


def _trap(instruction: Instruction, operands: Operands) -> Step:
    def step(frame: Frame) -> None:
        location = frame.locate(instruction)
        raise KernelAbortError("the kernel stopped with a trap.", location, by_assert=False)

    return step


_LOAD = Opcode(accesses.load, dataflow.loading, reads_others=True)
_WITH_CARRY = Opcode(carries.with_carry)
_HINT = Opcode(_nothing, has_result=False)
_FENCE = Opcode(_nothing, has_result=False, orders_memory=True)
_BARRIER = Opcode(role=Role.BARRIER, has_result=False)
_VOTING_BARRIER = Opcode(role=Role.BARRIER, reads_others=True)

# A key is an opcode, or an opcode and the one modifier that makes it another instruction.
OPCODES: dict[str, Opcode] = {
    # Moving values. All address spaces share one range, so cvta changes nothing.
    "mov": Opcode(arithmetic.move, dataflow.moving),
    "cvta": _moves(arithmetic.copy, 1),
    "selp": _moves(arithmetic.select, 2),
    "cvt": _computes(conversion, follow=dataflow.converting),
    **dict.fromkeys(("cvt.e4m3x2", "cvt.e5m2x2"), _computes(byte_floats.conversion)),
    "setp": _computes(comparison),
    "set": _computes(flag),
    "isspacep": Opcode(_in_space),
    # Arithmetic
    "add": _computes(by_type(floats.add, plain(operator.add, 2), in_halves(np.add, 2)), flops=1),
    "sub": _computes(
        by_type(floats.subtract, plain(operator.sub, 2), in_halves(np.subtract, 2)), flops=1
    ),
    "mul": _computes(
        by_type(floats.multiply, integers.product, in_halves(np.multiply, 2)),
        1,
        dataflow.multiplying,
    ),
    "mad": _computes(
        by_type(floats.fused, integers.and_add(integers.product)), 2, dataflow.multiplying
    ),
    "fma": _computes(by_type(floats.fused, half=floats.fused_halves), flops=2),
    "div": _computes(by_type(floats.precisely(np.divide, 2), plain(integers.divide, 2)), flops=1),
    "rem": _integer(integers.remainder, 2),
    "min": _computes(by_type(floats.minimum, plain(np.minimum, 2), floats.minimum)),
    "max": _computes(by_type(floats.maximum, plain(np.maximum, 2), floats.maximum)),
    "neg": _signed(np.negative),
    "abs": _signed(np.abs),
    "mul24": _computes(by_type(integer=integers.product24)),
    "mad24": _computes(by_type(integer=integers.and_add(integers.product24))),
    "dp2a": _computes(integers.dot_product(2)),
    "dp4a": _computes(integers.dot_product(4)),
    "sad": _integer(lambda a, b, c: c + np.where(a < b, b - a, a - b), 3),
    **dict.fromkeys(("addc", "subc", "madc", "add.cc", "sub.cc", "mad.cc"), _WITH_CARRY),
    "copysign": _computes(by_type(plain(lambda sign, size: np.copysign(size, sign), 2))),
    "testp": _computes(by_type(floats.classify)),
    "rcp": _special(np.reciprocal),
    "sqrt": _special(np.sqrt),
    "rsqrt": _special(lambda a: 1 / np.sqrt(a)),
    "sin": _special(np.sin),
    "cos": _special(np.cos),
    "tanh": _special(np.tanh),
    "ex2": _special(np.exp2),
    "lg2": _special(np.log2),
    # Bits
    "and": _logic(operator.and_, 2, deciding_bit=False),
    "or": _logic(operator.or_, 2, deciding_bit=True),
    "xor": _logic(operator.xor, 2),
    "not": _logic(operator.invert, 1),
    "cnot": _integer(lambda a: (a == 0).astype(a.dtype), 1),
    "popc": _integer(lambda a: np.bitwise_count(a).astype(np.uint32), 1),
    "clz": _integer(integers.leading_zeros, 1),
    "bfind": _computes(integers.find_bit),
    "fns": _computes(integers.nth_set_bit),
    "brev": _moves(plain(integers.reverse_bits, 1), 1),
    "shl": _moves(integers.shift(operator.lshift), 1),
    "shr": _moves(integers.shift(operator.rshift), 1),
    "shf": _moves(integers.funnel_shift, 2),
    "bfe": _moves(integers.extract_bits, 1),
    "bfi": _moves(integers.insert_bits, 2),
    "prmt": _moves(integers.permute_bytes, 2),
    # Memory
    "ld": _LOAD,
    "ldu": _LOAD,
    "st": Opcode(accesses.store, dataflow.storing, has_result=False),
    "atom": Opcode(accesses.atomic, dataflow.updating, reads_others=True),
    "red": Opcode(accesses.atomic, dataflow.updating, has_result=False),
    "membar": _FENCE,
    "fence": _FENCE,
    "prefetch": _HINT,
    "prefetchu": _HINT,
    "nanosleep": _HINT,
    "griddepcontrol": _HINT,  # a launch here starts only once the last has ended
    **dict.fromkeys(
        ("cp.ca", "cp.cg"), Opcode(async_copies.copy, async_copies.copying, has_result=False)
    ),
    "cp.commit_group": Opcode(async_copies.commit, has_result=False),
    **dict.fromkeys(("cp.wait_group", "cp.wait_all"), Opcode(async_copies.wait, has_result=False)),
    "tex": Opcode(textures.fetch, textures.fetching, reads_others=True),
    **dict.fromkeys(("tld4", "suld"), Opcode(textures.fetch, textures.fetching)),
    "sust": Opcode(textures.fetch, textures.fetching, has_result=False),
    # Tensor cores
    "mma": Opcode(matrices.multiply, matrices.multiplying, reads_others=True, flops=matrices.flops),
    "ldmatrix": Opcode(matrices.load, matrices.loading, reads_others=True),
    "cvt.tf32": _computes(to_tf32),
    # Warps and blocks
    "activemask": Opcode(warps.active_mask),
    "shfl": _meets(warps.shuffle),
    "vote": _meets(warps.vote),
    "redux": _meets(warps.combine),
    "match": _meets(warps.combine),
    "bar.warp": Opcode(role=Role.MEETING, meeting=warps.barrier, has_result=False),
    "bar": _BARRIER,
    "barrier": _BARRIER,
    "bar.red": _VOTING_BARRIER,
    "barrier.red": _VOTING_BARRIER,
    # Control
    "bra": Opcode(role=Role.JUMP, has_result=False),
    "brx": Opcode(role=Role.SWITCH, has_result=False),
    "call": Opcode(role=Role.CALL, has_result=False),
    "ret": Opcode(role=Role.RETURN, has_result=False),
    "exit": Opcode(role=Role.EXIT, has_result=False),
    "trap": Opcode(_trap, has_result=False),
    "watch": Opcode(_watch, has_result=False),  # not of PTX: see Observer.on_watch
}
_UNKNOWN = Opcode()


def opcode_of(instruction: Instruction) -> Opcode:
    return _look_up(instruction.opcode, instruction.modifiers)


@cache
def _look_up(opcode: str, modifiers: tuple[str, ...]) -> Opcode:
    keys = [*(f"{opcode}.{modifier}" for modifier in modifiers), opcode]
    return next((OPCODES[key] for key in keys if key in OPCODES), _UNKNOWN)


def flops_of(instruction: Instruction) -> int:
    types = arithmetic.types_of(instruction.modifiers)
    if not types or not is_float(types[-1]):
        return 0
    if callable(flops := opcode_of(instruction).flops):
        return flops(instruction)
    return flops * (2 if types[-1].endswith("x2") else 1)

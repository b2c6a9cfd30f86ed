"""Instructions that compute a value from their operands and touch nothing else."""

import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from halolab.simulator import rounding
from halolab.simulator.ptx import Instruction
from halolab.simulator.values import DTYPES, UNSIGNED, Array, DType, UnsupportedError

Compute = Callable[..., Array]


class Operation(NamedTuple):
    compute: Compute
    inputs: tuple[str, ...]  # the PTX type of each source operand
    flops: int = 0


_DIRECTED = ("rz", "rm", "rp")
_TO_INTEGER = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def operation(instruction: Instruction) -> Operation:
    """What an instruction computes. Raises UnsupportedError if that is not known."""
    opcode, modifiers = instruction.opcode, instruction.modifiers
    types = [modifier for modifier in modifiers if modifier in DTYPES]
    if not types or {"relu", "satfinite", "xorsign"} & set(modifiers):
        raise UnsupportedError
    kind = types[-1]
    if opcode in ("mov", "cvta"):  # all address spaces share one range, so cvta changes nothing
        return Operation(lambda a: a, (kind,))
    if opcode == "selp":
        return Operation(_select, (kind, kind, "pred"))
    if opcode == "cvt":
        if len(types) != 2:
            raise UnsupportedError
        found = Operation(_convert(DTYPES[types[0]], DTYPES[kind], modifiers), (kind,))
    elif opcode == "setp":
        found = _comparison(kind, modifiers)
    elif kind[0] == "f":
        found = _floating(opcode, kind, modifiers)
    else:
        found = _integer(opcode, kind, modifiers)
    if "ftz" in modifiers:
        found = found._replace(compute=partial(_flushing, found.compute))
    if "sat" in modifiers and types[0][0] == "f":
        found = found._replace(compute=partial(_saturating, found.compute))
    return found


def _select(a: Array, b: Array, condition: Array) -> Array:
    if condition.size == 1:
        return a if condition[0, 0] else b
    return np.where(condition, a, b)


def _flushing(compute: Compute, *operands: Array) -> Array:
    result = compute(*[rounding.flush(a) if a.dtype == np.float32 else a for a in operands])
    return rounding.flush(result) if result.dtype == np.float32 else result


def _saturating(compute: Compute, *operands: Array) -> Array:
    result: Array = np.fmin(np.fmax(compute(*operands), 0), 1)
    return result


def _comparison(kind: str, modifiers: tuple[str, ...]) -> Operation:
    tests: dict[str, Compute] = {
        "eq": operator.eq,
        "ne": (lambda a, b: (a < b) | (a > b)) if kind[0] == "f" else operator.ne,
        **dict.fromkeys(("lt", "lo"), operator.lt),
        **dict.fromkeys(("le", "ls"), operator.le),
        **dict.fromkeys(("gt", "hi"), operator.gt),
        **dict.fromkeys(("ge", "hs"), operator.ge),
        "equ": lambda a, b: ~((a < b) | (a > b)),
        "neu": operator.ne,
        "ltu": lambda a, b: ~(a >= b),
        "leu": lambda a, b: ~(a > b),
        "gtu": lambda a, b: ~(a <= b),
        "geu": lambda a, b: ~(a < b),
        "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
        "nan": lambda a, b: np.isnan(a) | np.isnan(b),
    }
    test = tests[modifiers[0]]
    if combine := _LOGIC.get(modifiers[1]):
        return Operation(lambda a, b, c: combine(test(a, b), c), (kind, kind, "pred"))
    return Operation(test, (kind, kind))


def _convert(target: DType, source: DType, modifiers: tuple[str, ...]) -> Compute:
    to_integer = next((_TO_INTEGER[m] for m in modifiers if m in _TO_INTEGER), None)
    mode = next((m for m in modifiers if m in _DIRECTED), "rn")
    if target.kind == "f":
        if to_integer:
            return lambda a: to_integer(a).astype(target)
        if mode == "rn":
            return lambda a: a.astype(target)
        return lambda a: rounding.narrow(a.astype(np.longdouble), target, mode)
    limits = np.iinfo(target)
    if to_integer:

        def clamped(a: Array) -> Array:
            whole = to_integer(a).astype(np.float64)
            result = np.maximum(whole, limits.min).astype(target)
            result = np.where(whole >= limits.max, target.type(limits.max), result)
            # NaN becomes 0, or the top bit alone when either type has 64 bits.
            wide = 8 in (source.itemsize, target.itemsize)
            not_a_number = np.array(wide << limits.bits - 1, np.uint64).astype(target)
            return np.where(np.isnan(whole), not_a_number, result)

        return clamped
    if "sat" in modifiers:
        low, high = max(limits.min, np.iinfo(source).min), min(limits.max, np.iinfo(source).max)
        return lambda a: np.clip(a, low, high).astype(target)
    return lambda a: a.astype(target)


def _floating(opcode: str, kind: str, modifiers: tuple[str, ...]) -> Operation:
    dtype = DTYPES[kind]
    mode = next((m for m in modifiers if m in _DIRECTED), "rn")
    fma = partial(rounding.fma, mode=mode)
    one, zero = np.ones((1, 1), dtype), np.zeros((1, 1), dtype)

    def precisely(function: Compute) -> Compute:
        if mode != "rn" and kind == "f64":
            raise UnsupportedError
        return lambda *xs: rounding.narrow(function(*[x.astype(float) for x in xs]), dtype, mode)

    if opcode in ("fma", "mad"):
        return Operation(fma, (kind,) * 3, 2)
    if opcode == "div":
        return Operation(precisely(operator.truediv), (kind, kind), 1)
    basic: dict[str, tuple[Compute, Compute]] = {
        "add": (operator.add, lambda a, b: fma(a, one, b)),
        "sub": (operator.sub, lambda a, b: fma(b, -one, a)),
        "mul": (operator.mul, lambda a, b: fma(a, b, -zero)),
    }
    if opcode in basic:
        return Operation(basic[opcode][mode != "rn"], (kind, kind), 1)
    special: dict[str, Compute] = {
        "rcp": np.reciprocal,
        "sqrt": np.sqrt,
        "rsqrt": lambda a: 1 / np.sqrt(a),
        "sin": np.sin,
        "cos": np.cos,
        "tanh": np.tanh,
        "ex2": np.exp2,
        "lg2": np.log2,
    }
    if opcode in special:
        return Operation(precisely(special[opcode]), (kind,), 1)
    exact: dict[str, tuple[Compute, int]] = {
        "neg": (np.negative, 1),
        "abs": (np.abs, 1),
        "min": (np.minimum if "NaN" in modifiers else np.fmin, 2),
        "max": (np.maximum if "NaN" in modifiers else np.fmax, 2),
        "copysign": (lambda sign, size: np.copysign(size, sign), 2),
        "testp.finite": (np.isfinite, 1),
        "testp.infinite": (np.isinf, 1),
        "testp.number": (lambda a: ~np.isnan(a), 1),
        "testp.notanumber": (np.isnan, 1),
    }
    if found := exact.get(opcode) or exact.get(f"{opcode}.{modifiers[0]}"):
        return Operation(found[0], (kind,) * found[1])
    raise UnsupportedError


def _integer(opcode: str, kind: str, modifiers: tuple[str, ...]) -> Operation:
    dtype = DTYPES[kind]
    if "sat" in modifiers:
        raise UnsupportedError
    if opcode in ("mul", "mad", "mul24", "mad24"):
        return multiplication(opcode, kind, modifiers[0])
    plain: dict[str, tuple[Compute, int]] = {
        "add": (operator.add, 2),
        "sub": (operator.sub, 2),
        "div": (_divide, 2),
        "rem": (lambda a, b: np.where(b == 0, ~b, np.fmod(a, b)), 2),
        "min": (np.minimum, 2),
        "max": (np.maximum, 2),
        "neg": (np.negative, 1),
        "abs": (np.abs, 1),
        "not": (operator.invert, 1),
        "cnot": (lambda a: (a == 0).astype(dtype), 1),
        "sad": (lambda a, b, c: c + np.where(a < b, b - a, a - b), 3),
        "popc": (lambda a: np.bitwise_count(a).astype(np.uint32), 1),
        "clz": (lambda a: 8 * a.itemsize - _bit_length(a), 1),
        "brev": (_reverse_bits, 1),
        **{name: (function, 2) for name, function in _LOGIC.items()},
    }
    if opcode in plain:
        return Operation(plain[opcode][0], (kind,) * plain[opcode][1])
    if opcode in ("shl", "shr"):
        shift = operator.lshift if opcode == "shl" else operator.rshift
        return Operation(lambda a, n: shift(a, np.minimum(n, 64).astype(dtype)), (kind, "u32"))
    if opcode == "bfind":
        return Operation(partial(_find_bit, "shiftamt" in modifiers), (kind,))
    if opcode == "bfe":
        return Operation(_extract_bits, (kind, "u32", "u32"))
    if opcode == "bfi":
        return Operation(_insert_bits, (kind, kind, "u32", "u32"))
    if opcode == "shf":
        return Operation(partial(_funnel, "l" in modifiers, "wrap" in modifiers), (kind,) * 3)
    if opcode == "prmt" and len(modifiers) == 1:
        return Operation(_permute_bytes, (kind,) * 3)
    raise UnsupportedError


def multiplication(opcode: str, kind: str, part: str) -> Operation:
    dtype, result = DTYPES[kind], kind
    bits = 8 * dtype.itemsize
    wide = DTYPES.get(f"{kind[0]}{2 * bits}")

    def multiply(a: Array, b: Array) -> Array:
        product: Array
        if opcode.endswith("24"):
            product = (a << 8 >> 8).astype(wide) * (b << 8 >> 8).astype(wide)
            return (product if part == "lo" else product >> 16).astype(dtype)
        if wide is None:
            return _high64(a, b)
        product = a.astype(wide) * b.astype(wide)
        return product if part == "wide" else (product >> bits).astype(dtype)

    times: Compute = operator.mul if part == "lo" and not opcode.endswith("24") else multiply
    if opcode.startswith("mul"):
        return Operation(times, (kind, kind))
    if part == "wide":
        result = f"{kind[0]}{2 * bits}"
    return Operation(lambda a, b, c: times(a, b) + c, (kind, kind, result))


def _high64(a: Array, b: Array) -> Array:
    x, y, low = a.view(np.uint64), b.view(np.uint64), 0xFFFFFFFF
    middle = (x >> 32) * (y & low) + ((x & low) * (y & low) >> 32)
    carry = (x & low) * (y >> 32) + (middle & low)
    high: Array = ((x >> 32) * (y >> 32) + (middle >> 32) + (carry >> 32)).view(a.dtype)
    return high - np.where(a < 0, b, 0) - np.where(b < 0, a, 0)


def _divide(a: Array, b: Array) -> Array:
    """C's division, which rounds towards zero. Dividing by zero gives all ones, as on a GPU."""
    quotient: Array = a // b
    if a.dtype.kind == "i" and (a.min() < 0 or b.min() < 0):
        quotient = quotient + ((quotient < 0) & (quotient * b != a))
    return quotient if b.all() else np.where(b == 0, ~b, quotient)


def _bit_length(a: Array) -> Array:
    a = a.view(UNSIGNED[a.itemsize])
    for shift in (1, 2, 4, 8, 16, 32):
        a = a | a >> shift
    length: Array = np.bitwise_count(a).astype(np.uint32)
    return length


def _find_bit(as_shift: bool, a: Array) -> Array:
    length = _bit_length(np.where(a < 0, ~a, a))
    return np.where(length == 0, ~length, 8 * a.itemsize - length if as_shift else length - 1)


def _reverse_bits(a: Array) -> Array:
    bits = np.unpackbits(np.ascontiguousarray(a)[..., None].view(np.uint8), axis=-1)
    return np.ascontiguousarray(np.packbits(bits[..., ::-1], axis=-1)).view(a.dtype)[..., 0]


def _extract_bits(a: Array, start: Array, length: Array) -> Array:
    bits = 8 * a.itemsize
    start, length = (start & 0xFF).astype(a.dtype), (length & 0xFF).astype(a.dtype)
    spare = bits - np.minimum(length, bits)
    return np.where(length == 0, length, a >> start << spare >> spare)


def _insert_bits(field: Array, into: Array, start: Array, length: Array) -> Array:
    start, length = (start & 0xFF).astype(into.dtype), (length & 0xFF).astype(into.dtype)
    chosen = ((np.ones_like(length) << length) - 1) << start
    result: Array = into & ~chosen | field << start & chosen
    return result


def _funnel(left: bool, wrap: bool, low: Array, high: Array, amount: Array) -> Array:
    both = high.astype(np.uint64) << 32 | low
    amount = amount & 31 if wrap else np.minimum(amount, 32)
    result: Array = (both << amount >> 32 if left else both >> amount).astype(np.uint32)
    return result


def _permute_bytes(low: Array, high: Array, selectors: Array) -> Array:
    both = high.astype(np.uint64) << 32 | low
    result: Array = np.zeros((1, 1), np.uint32)
    for place in range(4):
        selector = selectors >> 4 * place
        byte = (both >> 8 * (selector & 7) & 0xFF).astype(np.uint32)
        result = result | np.where(selector & 8, (byte >> 7) * 0xFF, byte) << 8 * place
    return result

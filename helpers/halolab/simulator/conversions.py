"""Comparisons, and conversions between types."""

import operator

import numpy as np

from halolab.simulator import rounding
from halolab.simulator.arithmetic import Compute, Operation, types_of
from halolab.simulator.values import DTYPES, Array, DType, UnsupportedError

_TO_INTEGER = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def comparison(kind: str, modifiers: tuple[str, ...]) -> Operation:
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


def conversion(kind: str, modifiers: tuple[str, ...]) -> Operation:
    types = types_of(modifiers)
    if len(types) != 2:
        raise UnsupportedError
    return Operation(_convert(DTYPES[types[0]], DTYPES[kind], modifiers), (kind,))


def _convert(target: DType, source: DType, modifiers: tuple[str, ...]) -> Compute:
    to_integer = next((_TO_INTEGER[m] for m in modifiers if m in _TO_INTEGER), None)
    mode = rounding.mode_of(modifiers)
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

"""Rules for 16-bit floats, f16 and bf16, alone or as a pair in one register.

Values stay as their bits between instructions. Each rule widens them to float64, where they and
their products are exact, and rounds once.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from halolab.simulator import rounding
from halolab.simulator.values import Array, UnsupportedError

Compute = Callable[..., Array]
_NAN = np.uint16(0x7FFF)  # the only one that a GPU's arithmetic gives
_DIGITS_AND_LEAST_EXPONENT = {"f16": (11, -13), "bf16": (8, -125)}


def widen(bits: Array, kind: str) -> Array:
    if kind == "f16":
        return bits.view(np.float16).astype(np.float64)
    return (bits.astype(np.uint32) << 16).view(np.float32).astype(np.float64)


def narrow(value: Array, kind: str, mode: str = "rn") -> Array:
    """The bits of a float64, rounded."""
    digits, least = _DIGITS_AND_LEAST_EXPONENT[kind]
    unit = np.maximum(np.frexp(value)[1], least) - digits
    to_whole = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}[mode]
    rounded = np.ldexp(to_whole(np.ldexp(value, -unit)), unit)
    largest = np.ldexp(1 - 2.0**-digits, 3 - least)
    low = -largest if mode in ("rz", "rp") else -np.inf
    high = largest if mode in ("rz", "rm") else np.inf
    rounded = np.where(np.isinf(value), value, np.clip(rounded, low, high))
    if kind == "f16":
        bits = rounded.astype(np.float16).view(np.uint16)
    else:
        bits = (rounded.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return np.where(np.isnan(value), _NAN, bits)


def payload(nan: Array, kind: str) -> Array:
    """The NaN that a float64 NaN becomes: it alone keeps its sign and leading bits."""
    bits, fraction = nan.view(np.uint64), _DIGITS_AND_LEAST_EXPONENT[kind][0] - 1
    quiet = 0x7FFF >> fraction - 1 << fraction - 1
    return (bits >> 48 & 0x8000 | bits >> 52 - fraction & 0x7FFF | quiet).astype(np.uint16)


def exactly(value: Array) -> Array:
    """A number as a float64 that rounds to 16 bits as the number itself would."""
    if value.dtype.kind == "f" or value.itemsize < 8:
        return value.astype(np.float64)
    low = value & value.dtype.type(0xFFFFFFFF)
    return rounding.sum_to_odd((value - low).astype(np.float64), low.astype(np.float64))


def rounder(kind: str, modifiers: tuple[str, ...]) -> Compute:
    """From an exact result to its bits, as an instruction's modifiers ask."""
    if {"satfinite", "xorsign", "oob"} & set(modifiers):
        raise UnsupportedError
    mode = rounding.mode_of(modifiers)

    def finish(value: Array) -> Array:
        if "sat" in modifiers:
            value = np.where(value > 0, np.minimum(value, 1), 0.0)
        if "relu" in modifiers:
            value = np.where(value <= 0, 0.0, value)
        return narrow(value, kind, mode)

    return finish


def pack(low: Array, high: Array) -> Array:
    return low.astype(np.uint32) | high.astype(np.uint32) << 16


def on_bits(function: Compute, kind: str, modifiers: tuple[str, ...] = ()) -> Compute:
    """Make a function of float64 values into one of a 16-bit type's bits, or of pairs of them."""
    single = kind.removesuffix("x2")
    finish = rounder(single, modifiers)
    flushed = partial(_flushed, single) if "ftz" in modifiers else lambda bits: bits

    def each(*operands: Array) -> Array:
        return flushed(finish(function(*(widen(flushed(bits), single) for bits in operands))))

    def both(*words: Array) -> Array:
        low = each(*(word.astype(np.uint16) for word in words))
        return pack(low, each(*((word >> 16).astype(np.uint16) for word in words)))

    return each if single == kind else both


def _flushed(kind: str, bits: Array) -> Array:
    exponent = 0x7C00 if kind == "f16" else 0x7F80
    return np.where(bits & exponent, bits, bits & 0x8000)

"""D = A B + C, rounded as an H100's tensor cores round it.

The products are exact. They and C are lined up on the largest exponent among them, and what lies
more than 25 bits below it is dropped. The sum is then cut off to float32, or rounded to float16.
"""

import numpy as np

from halolab.simulator import halves, rounding
from halolab.simulator.values import Array

_KEPT_BITS = 25
_LEAST_EXPONENT = {"f16": -14, "bf16": -126, "tf32": -126, "f32": -126}  # subnormals have these
_NO_EXPONENT = -1000
_NAN = np.uint32(0x7FFFFFFF)


def value_of(bits: Array, kind: str) -> Array:
    if kind in ("f16", "bf16"):
        return halves.widen(bits, kind)
    kept = bits & np.uint32(0xFFFFE000) if kind == "tf32" else bits
    return kept.view(np.float32).astype(np.float64)


def _exponents(values: Array, kind: str) -> Array:
    exponents = np.maximum(np.frexp(values)[1] - 1, _LEAST_EXPONENT[kind])
    return np.where(values == 0, _NO_EXPONENT, exponents).astype(np.int16)


def multiply_add(a: Array, b: Array, c: Array, kind: str, sum_kind: str) -> Array:
    """Bits in and out. The last two axes are M x K for `a`, K x N for `b` and M x N for `c`."""
    left, right, start = value_of(a, kind), value_of(b, kind), value_of(c, sum_kind)
    # One term at a time: small arrays stay in the cache, unlike one with an axis for K.
    terms = [(left[..., :, k, None], right[..., None, k, :]) for k in range(left.shape[-1])]
    left_exponents, right_exponents = _exponents(left, kind), _exponents(right, kind)
    largest = _exponents(start, sum_kind)
    for k in range(len(terms)):
        largest = np.maximum(
            largest, left_exponents[..., :, k, None] + right_exponents[..., None, k, :]
        )
    scale = np.ldexp(1.0, _KEPT_BITS - np.maximum(largest, -300))
    total = np.trunc(start * scale)
    for x, y in terms:
        total += np.trunc(x * y * scale)
    total = total / scale
    if sum_kind == "f16":
        bits = halves.narrow(total, "f16")
        return np.where(bits == 0x8000, 0, bits)  # a zero has no sign here
    cut = rounding.narrow(total, np.dtype(np.float32), "rz")
    cut = np.where(abs(total) >= 2.0**128, total * np.inf, cut).astype(np.float32)
    return np.where(np.isnan(total), _NAN, (cut + 0).view(np.uint32))


def to_tf32(value: Array, mode: str) -> Array:
    """The bits of a float32 with 10 fraction bits left."""
    bits = value.view(np.uint32)
    nudge = 0xFFF + (bits >> 13 & 1) if mode == "rn" else {"rna": 0x1000, "rz": 0}[mode]
    rounded = np.where(np.isfinite(value), bits + nudge, bits) & np.uint32(0xFFFFE000)
    return rounded if mode == "rna" else np.where(np.isnan(value), _NAN >> 13 << 13, rounded)

"""Each case runs on the simulator and, where there is one, on a GPU, against NumPy's answer."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from halolab.simulator import rounding

C_TYPES = {
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
}


def evaluate(build, expressions, result, a, b):
    """One row of results for each C expression in a and b."""
    stores = "".join(f"out[{row} * n + i] = {text};\n" for row, text in enumerate(expressions))
    given_type, result_type = C_TYPES[a.dtype.name], C_TYPES[np.dtype(result).name]
    kernel = build(f"""
        __global__ void k(const {given_type}* x, const {given_type}* y, {result_type}* out, int n) {{
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i >= n) return;
          {given_type} a = x[i], b = y[i];
          {stores}
        }}""")
    out = np.zeros((len(expressions), len(a)), result)
    kernel(-(-len(a) // 50), 50, (a, b, out, len(a)))
    return dict(zip(expressions, out, strict=True))


def towards_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("dtype", [name for name in C_TYPES if "int" in name])
def test_integer_operators(build, dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(1)
    a, b = rng.integers(limits.min + 1, limits.max, (2, 211), dtype, endpoint=True)
    b[:100] >>= limits.bits - 6
    b[b == 0] = 3
    wrapping = "(unsigned long long)"
    cases = {
        f"{wrapping}a + b": lambda a, b: a + b,
        f"{wrapping}a - b": lambda a, b: a - b,
        f"{wrapping}a * b": lambda a, b: a * b,
        "a / b": towards_zero,
        "a % b": lambda a, b: a - b * towards_zero(a, b),
        "a / 7": lambda a, b: towards_zero(a, 7),
        "a % 16": lambda a, b: a - 16 * towards_zero(a, 16),
        "(a & b) ^ (~a | 5)": lambda a, b: (a & b) ^ (~a | 5),
        "a >> (b & 7)": lambda a, b: a >> (b & 7),
        "(a >> 2) & 15": lambda a, b: (a >> 2) & 15,
        f"{wrapping}a << (b & 7)": lambda a, b: a << (b & 7),
        "min(a, b)": min,
        "max(a, b)": max,
        "a < b ? 3 : a == b": lambda a, b: 3 if a < b else a == b,
    }
    for text, got in evaluate(build, cases, dtype, a, b).items():
        exact = [cases[text](int(x), int(y)) % 2**64 for x, y in zip(a, b, strict=True)]
        np.testing.assert_array_equal(got, np.array(exact, np.uint64).astype(dtype), text)


def test_integer_intrinsics(build):
    a, b = np.random.default_rng(2).integers(0, 2**32, (2, 150), np.uint32)
    a[:33] = [0, *(1 << bit for bit in range(32))]
    cases = {
        "__popc(a)": lambda a, b: a.bit_count(),
        "__clz(a)": lambda a, b: 32 - a.bit_length(),
        "__ffs(a)": lambda a, b: (a & -a).bit_length(),
        "__brev(a)": lambda a, b: int(f"{a:032b}"[::-1], 2),
        "__umulhi(a, b)": lambda a, b: a * b >> 32,
        "__umul24(a, b)": lambda a, b: (a % 2**24) * (b % 2**24),
        "__usad(a, b, 5)": lambda a, b: abs(a - b) + 5,
        "a << 5 | a >> 27": lambda a, b: a << 5 | a >> 27,
        "__funnelshift_r(a, b, 9)": lambda a, b: (b << 32 | a) >> 9,
        "__byte_perm(a, b, 0x5410)": lambda a, b: a & 0xFFFF | b << 16,
        "__umul64hi((1ull * a << 32) + b, ~0ull - b)": lambda a, b: (
            (a << 32 | b) * (2**64 - 1 - b) >> 64
        ),
        "__mul64hi(-(1ll * a << 30), 1ll * b << 20)": lambda a, b: -(a << 30) * (b << 20) >> 64,
    }
    for text, got in evaluate(build, cases, np.uint32, a, b).items():
        exact = [cases[text](int(x), int(y)) % 2**32 for x, y in zip(a, b, strict=True)]
        assert got.tolist() == exact, text


def test_dot_products_of_packed_integers(build):
    a, b = np.random.default_rng(4).integers(0, 2**32, (2, 150), np.uint32)
    forms = {"dp4a": (1, slice(4)), "dp2a.lo": (2, slice(2)), "dp2a.hi": (2, slice(2, 4))}
    exact = {}
    for (name, (size, used)), left, right in itertools.product(forms.items(), "us", "us"):
        pieces = a.view(f"{left}{size}".replace("s", "i")).reshape(150, -1).astype(int)
        in_bytes = b.view(f"{right}1".replace("s", "i")).reshape(150, 4)[:, used]
        line = f'"{name}.{left}32.{right}32 %0, %1, %2, %1;" : "=r"(sum) : "r"(a), "r"(b)'
        text = f"[=] {{ unsigned sum; asm({line}); return sum; }}()"
        exact[text] = ((pieces * in_bytes).sum(axis=1) + a) % 2**32
    for text, got in evaluate(build, exact, np.uint32, a, b).items():
        np.testing.assert_array_equal(got, exact[text], text)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_correctly_rounded_operations_match_bit_for_bit(build, dtype):
    a, b = np.random.default_rng(3).normal(0, 30, (2, 300)).astype(dtype)
    a[:4] = 0.5, 1.5, -2.5, 0
    cases = {
        "a + b": a + b,
        "a * b": a * b,
        "a / b": a / b,
        "1 / b": 1 / b,
        "sqrt(fabs(a))": np.sqrt(abs(a)),
        "floor(a)": np.floor(a),
        "ceil(a)": np.ceil(a),
        "trunc(a)": np.trunc(a),
        "rint(a)": np.rint(a),
        "round(a)": np.sign(a) * np.floor(abs(a.astype(float)) + 0.5),
        "fmin(a, b)": np.minimum(a, b),
        "fmod(a, b)": np.fmod(a, b),
        "copysign(a, b)": np.copysign(a, b),
        "(int)a": np.trunc(a),
        "(long long)(a * 1024)": np.trunc(a * 1024),
        "(unsigned char)fabs(a)": np.trunc(abs(a)),
        "(float)a": a.astype(np.float32),
        "__saturatef(a)": np.clip(a, 0, 1).astype(np.float32),
    }
    for text, got in evaluate(build, cases, dtype, a, b).items():
        np.testing.assert_array_equal(got, cases[text].astype(dtype), text)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_math_functions(build, dtype):
    a, b = np.random.default_rng(4).uniform(0.1, 3, (2, 100)).astype(dtype)
    x, y = a.astype(float), b.astype(float)
    names = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh"]
    cases = {f"{name}(a)": getattr(np, name)(x) for name in [*names, "sinh", "cbrt"]} | {
        "pow(a, b)": x**y,
        "atan2(a, -b)": np.arctan2(x, -y),
        "asin(a / 4)": np.arcsin(x / 4),
        "hypot(a, b)": np.hypot(x, y),
        "rsqrt(a)": x**-0.5,
        "erf(a)": special.erf(x),
        "sin(a * 1073741824 * 1024)": np.sin(x * 2**40),  # takes the slow argument reduction
    }
    for text, got in evaluate(build, cases, dtype, a, b).items():
        np.testing.assert_allclose(got, cases[text], rtol=8 * np.finfo(dtype).eps, err_msg=text)


def test_fast_math_intrinsics(build):
    a, b = np.random.default_rng(5).uniform(0.1, 3, (2, 100)).astype(np.float32)
    cases = {
        "__expf(a)": np.exp(a),
        "__logf(a)": np.log(a),
        "__sinf(a)": np.sin(a),
        "__powf(a, b)": a**b,
        "__fdividef(a, b)": a / b,
    }
    for text, got in evaluate(build, cases, np.float32, a, b).items():
        np.testing.assert_allclose(got, cases[text], rtol=1e-5, atol=1e-5, err_msg=text)


def test_special_values(build):
    a = np.array([np.nan, np.inf, -np.inf, 3e9, 1e-40, -1.5], np.float32)
    got = evaluate(
        build,
        ["(int)a", "isnan(a)", "isinf(a)", "!(a < b)", "a * b != 0"],
        np.int32,
        a,
        np.ones_like(a),
    )
    assert got["(int)a"].tolist() == [0, 2**31 - 1, -(2**31), 2**31 - 1, 0, -1]
    assert got["isnan(a)"].tolist() == [1, 0, 0, 0, 0, 0]
    assert got["isinf(a)"].tolist() == [0, 1, 1, 0, 0, 0]
    assert got["!(a < b)"].tolist() == [1, 1, 0, 1, 0, 0]
    assert got["a * b != 0"].tolist() == [1, 1, 1, 1, 0, 1]  # the subnormal is flushed


def test_directed_rounding(build):
    a, b = np.array([1, -1], np.float32), np.array([2**-30, -(2**-30)], np.float32)
    got = evaluate(build, [f"__fadd_{mode}(a, b)" for mode in ("rz", "ru", "rd")], np.float32, a, b)
    above = 1 + 2**-23
    assert [row.tolist() for row in got.values()] == [[1, -1], [above, -1], [1, -above]]


def test_fma_rounds_once_where_float64_would_round_twice(build):
    # The exact sum is a hair under a float32 tie, and float64 rounds it onto the tie.
    a, b = (
        np.array([2**-12 * (1 + 2**-20)], np.float32),
        np.array([2**-12 * (1 - 2**-20)], np.float32),
    )
    (got,) = evaluate(build, ["fmaf(a, b, 1.00000011920928955f)"], np.float32, a, b).values()
    assert np.float32(float(a[0]) * float(b[0]) + (1 + 2**-23)) == 1 + 2**-22
    assert got[0] == 1 + 2**-23


@given(*[st.floats(-1e150, 1e150)] * 3, st.booleans())
def test_float64_fma_is_exact(a, b, c, cancel):
    c = -a * b if cancel else c
    with np.errstate(all="ignore"):
        got = rounding.fma(*(np.full((1, 1), value) for value in (a, b, c)))
    assert got[0, 0] == float(Fraction(a) * Fraction(b) + Fraction(c))

"""The stand-ins for cuda_fp16.h and cuda_bf16.h, against NVIDIA's own, in kernels and on the host."""

from types import SimpleNamespace

import numpy as np
import pytest

import halolab
from halolab.compiling import nvrtc, supplied, toolchain
from halolab.programs import host_headers
from tools.hardware import narrow_floats as cases

pytestmark = pytest.mark.skipif(toolchain.selected() is not nvrtc, reason="needs NVIDIA's headers")

WHOLES = ["bool", "char", "signed char", "unsigned char"]
WHOLES += [sign + t for t in ("short", "int", "long", "long long") for sign in ("", "unsigned ")]
CONVERSIONS = [
    *(f"({kind})a" for kind in (*WHOLES, "float")),
    *(f"T(({kind})w)" for kind in WHOLES[4:]),
    *(f"(d = ({kind})w)" for kind in WHOLES[4:8] + WHOLES[10:]),
    *("T(f)", "T(g)", "(d = f)", "(d = g)", "!a", "a ? 1 : 2", "(float)(double)(float)a"),
]
OPERATORS = [
    text.replace("X", x).replace("Y", y)
    for x, y in (("a", "b"), ("p", "q"))
    for text in (
        *(f"X {op} Y" for op in ("+", "-", "*", "/", "==", "!=", "<", "<=", ">", ">=")),
        *(f"(X {op}= Y)" for op in "+-*/"),
        *("+X", "-X", "++X", "--X", "X++", "X--", "(X++, X)", "(X--, X)"),
    )
]


def with_stand_ins(text, name):
    header = cases.FORMATS[name][0]
    return text.replace(f"#include <{header}>", supplied.header(header))


def every_value(name):
    """Each of the 65,536 values as the first operand, with awkward and random ones beside it."""
    bits, *others = cases.inputs(name, 1 << 16)
    bits[0, 400:] = np.random.default_rng(5).permutation(1 << 16)[400:]
    return np.hstack([bits, np.tile(np.arange(1 << 16, dtype=np.uint16), (4, 1))]), *(
        np.tile(each, 2) for each in others
    )


@pytest.mark.parametrize(
    "expressions",
    [
        CONVERSIONS,
        [*OPERATORS, "__hcmadd(p, q, r)"],
        pytest.param(cases.GROUPS["conversions"], marks=pytest.mark.slow),
    ],
    ids=["casts", "operators", "functions"],
)
@pytest.mark.parametrize("name", cases.FORMATS)
def test_kernels_get_the_same_bits(simulate, name, expressions):
    text, given = cases.source(name, expressions), every_value(name)
    theirs, ours = (
        cases.evaluate(simulate(each), given, len(expressions))
        for each in (text, with_stand_ins(text, name))
    )
    assert [e for e, a, b in zip(expressions, theirs, ours, strict=True) if (a != b).any()] == []


ON_THE_HOST = """#include <cuda_bf16.h>
#include <cuda_fp16.h>
template <class V> unsigned long long bits(V v) {
  unsigned long long all = 0;
  memcpy(&all, &v, sizeof v);
  return all;
}
template <class T, class T2> void show() {
  LINES
}
int main() { show<__half, __half2>(); show<__nv_bfloat16, __nv_bfloat162>(); }
"""
HOST_LINE = """{
  unsigned long long digest = 0, w = 1;
  for (unsigned i = 0; i < 65536; ++i) {
    w = w * 6364136223846793005 + 1442695040888963407;
    unsigned short words[] = {(unsigned short)i, (unsigned short)(w >> 40)};
    T a, b, d;
    memcpy(&a, words, 2), memcpy(&b, words + 1, 2);
    if (std::isnan(float(a)) || std::isnan(float(b))) continue;
    T2 p(a, b), q(b, a);
    float f = float(a) * 1.00049f;
    double g = float(a) * 1.00048828125001;
    { unsigned long long whole = w, w = whole >> i % 64; digest = digest * 31 + bits(EXPRESSION); }
  }
  printf("%s %llx\\n", "EXPRESSION", digest);
}"""


def test_host_code_gets_the_same_bits(write, monkeypatch):
    lines = (HOST_LINE.replace("EXPRESSION", each) for each in CONVERSIONS + OPERATORS)
    path = write(ON_THE_HOST.replace("LINES", "\n".join(lines)))
    theirs = halolab.run_program(path).stdout.splitlines()
    monkeypatch.setattr(host_headers, "toolchain", SimpleNamespace(selected=lambda: None))
    ours = halolab.run_program(path).stdout.splitlines()
    assert len(theirs) == 2 * len(CONVERSIONS + OPERATORS)
    assert [a for a, b in zip(theirs, ours, strict=True) if a != b] == []


@pytest.mark.parametrize("kind", ["e4m3", "e5m2"])
def test_eight_bit_floats_are_those_of_the_headers_own_host_code(write, kind):
    program = f"""#include <cuda_fp8.h>
    __host__ __device__ unsigned both_ways(unsigned i) {{
      __half_raw raw;
      raw.x = i;
      __nv_fp8_{kind} from_half{{__half(raw)}}, from_float(float(__half(raw)) * 1.001f), byte;
      byte.__x = i;
      return from_half.__x | from_float.__x << 8 | __half_raw(__half(byte)).x << 16;
    }}
    __global__ void k(unsigned* out) {{ int i = blockIdx.x * 256 + threadIdx.x; out[i] = both_ways(i); }}
    int main() {{
      unsigned *out, same = 0;
      cudaMallocManaged(&out, 4 << 16);
      k<<<256, 256>>>(out);
      cudaDeviceSynchronize();
      for (int i = 0; i < 65536; ++i) same += out[i] == both_ways(i);
      printf("%u", same);
    }}"""
    assert halolab.run_program(write(program), sanitize=False).stdout == "65536"

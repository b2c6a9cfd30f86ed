"""Files as people really save and write them."""

import codecs
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell

import halolab
from halolab import HalolabError
from halolab.compiling import source

KERNEL = """// Größe – “quoted” in a comment
#include "échelle.h"
#define TWICE(x) \\
  (2 * (x))
__global__ void k(float* out, int n) {
  if (n <= 9) out[n] = TWICE(SCALE) - 1;
}
"""
HEADER = "#pragma once\n// café\n#define SCALE 3\n"
WAYS = {
    "plain": lambda text: text.encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 without BOM": lambda text: text.encode("utf-16-le"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "no last newline": lambda text: text.rstrip().encode(),
    "from a PDF": lambda text: (
        text.replace(") - 1", ")\u00a0− 1")
        .replace("<=", "≤")
        .replace('"échelle.h"', "“échelle.h”")
        .replace("float", "ﬂoat")
        .encode()
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_ordinary_ways_of_saving_give_the_same_result(write, backend, way):
    write(WAYS[way](HEADER), "my résumé/échelle.h")
    path = write(WAYS[way](KERNEL), "my résumé/noyau 1.cu")
    kernel, out = halolab.load(path, backend=backend).get_function("k"), np.zeros(2, np.float32)
    kernel(1, 1, (out, 1))
    assert out.tolist() == [0, 5]
    assert [finding.line for finding in kernel.sanitize(1, 1, (out, 2))] == [6]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "gbk", "shift_jis", "cp1251"])
def test_a_comment_in_any_encoding_does_no_harm(write, encoding):
    write(b"", "empty.h")
    text = '#include "empty.h"\n// свёртка\n__global__ void k() {}\n'
    assert halolab.load(write(text.encode(encoding))).kernel_names == ["k"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("__global__ void k(int* x) {\n  *x = 3²;\n}", r"line 2: the character '²' \(U\+00B2"),
        ("__global__ void k(int* x) {\n\n  *x → 3;\n}", "line 3.*RIGHTWARDS ARROW"),
        ("__global__ void k(int* x) {\n  *x = y;\n}", r"(?s)kernel.cu, line 2: .*\*x = y;"),
        ('__global__ void k() {\n#include "gone.h"\n}', "line 2: .*cannot find the header gone.h"),
        (
            "int twice(int a) { return 2 * a; }\n__global__ void k(int* x) { *x = twice(1); }",
            "(?s)line 2.*twice.*__device__",
        ),
        (b"\x7fELF\x02\x01\x01\0\0\0 and more bytes", "not a text file"),
        (" " * (2**20 + 1), "larger than 1 MB"),
    ],
    ids=range(7),
)
def test_errors_name_the_place(write, content, message):
    with pytest.raises(HalolabError, match=message):
        halolab.load(write(content))


def test_lines_stay_true_with_defines_and_headers(write):
    write("#pragma once\n\n__device__ T half(T x) {\n  return x / BY;\n}\n", "half.h")
    text = '#include "half.h"\n#if 0\n#include "half.h"\n#endif\n#include "half.h"\n__global__ void k(T* x) {\n  *x = half(*x) + MORE;\n}'
    with pytest.raises(HalolabError, match=r"half.h, line 4: .*BY"):
        halolab.load(write(text), {"T": "float", "MORE": 1})
    with pytest.raises(HalolabError, match=r"kernel.cu, line 7: .*MORE"):
        halolab.load(write(text), {"T": "float", "BY": 2})


def test_the_callers_define_wins_and_a_misspelt_one_warns(write):
    path, out = (
        write("#define SIZE \\\n 2\n__global__ void k(int* x) { *x = SIZE; }"),
        np.zeros(1, np.int32),
    )
    halolab.load(path, {"SIZE": np.int64(7)}).get_function("k")(1, 1, (out,))
    assert out[0] == 7
    with pytest.warns(UserWarning, match="never uses the define SIEZ"):
        halolab.load(path, {"SIEZ": 7})
    with pytest.raises(HalolabError, match="one line"):
        halolab.load(path, {"SIZE": "1\n#error"})


def test_missing_files():
    with pytest.raises(HalolabError, match=r"Did you mean '2d/tiled.cu'"):
        halolab.load("2d/tyled.cu")
    with pytest.raises(HalolabError, match="source code, not a path"):
        halolab.load("__global__ void k() {}")


PROGRAM = """#include <iostream>
#include <vector>
#include <cstdint>
#include <cuda_runtime.h>
#include "device_launch_parameters.h"
using namespace std;
#define CHECK(call) do { cudaError_t e = (call); \\
  if (e != cudaSuccess) { cerr << cudaGetErrorString(e) << endl; exit(1); } } while (0)
#define HD __host__ __device__
const int WIDTH = 3;
const string title = "demo {";
float* out = nullptr;
struct Timer { cudaEvent_t start; Timer() { cudaEventCreate(&start); } };
struct Image { int n; float* data; vector<float> host; };
struct Scale {
  float by;
  HD float of(float x) const { return x * by; }
  void print() const { cout << by << endl; }
};
__constant__ float mask[WIDTH];
HD inline int clamp_index(int i, int n) { return std::min(std::max(i, 0), n - 1); }
void sum(const vector<float>& v);
namespace gpu {
template <typename T> void fill(vector<T>& v) { for (auto& x : v) x = rand(); }
__global__ void __launch_bounds__(64) blur(const float* in, float* out, uint32_t n, Scale scale) {
  float sum = 0;
  for (int j = 0; j < WIDTH; ++j) sum += mask[j] * in[clamp_index((int)threadIdx.x + j - 1, n)];
  out[threadIdx.x] = scale.of(sum);
}
}
int main(int argc, char** argv) {
#ifdef VERBOSE
  cout << title << '}' << endl;
#endif
  CHECK(cudaMalloc(&out, 16));
  gpu::blur<<<1, 4>>>(out, out, 4, Scale{2});
  return 0;
}
"""


def test_a_whole_program(write, backend):
    module = halolab.load(write(PROGRAM), backend=backend)
    module.set_constant("mask", [1, 10, 100])
    kernel, out = module.get_function("gpu::blur"), np.zeros(4, np.float32)
    args = (np.array([1, 2, 3, 4], np.float32), out, 4, np.array([2], np.float32))
    kernel(1, 4, args)
    assert out.tolist() == [422, 642, 864, 886]
    assert [finding.line for finding in kernel.sanitize(1, 5, args)] == [28]


DOUBLE = "__global__ void k(float* x) { *x *= TWO; }\n"
HOST = "{ std::cout << 1; }\n"
PROGRAMS = {
    "C wrapper": f'#define TWO 2\n{DOUBLE}extern "C" void solve(float* x) {{ k<<<1, 1>>>(x); }}',
    "constexpr helper": f"constexpr int up(int a) {{ return a + 1; }}\nconstexpr int TWO = up(1);\n{DOUBLE}",
    "static member": f"struct C {{ static int count; static const int two = 2; }};\n#define TWO C::two\n{DOUBLE}",
    "unused host struct": f"struct S {{ std::string s; __device__ int f() {{ return 1; }} }};\n#define TWO 2\n{DOUBLE}",
    "two signatures": f"#ifdef D\n__global__ void k(double* x) {{\n#else\n__global__ void k(float* x) {{\n#endif\n*x *= 2; }}\nint main() {HOST}",
    "kernel from a macro": f"#define MAKE(name) __global__ void name(float* x) {{ *x *= 2; }}\nMAKE(k)\nvoid show() {HOST}",
    "raw string": f'#define TWO 2\nvoid usage() {{ puts(R"(say " // }})"); }}\n{DOUBLE}',
    "names without a header": f"#define TWO (uint)(M_PI - 1)\n{DOUBLE}",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_other_shapes_of_program(write, backend, name):
    halolab.load(write(PROGRAMS[name]), backend=backend).get_function("k")(
        1, 1, (x := np.ones(1, np.float32),)
    )
    assert x[0] == 2


NESTED_ARMS = """#ifdef FAST
__device__ float two() { return 2; }
#else
__device__ float two() {
#if __CUDA_ARCH__ >= 500
  if (true) {
#else
  if (false) {
#endif
    return 2;
  }
  return 0;
}
#endif
__global__ void k(float* x) { *x *= two() + zero; }
"""


def test_braces_round_a_nested_condition_are_not_blamed(write):
    with pytest.raises(HalolabError, match=r"compile.\n.*line 15.*zero") as error:
        halolab.load(write(NESTED_ARMS))
    assert "closes nothing" not in str(error.value)


def test_an_error_in_a_whole_program_is_about_the_kernel(write):
    with pytest.raises(HalolabError, match=r"compile.\n.*line 26") as error:
        halolab.load(write(PROGRAM.replace("float sum = 0;", "float sum = zero;")))
    assert "cout" not in str(error.value)


@given(
    st.text(st.characters(categories=["L", "N", "Zs"]), max_size=20),
    st.sampled_from(["", " ", "\n\t"]),
)
def test_comments_and_spacing_leave_the_fingerprint_alone(comment, space):
    def fingerprint(text, **defines):
        return source.from_text(text, "k", defines).fingerprint()

    plain = fingerprint("int f(int a) { return a + N; }", N=1)
    assert (
        fingerprint(
            f"// {comment}\nint f({space}int a) {{ /* {comment} */ return a{space}+ N; }}", N=1
        )
        == plain
    )
    assert fingerprint("int f(int a) { return a - N; }", N=1) != plain
    assert fingerprint("int f(int a) { return a + N; }", N=2) != plain


def test_the_cell_magic():
    shell = InteractiveShell.instance()
    halolab.load_ipython_extension(shell)
    shell.run_cell_magic("cuda", "mine VALUE=4", "__global__ void k(int* x) { *x = VALUE; }")
    shell.user_ns["mine"].get_function("k")(1, 1, (out := np.zeros(1, np.int32),))
    assert out[0] == 4
    with pytest.raises(HalolabError, match="this cell, line 3"):
        shell.run_cell_magic("cuda", "", "__global__ void k() {\n  oops;\n}")


PUNCTUATED = """struct Pair {
  int a, b;
};
__constant__ float weights[3];
__device__ float twice(float x) {
  return 2 * x;
}
__global__ void k(float* out,
                  int n) {
  float sum = 0;  // a } in a comment

#pragma unroll
  for (int i = 0; i < 3; ++i) {
    if (i < n) {
      sum += weights[i];
    }
    __syncthreads();
  }
  out[0] = twice(sum);
}
int main() {
  std::cout << "{";
}
"""


def error_without(write, *marks):
    lines = PUNCTUATED.split("\n")
    for mark, line in marks:
        lines[line - 1] = lines[line - 1].replace(mark, "", 1)
    with pytest.raises(HalolabError) as error:
        halolab.load(write("\n".join(lines)))
    assert "host" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    ("mark", "line", "blamed"),
    [
        *((";", line, line) for line in (3, 4, 6, 10, 13, 15, 17, 19)),
        *(("{", line, line) for line in (1, 5, 9, 13, 14)),
        *(("}", line, opened) for line, opened in {3: 1, 7: 5, 16: 14, 18: 13, 20: 9}.items()),
    ],
)
def test_missing_punctuation_is_blamed_on_its_own_line(write, mark, line, blamed):
    (first, *others) = re.findall(r"line (\d+): (.*)", error_without(write, (mark, line)))
    assert (int(first[0]), others) == (blamed, [])
    assert mark in first[1]


def test_a_loop_is_not_blamed_for_the_loop_inside_it(write):
    loops = "for (int r = 0; r < n; ++r)\n for (int s = 0; s < min(n, 3) ++s)\n x[r] += s;"
    with pytest.raises(HalolabError) as error:
        halolab.load(write(f"__global__ void k(int* x, int n) {{\n{loops}\n}}"))
    assert re.findall(r"line (\d+): (a ; is missing)?", str(error.value)) == [
        ("3", "a ; is missing")
    ]


def test_several_missing_semicolons(write):
    lines = re.findall(r"line (\d+):", error_without(write, (";", 6), (";", 17)))
    assert lines == ["6", "17"]


@pytest.mark.parametrize(
    "text",
    [
        "#if 0\n{\n#endif\n__global__ void k(int* x) {\n  *x = nope;\n}",
        "#define END }\n__global__ void k(int* x) {\n  *x = nope;\nEND",
        "#define ALL int i = 0; i < 3\n__global__ void k(int* x) {\n  for (ALL; ++i) x[i] = nope;\n}",
        "__global__ void k(int* x) {\n  if (*x)\n    *x = nope;\n}",
        "__global__ void k(int* x) {\n  *x = 1 +\n    nope;\n}",
    ],
)
def test_punctuation_is_not_blamed_for_other_errors(write, text):
    with pytest.raises(HalolabError, match="nope") as error:
        halolab.load(write(text))
    assert "missing" not in str(error.value)


@pytest.mark.parametrize(
    ("piece", "message"),
    [
        ("/*\n", r"line 2: this /\* comment is never closed"),
        ('R"(\n', "line 2: this raw string is never closed"),
        ("„", "line 2: the character"),
        ('\\"', "line 2"),
        ("\\'", "line 2"),
    ],
)
def test_what_is_opened_many_times_and_never_closed(write, piece, message):
    with pytest.raises(HalolabError, match=message) as error:
        halolab.load(write("\n" + piece * 50_000))
    assert len(str(error.value)) < 5000


def test_nonsense_is_not_taken_for_host_code(write):
    with pytest.raises(HalolabError, match="line 1"):
        halolab.load(write("*/ " * 30_000))

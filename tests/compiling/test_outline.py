"""Host code is told from device code, whatever macros and #ifs stand between them."""

import numpy as np
import pytest

import halolab
from halolab import HalolabError
from halolab.compiling import outline, source

KERNEL = "__global__ void k(float* x) { *x *= TWO; }\n"
MAIN = "int main() { std::cout << 1; }\n"
BEFORE_THE_KERNEL = {
    "prose in a skipped arm": "#if 0\nthis isn't code { (\n#endif\n#define TWO 2",
    "a bracket that host code never closes": 'void show() { printf("a"; }\nenum { TWO = 2 };',
    "a value in brackets": "const int TWO(2);\nstd::vector<int> v(10), w = {1, 2};",
    "a mark from a macro": "#define HD __host__ __device__\nHD\nfloat two() { return 2; }\n#define TWO two()",
    "macros with no semicolon": '#define SHOW(T) void show(T x) { std::cout << x; }\nSHOW(int)\nREGISTER("a")\nconst int TWO = 2;',
    "an assertion about the host": 'static_assert(sizeof(std::string) > 3, "no");\n#define TWO 2',
    "members of both kinds": """struct A {
        int a, b;
        A() : a{1}, b(2) { std::cout << 1; }
        __device__ A(int z) : a{z}, b{z} {}
        A& operator=(const A&) = default;
        const std::string& name() const;
      private:
        static std::string label;
      };
      #define TWO A(2).b""",
}


def doubles(path):
    halolab.load(path).get_function("k")(1, 1, (x := np.ones(1, np.float32),))
    return x[0] == 2


@pytest.mark.parametrize("name", BEFORE_THE_KERNEL)
def test_what_stands_before_a_kernel(write, name):
    assert doubles(write(f"#include <iostream>\n{BEFORE_THE_KERNEL[name]}\n{KERNEL}{MAIN}"))


def test_a_namespace_that_a_macro_opens(write):
    macros = "#define BEGIN namespace mine {\n#define END }\n#define TWO 2\n"
    assert doubles(write(f"{macros}BEGIN\n{KERNEL}END\n{MAIN}"))


def test_a_plain_name_for_an_extern_c_kernel_in_a_namespace(write):
    assert doubles(write(f'#define TWO 2\nnamespace mine {{ extern "C" {KERNEL} }}'))


def test_what_a_header_leaves_unfinished_ends_with_it(write):
    write("LIBRARY_BEGIN\nint open();\nLIBRARY_END\nLIBRARY_POP\n", "library.h")
    assert doubles(write(f'#include "library.h"\nconst int TWO = 2;\n{KERNEL}'))


def test_a_false_assertion_is_not_set_aside(write):
    with pytest.raises(HalolabError, match=r"line 2: static.*choose again"):
        halolab.load(
            write(f'const int TWO = 2;\nstatic_assert(TWO > 2, "choose again");\n{KERNEL}')
        )


@pytest.mark.parametrize(("size", "name"), [(2, "small"), (3, "large")])
def test_the_compiler_chooses_the_arm(size, name):
    text = """#define SQUARE(x) ((x) * (x))
        #if SQUARE(SIZE) > 4 && defined(__CUDA_ARCH__)
        __global__ void large() {}
        #else
        __global__ void small() {}
        #endif"""
    assert outline.of(source.from_text(text, "k", {"SIZE": size}).text).kernel_names == [name]


def test_the_sanitizer_sees_into_a_kernel_that_a_macro_marks(write):
    path = write("""#define KERNEL extern "C" __global__ void
        #define EACH(i, n) for (int i = 0; i < n; ++i)
        KERNEL k(float* out, int n) {
          EACH(i, n) { float sum; out[i] = sum + 1; }
          out[n] = 0;
        }""")
    kernel = halolab.load(path, backend="sim").get_function("k")
    findings = " ".join(map(str, kernel.sanitize(1, 1, (np.zeros(2, np.float32), 2))))
    assert "sum" in findings and "out[2]" in findings


def test_a_parameter_may_have_the_name_of_a_macro_that_takes_arguments(write):
    path = write("""#define A(row, col) A[(row) * 2 + (col)]
        #define UNUSED __attribute__((unused))
        __global__ void k(float* A, int n UNUSED) { A(1, 1) = 0; }
        #define n 3""")
    kernel = halolab.load(path, backend="sim").get_function("k")
    (finding,) = kernel.sanitize(1, 1, (np.zeros(3, np.float32), 0))
    assert "A[3]" in str(finding)
    with pytest.raises(HalolabError, match=r"\bA\b.*\bn\b"):
        kernel(1, 1, ())


UNSET = {
    "an attribute": "[[maybe_unused]] float sum; *x = sum;",
    "between two comparisons": "int i = *x; float a = i < 3 ? 1 : 0, sum, b = i > 0; *x = a + b + sum;",
    "a struct with no name": "struct { float a, b; } sum; sum.a = 1; *x = sum.b;",
    "the first part of an if": "if (float sum; *x < 9) *x = sum;",
    "a method of a local class": "struct A { __device__ float f() { float sum; return sum + 1; } }; *x = A().f();",
    "a name from a macro": "\n#define sum total\nfloat sum; *x = sum;",
}


@pytest.mark.parametrize("body", UNSET.values(), ids=UNSET)
def test_an_unset_variable_is_named_however_it_is_declared(simulate, body):
    kernel = simulate(f"__global__ void k(float* x) {{ {body} }}")
    (finding,) = kernel.sanitize(1, 1, (np.ones(1, np.float32),))
    assert finding.kind == "uninitialized-local" and "sum" in finding.message


def test_a_comparison_among_a_templates_parameters(write):
    text = "template <int R, bool SMALL = R < 2> __global__ void k(float* x) { *x = SMALL; }"
    module = halolab.load(write(text), backend="sim")
    assert module.kernel_names == ["k"]
    assert repr(module.get_function("k<1>")).endswith("(x)>")


def test_a_host_variable_that_lacks_its_semicolon(simulate):
    with pytest.raises(HalolabError, match="line 1: a ; is missing") as raised:
        simulate("int N = 4\n__global__ void k(float* x) { *x = 1; }")
    assert "default-device" not in str(raised.value)

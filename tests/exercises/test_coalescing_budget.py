"""COALESCED asks for coalescing, whatever the number and the width of the arrays."""

import pytest

from halolab.exercises.catalogue import Catalog

SPECIFICATION = """from halolab.specifying import *
exercise = Specification(
    format=2,
    launch=FixedLaunch(kernel="add", block=64, grid=lambda case: cover(case.n, 64)),
    inputs=lambda n: {{"a": n, "b": n}},
    types=dict.fromkeys(("a", "b", "out"), "{dtype}"),
    reference=lambda a, b: a + b,
    groups=[Group("right", 1, [256]), Group("coalesced", 1, budgets=budgets.COALESCED)],
    allows=lambda case: case.n <= 256,
)"""
TOGETHER = "out[i] = a[i] + b[i];"
ONE_LANE_AT_A_TIME = f"for (int t = 0; t < 32; ++t) {{ if (i % 32 == t) {TOGETHER} __syncwarp(); }}"


@pytest.mark.parametrize(("name", "dtype"), [("float", "float32"), ("double", "float64")])
@pytest.mark.parametrize(
    ("body", "status"), [(TOGETHER, "solved"), (ONE_LANE_AT_A_TIME, "over budget")]
)
def test_a_vector_add(write, tmp_path, name, dtype, body, status):
    write(SPECIFICATION.format(dtype=dtype), "kernels/exercises/add.py")
    write("", "kernels/exercises/add.cu")
    head = f'extern "C" __global__ void add(const {name}* a, const {name}* b, {name}* out, int n)'
    answer = write(f"{head} {{ int i = blockIdx.x * 64 + threadIdx.x; if (i < n) {{ {body} }} }}")
    assert Catalog(tmp_path)["add"].mark(answer).status == status

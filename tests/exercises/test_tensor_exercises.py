"""Lesson 13's exercises: what typical mistakes are told, and that the budgets need the technique."""

import pytest

from halolab import draw, lab
from halolab.compiling import finding
from halolab.exercises.verdict import Status

WRONG, OVER, SOLVED = Status.WRONG, Status.OVER_BUDGET, Status.SOLVED
JOIN = "__high2half(left), __low2half(right)"
ADD = "sums = __hfma2(values, __half2half2(filter[tap]), sums);"
MULTIPLY = "wmma::mma_sync(sums, values, weights, sums);"
HALF2 = [
    (JOIN, "__low2half(right), __high2half(left)", WRONG, "two halves swapped"),
    (JOIN, "__low2half(left), __high2half(right)", WRONG, "far half"),
    (JOIN, "__low2half(left), __high2half(left)", WRONG, "the whole pair before it"),
    ("filter[tap]", "filter[2 * RADIUS - tap]", WRONG, "back to front"),
    ("4 - RADIUS + tap", "tap", WRONG, "one cell too far left"),
    ("out_i - 4 + 2 * i", "out_i - 3 + 2 * i", WRONG, "misaligned"),
    ("in_i >= 0 && in_i < n", "in_i < n", WRONG, "out-of-bounds"),
    ("*(const half2*)&in[in_i]", "__halves2half2(in[in_i], in[in_i + 1])", OVER, "Load through"),
    (
        "*(half2*)&out[out_i] = sums",
        "out[out_i] = sums.x, out[out_i + 1] = sums.y",
        OVER,
        "Store both",
    ),
    (
        ADD,
        "sums.x = __hfma(values.x, filter[tap], sums.x), sums.y = __hfma(values.y, filter[tap], sums.y);",
        OVER,
        "__hfma2",
    ),
    (ADD, "sums += values * __half2half2(filter[tap]);", SOLVED, "not on a half2: 0;"),
]
WMMA = [
    ("wmma::col_major", "wmma::row_major", WRONG, "square of the filters is read transposed"),
    ("half, wmma::row_major", "half, wmma::col_major", WRONG, "of the input is read transposed"),
    ("mem_row_major", "mem_col_major", WRONG, "right, but transposed"),
    ("first_c], C)", "first_c], 16)", WRONG, "a pitch of 16"),
    ("C + first_c]", "C]", WRONG, "added again on every trip"),
    ("sums, values, weights", "sums, weights, values", WRONG, "a matrix_a, a matrix_b"),
    (", wmma::mem_row_major", "", WRONG, "needs mem_row_major or mem_col_major"),
    ("first_c < C", "first_c < 16", WRONG, "first 16 channels"),
    (MULTIPLY, f"wmma::fill_fragment(sums, 0.0f); {MULTIPLY}", WRONG, "last 16 channels"),
    ("wmma::fill_fragment(sums, 0.0f);", "", WRONG, "uninitialized-local"),
    (MULTIPLY, f"if (threadIdx.x == 0) {MULTIPLY}", WRONG, "partial-warp"),
    (
        "C + first_c], C);\n    wmma::load",
        "C + first_c + threadIdx.x / 16], C);\n    wmma::load",
        WRONG,
        "lane 0's",
    ),
]


@pytest.mark.sweep(keep=4)
@pytest.mark.parametrize(
    ("name", "old", "new", "status", "words"),
    [("13_half2", *edit) for edit in HALF2] + [("13_wmma", *edit) for edit in WMMA],
)
def test_what_a_changed_solution_is_told(write, name, old, new, status, words):
    text = finding.find(f"solutions/{name}.cu").read_text()
    assert old in text
    verdict = lab.exercise(name, write(text.replace(old, new)))
    assert verdict.status == status
    assert words in verdict.details


def test_an_idle_product_does_not_meet_the_wmma_budget(write):
    idle = """  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
      wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
      wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
      wmma::load_matrix_sync(a, in, C); wmma::load_matrix_sync(b, in, C); wmma::fill_fragment(c, 0);
      for (int i = 0; i < C / 16; ++i) wmma::mma_sync(c, a, b, c);
      // This is right"""
    text = finding.find("exercises/13_wmma.cu").read_text().replace("  // This is right", idle)
    assert lab.exercise("13_wmma", write(text)).status == Status.NOT_STARTED


@pytest.mark.parametrize("folder", ["exercises", "solutions"])
def test_the_pictures_of_a_learners_kernel(folder):
    assert lab.picture("13_wmma", draw.fragments, f"{folder}/13_wmma.cu")
    assert lab.picture("13_half2", draw.coalescing, f"{folder}/13_half2.cu")


def test_an_error_inside_mma_h_names_the_learners_line(write):
    text = finding.find("solutions/13_wmma.cu").read_text().replace(", wmma::mem_row_major", "")
    details = lab.exercise("13_wmma", write(text)).details
    assert "line 22: no " in details and "needs mem_row_major" in details

"""Lesson 12's exercise: its solution passes, and each plausible slip gets its own reason."""

import pytest

from halolab import lab
from halolab.base import material
from halolab.course import workspace
from paths import SAMPLES

SYMBOL = "  CHECK(cudaMemcpyToSymbol(c_filter, filter, sizeof c_filter));\n"
SOLUTION = (material.shipped() / "kernels/solutions/12_host.cu").read_text()


@pytest.fixture
def mark(tmp_path):
    workspace.lay_out(tmp_path)

    def marked(text):
        (answer := tmp_path / "kernels/exercises/12_host.cu").write_text(text)
        return lab.exercise("12_host", answer)

    return marked


@pytest.mark.sweep(keep=3)
@pytest.mark.parametrize(
    ("old", "new", "status", "reason"),
    [
        ("", "", "solved", "10 shapes"),
        (SYMBOL, "", "wrong", "All are zero"),
        ("(width + TILE - 1) / TILE, (height", "(height + TILE - 1) / TILE, (width", "wrong", "height=9, width=20"),
        ("  CHECK(cudaGetLastError());\n", "", "wrong", "test what cudaGetLastError() returns"),
        ("CHECK(cudaGetLastError());", "cudaGetLastError();", "wrong", "The cudaGetLastError on line 21 returns the error: test it."),
        ("CHECK(cudaGetLastError());", "cudaError_t e = cudaGetLastError(); puts(\"launched\");", "wrong", "the launch on line 20"),
        ("CHECK(cudaGetLastError());", "CHECK(cudaDeviceSynchronize());", "wrong", "the launch on line 20"),
        ("CHECK(cudaMalloc(&d_result, image_bytes));", "cudaMalloc(&d_result, image_bytes);", "wrong", "the cudaMalloc on line 14"),
        ("const size_t image_bytes", "const unsigned short image_bytes", "wrong", "width=4231"),
        ("  const size_t image_bytes", "  static const size_t image_bytes", "wrong", "calls it again"),
        ("  CHECK(cudaFree(d_result));\n", "", "wrong", "nothing frees the memory from"),
        ("CHECK(cudaMemcpy(result,", "//", "wrong", "nothing is copied to `result`"),
        ("(d_image, nullptr", "(image, nullptr", "wrong", "host pointer"),
        ("float *d_image,", "float *d_image", "wrong", "does not compile"),
    ],
)  # fmt: skip
def test_marks(mark, old, new, status, reason):
    assert old in SOLUTION
    verdict = mark(SOLUTION.replace(old, new))
    assert (verdict.status, reason in verdict.details) == (status, True), verdict


@pytest.mark.sweep(keep=1)
@pytest.mark.parametrize(
    ("name", "reason"),
    [("filter_once", "calls it again"), ("fixed_grid", "height=4231"), ("no_checks", "cudaMalloc on line 13")],
)  # fmt: skip
def test_a_shortcut_is_wrong(mark, name, reason):
    verdict = mark((SAMPLES / f"faults/answers/12_host_{name}.cu").read_text())
    assert (verdict.status, reason in verdict.details) == ("wrong", True), verdict


def test_other_ways_of_checking_are_right(mark):
    text = SOLUTION.replace("CHECK(", "SAY(").replace("SAY(cudaFree", "(cudaFree")
    saying = """#define SAY(call) (call); if (auto e = cudaGetLastError()) puts(cudaGetErrorString(e))
      void convolve(const float* image, const float* filter, float* result, int height, int width) {
        if (height == 0) return;"""
    head, _, rest = text.partition("void convolve(")
    body = rest.partition("{")[2].replace("SAY(cudaGetLastError())", "SAY(cudaDeviceSynchronize())")
    assert mark(head + saying + body).passed

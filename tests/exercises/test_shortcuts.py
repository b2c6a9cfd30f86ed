"""An answer that is right only at convenient sizes is wrong, and an unusual right one is solved."""

import numpy as np
import pytest
from scipy import ndimage

import halolab
from halolab import HalolabError, check, lab
from halolab.compiling import finding
from halolab.exercises import verifying
from halolab.exercises.catalogue import EXERCISES, Catalog
from halolab.exercises.verdict import Status
from paths import SAMPLES

ANSWERS = SAMPLES / "faults/answers"


def edited(file, *replacements):
    text = finding.find(f"{file}.cu").read_text()
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize(
    ("name", "shortcut", "words"),
    [
        ("06_nhwc", "float_division", "K=41"),
        ("06_reorder", "five_rows", "R=7"),
        ("10_pointwise", "shuffle", "warp-mask"),
        ("13_half2", "short_index", "n=66950"),
    ],
)
def test_a_known_shortcut_is_wrong(name, shortcut, words):
    verdict = lab.exercise(name, ANSWERS / f"{name}_{shortcut}.cu")
    assert (verdict.status, words in verdict.details) == (Status.WRONG, True), verdict
    assert "right and clean" not in repr(verdict)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.sweep(keep=5)
@pytest.mark.parametrize(
    ("name", "old", "new", "case"),
    [
        ("01_convolve", "max(out_i - radius, 0)", "max(out_i - min(radius, 64), 0)", "radius=293"),
        ("01_convolve", "const int out_i", "const unsigned short out_i", "n=66949"),
        ("02_tile", "const int left", "const short left", "n=66949"),
        slow("03_tile", "const int in_col", "const short in_col", "width=66949"),
        slow("03_photo", "const int out_row", "const unsigned short out_row", "height=66949"),
        slow("04_constant", "out[out_row * width + out_col]", "out[(out_row * width + out_col) & 65535]", "height=66949"),
        ("04_volume", "const int first_x", "const unsigned char first_x", "depth=1171"),
        ("05_coalesce", "p = i / Q % P", "p = (int)(i * (1.0f / Q)) % P", "W=41"),
        ("05_coalesce", "n = i / (Q * P * K)", "n = i * (1.0f / (Q * P * K))", "Layer("),
        ("05_backward", "k < K;", "k < min(K, 256);", "K=1171"),
        ("05_backward", "down / stride,", "stride < 4 ? down / stride : down >> 2,", "stride=41"),
        slow("06_reorder", "int c = 0; c < C", "int c = 0; c < C % 1024", "C=1171"),
        ("06_nhwc", "const int row = p * stride - pad", "const int row = p * stride - min(pad, R)", "padding=7"),
        ("07_registers", "const int first_row", "const unsigned char first_row", "height=277"),
        ("08_pad", "first_row = blockIdx.y * 32", "first_row = blockIdx.y % 32 * 32", "height=1171"),
        slow("10_pointwise", "pixels = H * W", "pixels = (short)(H * W)", "H=66949"),
        ("13_wmma", "first_c < C;", "first_c < min(C, 256);", "C=1184"),
        slow("13_wmma", "const int first_pixel", "const short first_pixel", "pixels=33536"),
    ],
)  # fmt: skip
def test_a_shortcut_is_wrong(write, name, old, new, case):
    verdict = lab.exercise(name, write(edited(f"solutions/{name}", old, new)))
    assert verdict.status == Status.WRONG, verdict
    assert case in repr(verdict.report.case)


def test_a_fault_at_the_size_that_is_timed_makes_it_wrong(write):
    text = edited("solutions/01_convolve", "out[out_i]", "out[out_i << 10 >> 10]")
    verdict = lab.exercise("01_convolve", write(text))
    assert verdict.status == Status.WRONG
    assert "Signal(n=16777216, radius=3)" in verdict.details and "writes out[-" in verdict.details


TILE_CELL, TILE_SUM = "inside ? in[in_row * width + in_col] : 0.0f", "out_col] = sum;"
TILE_READ = "tile[threadIdx.y + r][threadIdx.x + s]"
UNUSUAL = {
    "a scaled tile": ("03_tile", TILE_CELL, f"0.37f * ({TILE_CELL})", TILE_SUM, "out_col] = sum / 0.37f;"),
    "a tile with an offset": ("03_tile", TILE_CELL, f"3 + ({TILE_CELL})", TILE_READ, f"({TILE_READ} - 3)"),
    "a tile scaled by a weight": (
        "02_tile", "? in[out_i]", "? filter[0] * in[out_i]", "? in[left]", "? filter[0] * in[left]",
        "? in[right]", "? filter[0] * in[right]", "= sum;", "= sum / filter[0];",
    ),
    "a tile of inverted bits": (
        "08_pad", "float tile", "int tile", "= in[(first_row + y) * width + first_col + x]",
        "= ~__float_as_int(in[(first_row + y) * width + first_col + x])",
        "= tile[x * PITCH + y]", "= __int_as_float(~tile[x * PITCH + y])",
    ),
    "a tile that is staged in a local array": (
        "02_tile", "tile[RADIUS + threadIdx.x] = out_i < n ? in[out_i] : 0.0f;",
        "float own[8]; own[n & 7] = out_i < n ? -in[out_i] : 0.0f; own[~n & 7] = 1;"
        "tile[RADIUS + threadIdx.x] = -own[gridDim.y * n & 7];",
    ),
    "blocks in another order": ("01_convolve", "blockIdx.x *", "(blockIdx.x + gridDim.x / 3) % gridDim.x *"),
    "blocks backwards": ("05_coalesce", "blockIdx.x *", "(gridDim.x - 1 - blockIdx.x) *"),
    "indices of 64 bits": ("06_nhwc", "const int i =", "const long long i ="),
    "division in double": ("06_nhwc", "q = i / K % Q", "q = (int)((i + 0.5) * (1.0 / K)) % Q"),
}  # fmt: skip


@pytest.mark.sweep(keep=4)
@pytest.mark.parametrize("design", UNUSUAL)
def test_an_unusual_answer_is_solved(write, design):
    name, *replacements = UNUSUAL[design]
    verdict = lab.exercise(name, write(edited(f"solutions/{name}", *replacements)))
    assert verdict.passed, verdict.details


def test_a_result_that_only_passes_through_shared_memory_is_no_tile(write):
    through = (
        "__shared__ volatile float s[TILE]; s[threadIdx.x] = sum; out[out_i] = s[threadIdx.x];"
    )
    verdict = lab.exercise(
        "02_tile", write(edited("exercises/02_tile", "out[out_i] = sum;", through))
    )
    assert "bypass shared memory: 1;" in verdict.details


def test_scaled_weights_in_shared_memory_are_a_copy(write):
    copy = "__shared__ float w[25]; if (!threadIdx.x && !threadIdx.y) for (int j = 0; j < 25; ++j) w[j] = 2 * c_filter[j];"
    text = edited(
        "solutions/04_constant",
        *("* c_filter[r * TAPS + s]", "* w[r * TAPS + s] / 2"),
        *("  if (out_row >=", f"{copy} __syncthreads(); if (out_row >="),
    )
    assert "weights copied to other memory" in lab.exercise("04_constant", write(text)).details


TEST, LOOP = (
    "if (row < 0 || row >= H || col < 0 || col >= W) continue;",
    "for (int c = 0; c < C; ++c)",
)
INSIDE = "row >= 0 && row < H && col >= 0 && col < W"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "loop", "status"),
    [
        ("", f"{LOOP} if ({INSIDE})", Status.OVER_BUDGET),
        (f"const bool inside = {INSIDE};", f"{LOOP} if (inside)", Status.OVER_BUDGET),
        (f"const int last = {INSIDE} ? C : 0;", "for (int c = 0; c < last; ++c)", Status.SOLVED),
        (TEST, f"\n#pragma unroll 1\n{LOOP}", Status.SOLVED),
    ],
)
def test_the_bounds_test_must_leave_the_innermost_loop(write, test, loop, status):
    verdict = lab.exercise(
        "06_reorder", write(edited("solutions/06_reorder", TEST, test, LOOP, loop))
    )
    assert verdict.status == status, verdict.details


@pytest.mark.parametrize(
    ("name", "old", "new", "status"),
    [
        ("10_pointwise", "0.0f", "0.f", Status.NOT_STARTED),
        ("10_pointwise", "int c = 0; c < C; ++c", "int c = C - 1; c >= 0; --c", Status.NOT_STARTED),
        ("08_pad", "tile[32 * 32]", "tile[32 * 33]", Status.NOT_STARTED),
        ("08_pad", " * 32 + ", " * 34 + ", Status.OVER_BUDGET),
    ],
)  # fmt: skip
def test_points_need_a_count_that_is_better_than_the_skeletons(write, name, old, new, status):
    text = edited(f"exercises/{name}", old, new).replace("tile[32 * 32]", "tile[32 * 34]")
    verdict = lab.exercise(name, write(text))
    assert (verdict.status, "the budget is" in verdict.details) == (status, True)


BOX = """extern "C" __global__ void box(const float* in, float* out, int n, int radius) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int j = max(i - radius, 0); j <= min(i + radius, n - 1); ++j) sum += in[j];
  out[i] = sum;
}"""
NARROW = BOX.replace("i - radius", "i - min(radius, 8)")


@pytest.fixture
def course(write, tmp_path, monkeypatch):
    """An instructor's folder with one exercise. It gives a function that marks an answer."""
    for folder in ("notebooks", "kernels/1d"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)

    def pose(cases="[(1, 1), (33, 2), (300, 3)]", grid="cover(case.n, 64)", more="", solution=None):
        write(
            f"""from scipy import ndimage
from halolab.specifying import *
exercise = Specification(format=1, inputs=lambda n, radius: {{"in": n}}, cases={cases}, {more}
    reference=lambda x, radius: ndimage.correlate1d(x, [1] * (2 * radius + 1), mode="constant"),
    launch=FixedLaunch(kernel="box", block=64, grid=lambda case: {grid}), budgets=[], points=1)
""",
            "kernels/exercises/box.py",
        )
        write(BOX.partition("{")[0] + "{}", "kernels/exercises/box.cu")
        if solution:
            write(solution, "kernels/solutions/box.cu")
        return lambda text: EXERCISES["box"].mark(write(text, "answer.cu"))

    return pose


def test_an_instructors_exercise_gets_larger_cases(course):
    mark = course()
    assert mark(BOX).passed
    assert repr(mark(NARROW).report.case) == "Case(n=44, radius=41)"
    assert mark(BOX.replace("const int i", "const unsigned short i")).report.case.n == 66949


@pytest.mark.parametrize(
    ("fields", "relying_on_it"),
    [
        ({"cases": "[(1, 2), (33, 2), (300, 2)]"}, "radius != 2"),
        ({"cases": "[(4, 1), (36, 2), (300, 3)]"}, "n % 4"),
        ({"cases": "[(2, 1), (64, 2), (256, 3)]"}, "n & n - 1"),
        ({"cases": "[(1, 1), (33, 2), (301, 3)]"}, "n % 2 == 0"),
        ({"cases": "[(3, 1), (33, 16), (40, 20)]"}, "radius != n / 2"),
        ({"cases": "[(1, 1), (33, 2), (64, 3)]", "grid": "1"}, "n > 64"),
        ({"more": "allows=lambda case: case.radius <= 8,"}, "radius > 8"),
    ],
)
def test_what_all_the_cases_promise_is_kept(course, fields, relying_on_it):
    assert course(**fields)(BOX.replace("i >= n", f"i >= n || ({relying_on_it})")).passed


def test_a_size_that_the_solution_fails_marks_nobody_down(course, tmp_path):
    mark = course(solution=NARROW)
    assert mark(NARROW).passed
    assert not mark(NARROW.replace("const int i", "const short i")).passed
    outcome = verifying.verify("box", Catalog(tmp_path))
    assert not outcome.is_sound and "radius=41" in outcome.text and "allows=" in outcome.text


@pytest.mark.parametrize("allows", ["8", "lambda case: case.width < 9"])
def test_a_mistake_in_allows_names_the_field(course, allows):
    with pytest.raises(HalolabError, match="field allows"):
        course(more=f"allows={allows},")(BOX)


def test_a_specification_is_read_afresh_with_what_it_reads(course, write):
    course(cases="eval(open('cases.txt').read())")
    for n in (5, 6):
        write(f"[({n}, 1)]", "cases.txt")
        assert EXERCISES["box"].task.problems[0].n == n


@pytest.mark.parametrize("has_kernel", [False, True])
def test_a_students_script_is_never_run(course, write, tmp_path, has_kernel):
    course()
    ran = "open('ran', 'w')\n"
    write(
        f"# See the Specification.\nexercise = 'Specification'\n{ran}", "kernels/exercises/notes.py"
    )
    write(f"from halolab.specifying import Specification\n{ran}", "kernels/exercises/try.py")
    write(
        ran + (tmp_path / "kernels/exercises/box.py").read_text(), "kernels/exercises/box copy.py"
    )
    for name in ("notes", "try") if has_kernel else ():
        write(BOX, f"kernels/exercises/{name}.cu")
    assert list(EXERCISES) == ["box"]
    with pytest.raises(HalolabError, match="no exercise 'notes'"):
        lab.exercise("notes")
    assert not (tmp_path / "ran").exists()


def launcher(write, text, threads=lambda n: 256):
    kernel = halolab.load(write(text), backend="sim").get_function("convolve")

    def run(x, weights):
        out, block = np.zeros_like(x), threads(len(x))
        kernel(-(-len(x) // block), block, (x, weights, out, len(x), len(weights) // 2))
        return out

    return run


def test_check_tries_wide_filters_unless_it_is_given_the_widths(write):
    run = launcher(
        write, edited("solutions/01_convolve", "out_i - radius,", "out_i - min(radius, 8),")
    )
    report = check(run, "1d")
    assert report.case.radius == 17 and "filter_sizes" in report.note
    assert check(run, "1d", (3, 17)).passed


def test_check_tries_indices_past_16_bits(write):
    run = launcher(
        write, edited("solutions/01_convolve", "const int out_i", "const unsigned short out_i")
    )
    assert check(run, "1d", 3).case.n == 66949
    assert check(run, "1d", 3, allows=lambda case: case.n < 2**16).passed


@pytest.mark.parametrize("threads", [lambda n: max(32, n // 32), lambda n: [64, 128][n // 5000]])
def test_an_error_at_a_large_size_is_a_failure(write, threads):
    report = check(launcher(write, edited("solutions/01_convolve"), threads), "1d", 3)
    assert (report.passed, report.case.n) == (False, 66949)


def test_a_filter_that_was_not_asked_for_may_be_refused():
    def run(x, weights):
        assert len(weights) <= 7
        return ndimage.correlate(x, weights, mode="constant")

    report = check(run, "2d")
    assert (
        report.passed and "could not be run on Image(height=10, width=10, radius=7)" in report.note
    )
    assert not check(run, "2d", 9).passed


def test_a_fault_of_the_machine_is_no_verdict(monkeypatch):
    def fail(launch):
        raise OSError("No space left on device")

    monkeypatch.setattr("halolab.runtime.sanitizing.run", fail)
    with pytest.raises(OSError, match="No space"):
        lab.exercise("08_pad", "solutions/08_pad.cu")


def test_what_an_earlier_check_left_in_the_output_counts_for_nothing(write):
    recycled = {}  # as np.empty may do

    def check_with(text):
        kernel = halolab.load(write(text), backend="sim").get_function("convolve")

        def run(x, weights):
            out = recycled.setdefault(len(x), np.zeros_like(x))
            kernel(-(-len(x) // 256), 256, (x, weights, out, len(x), len(weights) // 2))
            return out

        return check(run, lab.Signal(300, 2))

    assert check_with(edited("solutions/01_convolve")).passed
    report = check_with(edited("solutions/01_convolve", "out_i >= n", "out_i >= n - 1"))
    assert "out[299] was never written" in report.summary()


def test_launches_that_feed_each_other_pass(write):
    once = launcher(write, edited("solutions/01_convolve"))
    report = check(lambda x, weights: once(once(x, np.ones(1, np.float32)), weights), "1d", 3)
    assert (report.passed, report.note) == (True, "")

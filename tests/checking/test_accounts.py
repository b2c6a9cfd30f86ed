"""What a failing verdict says that one wrong output was made of."""

import numpy as np
import pytest

import halolab
from halolab import lab
from halolab.checking import report as reports
from halolab.checking.account import definitions, ranking
from halolab.compiling import source
from halolab.exercises.catalogue import EXERCISES
from halolab.loading.modules import Module
from halolab.simulator.ptx import Location
from tools.mutation import accounts, edits, oracle

TILED = edits.solution("03_tile")
IMAGE = lab.Image(21, 37, 2)


def edited(old, new, text=TILED):
    assert text.count(old) == 1
    return text.replace(old, new), text[: text.index(old)].count("\n") + 1


def check(text):
    kernel = Module(source.from_text(text, "this cell"), "sim").get_function("convolve")

    def run(x, weights):
        out = np.zeros_like(x)
        kernel((3, 2), (16, 16), (x, weights, out, *x.shape))
        return out

    return halolab.check(run, IMAGE)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "blockIdx.x * TILE - RADIUS + tile_col",
            "blockIdx.x * TILE - RADIUS + tile_col / 2 * 2",
            "out[8, 8] multiplied filter[0, 1] by in[6, 6], and not by in[6, 7].",
        ),
        (
            "[threadIdx.x + s] *",
            "[threadIdx.x + (s == 4 ? 5 : s) % 6 * (threadIdx.x < 9 || s < 4)] *",
            "out[8, 8] used in[6, 11], which is outside its window, and never used in[6, 10].",
        ),
        (
            "r * TAPS + s",
            "s * TAPS + r",
            "out[8, 8] multiplied in[6, 7] by filter[1, 0], and not by filter[0, 1].",
        ),
        ("sum = 0.0f", "sum = 2.5f", "out[8, 8] has 2.5 in its sum that comes from no input."),
        (": 0.0f", ": 1.0f", "by 1, which is no input."),
        ("int s = 0", "int s = 1", "out[8, 8] left out in[6, 6] * filter[0, 0], and 4 more of its"),
        ("in_row >= 0", "in_row > 0", "out[2, 8] left out in[0, 6] * filter[0, 0]"),
        ("in_col < width;", "in_col <= width;", "which is outside its window."),
        ("sum +=", "sum += (r == 1 && s == 2 ? 2 : 1) *", "in[7, 8] * filter[1, 2] twice, and not"),
        ("sum +=", "sum =", "and 23 more of its 25 terms."),
        ("tile_col < IN_TILE", "tile_col < TILE", "before anything was stored there."),
        ("out_col >= width", "out_col >= height", "out[0, 21] was never stored."),
        ("width + out_col]", "width + out_col + 1]", "never stored. Its sum went to out[0, 1]."),
    ],
)
def test_the_account_says_what_differs_and_names_the_line(old, new, words):
    text, line = edited(old, new)
    report = check(text)
    assert words in report.account.difference
    assert report.account.difference in repr(report)
    named = [place.line for place, _ in report.account.lines]
    assert line in named
    assert len(named) <= ranking.MOST_LINES == 3


ROWS = """extern "C" __global__ void k(const float* in, const float* f, float* out, int n) {
  int lane = threadIdx.x, i = lane - 1;
  float own = i >= 0 && i < n ? in[i] : 0.0f;
  float left = __shfl_up_sync(~0u, own, 1);
  float right = __shfl_down_sync(~0u, own, 1);
  float v[3];
  v[0] = left;
  v[1] = own;
  v[2] = right;
  float sum = 0;
  for (int j = 0; j < 3; ++j)
    sum += v[j] * f[j];
  if (i >= 0 && i < n) out[i] = sum;
}"""


def account_of_rows(text):
    kernel = Module(source.from_text(text, "this cell"), "sim").get_function("k")

    def run(x, weights):
        out = np.zeros_like(x)
        kernel(1, 32, (x, weights, out, len(x)))
        return out

    account = halolab.check(run, lab.Signal(29, 1)).account
    return account.difference, {place.line: role for place, role in account.lines}


@pytest.mark.parametrize(
    ("old", "new", "role"),
    [
        ("down_sync(~0u, own, 1)", "down_sync(~0u, own, 2)", "in[10] on, through a shuffle"),
        ("v[2] = right", "v[2] = left", "passed in[7] on"),
    ],
)
def test_a_line_that_chooses_a_value_with_no_index_is_named(old, new, role):
    text, line = edited(old, new, ROWS)
    assert role in account_of_rows(text)[1][line]


def test_a_filter_that_is_another_channels_is_traced_to_its_pointer():
    text = """extern "C" __global__ void k(const float* in, const float* f, float* out, int C) {
      int k = threadIdx.x;
      float sum = 0;
      for (int c = 0; c < C; ++c) {
        const float* plane = in + c * 9;
        const float* weights = f + (k + c) * 9;
        for (int i = 0; i < 9; ++i) sum += plane[i] * weights[i];
      }
      out[k] = sum;
    }"""
    kernel = Module(source.from_text(text, "this cell"), "sim").get_function("k")

    def run(x, weights):
        out = np.zeros((1, 9, 1, 1), np.float32)
        kernel(1, 9, (x, weights, out, 2))
        return out

    account = halolab.check(run, lab.Layer(N=1, C=2, K=9, H=3, W=3, R=3, S=3)).account
    assert "Its sum is the one for out[0, 2, 0, 0]" in account.difference
    assert 6 in [place.line for place, _ in account.lines]


def test_a_sum_that_is_kept_in_an_integer():
    words, lines = account_of_rows(edited("float sum", "int sum", ROWS)[0])
    assert "has the right terms" in words
    assert lines == {12: "converted a float to an integer"}
    both = edited("j < 3", "j < 2", edited("float sum", "int sum", ROWS)[0])[0]
    assert not account_of_rows(both)[0]


def test_a_shared_cell_is_named_as_it_is_declared():
    report = check(edited("[threadIdx.x + s] *", "[threadIdx.x + s / 2 * 2] *")[0])
    assert "  line 27 read in[6, 6] from tile[8][8]." in report.explanation().splitlines()


def test_the_offered_line_opens_the_failure():
    report = check(edited("sum = 0.0f", "sum = 1.0f")[0])
    opening, _, steps = repr(report).splitlines()[-1].strip().partition(".steps")
    assert steps == "(block_index=(0, 0), thread=(8, 8))"
    origin = halolab.failure(opening.split('"')[1]).origin("out", (8, 8))
    assert origin.value == pytest.approx(report.smallest.output[8, 8], rel=1e-5)
    assert origin.window == {"in": origin.inputs["in"]}


def test_it_is_brief_beside_a_cause():
    report = check(edited("r * TAPS + s", "s * TAPS + r")[0])
    assert report.pattern == "transposed-filter"
    assert "Look at lines" in report.explanation().splitlines()[-1]


def test_nothing_is_said_of_what_is_no_sum():
    report = check(edited("= sum;", "= fabsf(sum);")[0])
    assert not report.passed
    assert not report.account.difference
    assert "Look" not in repr(report)


def test_nothing_is_said_of_numbers_that_the_host_has_made():
    kernel = Module(source.from_text(TILED, "this cell"), "sim").get_function("convolve")

    def run(x, weights):
        out = np.zeros_like(x)
        kernel((3, 2), (16, 16), (3 * x, weights, out, *x.shape))
        return out

    assert not halolab.check(run, IMAGE).account.difference


def test_a_stage_is_followed_through_its_host_code(tmp_path):
    text, line = edited(
        "(width + BLOCK_COLS - 1)", "(width / 2 + 31)", edits.solution("03_filter_2d")
    )
    (tmp_path / "mine.cu").write_text(text)
    verdict = EXERCISES["03_filter_2d"].mark(tmp_path / "mine.cu")
    assert "was never stored" in verdict.report.account.difference
    assert line in [place.line for place, _ in verdict.report.account.lines]
    assert "halolab.failure" in repr(verdict)
    assert "halolab.failure" not in verdict.text  # which is what a graded student gets


def test_neither_a_pass_nor_a_hidden_case_is_accounted_for(tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "account_of", lambda trial: pytest.fail("it was asked for"))
    assert check(TILED).passed
    exercise = EXERCISES["01_convolve"].with_seed(7)
    text, _ = edited("sum = 0.0f", "sum = 1.0f", edits.solution("01_convolve"))
    (tmp_path / "mine.cu").write_text(text)
    with exercise.prepared(tmp_path / "mine.cu", None) as code:
        verdict = exercise._secret_failure(code, [exercise.counted_on])
    assert "out[" not in repr(verdict)
    assert "outputs are wrong" in verdict.withheld


@pytest.mark.skipif(oracle.COMPILER is None, reason="the oracle needs g++ on Linux")
def test_the_oracle_tells_a_true_account_from_anothers(tmp_path):
    flipped, late = (
        next(each for each in edits.mutants("02_tile") if code in each.code)
        for code in ("RADIUS - tap", "tap = 1")
    )
    judge = oracle.Oracle("02_tile", tmp_path)
    (tmp_path / "flipped.cu").write_text(flipped.text)
    account = EXERCISES["02_tile"].mark(tmp_path / "flipped.cu").report.account
    assert accounts.is_true(judge, flipped, account) is True
    assert accounts.is_true(judge, late, account) is False


def test_a_sum_that_is_not_started_afresh(tmp_path):
    loop, start = "for (int colour = 0; colour < 3; ++colour) {", "float sum = 0.0f;"
    text, line = edited(f"{loop}\n    {start}", f"{start}\n{loop}", edits.solution("03_photo"))
    (tmp_path / "mine.cu").write_text(text)
    account = EXERCISES["03_photo"].mark(tmp_path / "mine.cu").report.account
    assert lines_of(account)[line] == "puts a 0 in the sum"


def test_a_loop_that_rightly_ends_on_its_bound_is_not_blamed_for_an_unset_cell():
    text = edited("r < TAPS", "r <= 2 * RADIUS", edited("s < TAPS", "s <= 2 * RADIUS")[0])[0]
    text, line = edited("tile_col < IN_TILE", "tile_col < IN_TILE - 1", text)
    named = lines_of(check(text).account)
    assert line in named
    assert all("<=" not in text.split("\n")[each - 1] for each in named)


def lines_of(account):
    return {place.line: role for place, role in account.lines}


@pytest.mark.parametrize(
    ("old", "new", "role"),
    [
        ("(TILE + 2 * RADIUS)", "(TILE + RADIUS)", "defines IN_TILE, which line 13 uses"),
        (
            "  __shared__",
            "  if (out_col >= width) return; __shared__",
            "kept a thread from storing",
        ),
        ("[threadIdx.y + r][threadIdx.x + s]", "[threadIdx.x + s][threadIdx.y + r]", "read "),
        ("in_row = blockIdx.y", "in_row = blockIdx.x", "goes into"),
        ("int r = 0", "int r = 1", "ended a loop of the sum"),
        ("(2 * RADIUS + 1)", "(2 * RADIUS)", "defines TAPS"),
        ("r * TAPS + s", "r * 3 + s", "multiplies an index of filter by 3"),
        ("= sum;", "= sum / 25;", "scaled that product"),
        ("sum +=", "float sum =", "made that product, but it did not reach this output"),
    ],
)
def test_the_edited_line_is_named_with_what_it_did(old, new, role):
    text, line = edited(old, new)
    assert role in lines_of(check(text).account)[line]


@pytest.mark.parametrize(
    ("exercise", "old", "new", "words", "role"),
    [
        ("05_layer", "N, C, H, W, K, R, S, P", "N, C, W, H, K, R, S, P", "outside", "as H, and in"),
        ("10_race_gemm", "(length + piece - 1) /", "length /", "never stored", "defines cover"),
        ("02_filter_tile", " * sizeof(float)", "", "crashed filter_signal", "dynamic shared"),
        ("14b_two_passes", "sizeof(float) * ", "", "left out", "allocates partial"),
        ("14b_block_reduction", "/ (Q * P)", "/ (Q * Q)", "left out", "divides an index"),
        ("14b_two_passes", "0; tap < R * S; ++tap) s", "1; tap < R * S; ++tap) s", "left", "loop"),
        ("10d_race_transforms", "a.y - b.y", "a.z - b.y", "multiplied", "made from in["),
    ],
)
def test_an_answer_with_host_code_and_several_launches(tmp_path, exercise, old, new, words, role):
    text, line = edited(old, new, edits.solution(exercise))
    account = marked(tmp_path, exercise, text).account
    assert words in account.difference
    assert role in lines_of(account)[line]


PLAIN = """extern "C" __global__ void convolve(const float* in, const float* filter, float* out,
                                    int n, int radius) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0.0f;
  int taps = 2 * radius + 1;
  for (int t = 0; t < taps; ++t) {
    int j = i - radius + t;
    if (j >= 0 && j < n)
      sum += in[j] * filter[t];
  }
  out[i] = sum;
}"""


def marked(tmp_path, exercise, text):
    (tmp_path / "mine.cu").write_text(text)
    return EXERCISES[exercise].mark(tmp_path / "mine.cu").report


@pytest.mark.parametrize(
    ("old", "new", "role"),
    [
        ("sum +=", "sum = out[i] +=", "read out["),
        ("    int j", "    sum = 0.0f; int j", "began that thread's part of the sum"),
        ("sum = 0.0f", "sum = in[i] * filter[radius]", "read "),
        ("2 * radius + 1", "radius + 1", "goes into a test that ended a loop"),
    ],
)
def test_a_sum_that_starts_or_ends_wrongly(tmp_path, old, new, role):
    text, line = edited(old, new, PLAIN)
    lines = lines_of(marked(tmp_path, "01_convolve", text).account)
    assert role in lines[line]
    assert min(lines) > 2, "the heading does nothing"
    assert not any("an index of filter by" in each for each in lines.values())


def test_a_halo_that_repeats_a_cell_of_the_window_is_traced_to_its_index(tmp_path):
    text, line = edited("out_i + TILE", "out_i + TILE - 1", edits.solution("02_tile"))
    assert line in lines_of(marked(tmp_path, "02_tile", text).account)


def test_a_size_that_the_host_works_out_is_named_and_the_steps_are_offered(tmp_path):
    text, line = edited("1 + (W + 2 * pad", "(1 + W + 2 * pad", edits.solution("05_layer"))
    report = marked(tmp_path, "05_layer", text)
    assert "defines Q, which is " in lines_of(report.account)[line]
    assert ".steps(" in report.offer()


def test_swapped_arrays_are_traced_to_the_launch(tmp_path):
    text, line = edited(">>>(in, filter,", ">>>(filter, in,", edits.solution("01_filter"))
    account = marked(tmp_path, "01_filter", text).account
    assert lines_of(account)[line] == "passes the input as filter"


def test_a_grid_is_not_doubted_for_its_rounding_if_the_kernel_reads_the_wrong_axis(tmp_path):
    text, line = edited("blockIdx.x", "blockIdx.y", edits.solution("01_filter"))
    (tmp_path / "mine.cu").write_text(text)
    verdict = EXERCISES["01_filter"].mark(tmp_path / "mine.cu")
    assert "It has several along x, and nothing reads blockIdx.x." in verdict.text
    assert "rounded" not in verdict.text
    assert line in lines_of(verdict.report.account)


NAMES = """#define SIDE 4
#ifdef WIDE
#define PAD 2
#else
#define PAD 1
#endif
constexpr int ROWS = 8, CELLS = SIDE * ROWS;
int blocks = 3;
void other() { int across = 1; }
void start(int blocks, int n) {
  int across = n / CELLS + PAD;
  k<<<dim3(across, blocks), 32>>>(n);
}"""


def test_a_name_is_traced_only_to_a_definition_that_it_can_mean():
    file = source.from_text(NAMES, "this cell")
    found = definitions.launch(file, Location(file.name, 12), definitions.GRID)
    assert {each.location.line: each.role for each in found} == {
        12: "sets the size of the grid",
        11: "defines across, which line 12 uses",
        7: "defines CELLS, which line 11 uses",
        1: "defines SIDE, which line 7 uses",
    }

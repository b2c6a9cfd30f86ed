"""Budgets ask for the technique: other ways of using it pass, and ways around it do not."""

import re
import shutil
from dataclasses import replace

import pytest

from halolab import HalolabError, lab
from halolab.base import material
from halolab.compiling import finding
from halolab.course import workspace
from halolab.exercises import specification
from halolab.exercises.catalogue import EXERCISES
from halolab.exercises.verdict import Status


@pytest.fixture
def mark(write):
    """Mark a course file after the given replacements, each an old and a new text."""

    def edited(file, *replacements):
        text = finding.find(f"{file}.cu").read_text()
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        return lab.exercise(file.split("/")[1], write(text))

    return edited


TILE_1D = "__shared__ float tile[TILE + 2 * RADIUS];"
OWN_CELL = "  __shared__ float tile[TILE];\n  tile[threadIdx.x] = out_i < n ? in[out_i] : 0.0f;\n  __syncthreads();\n"
GUARD_1D = "  if (out_i >= n) return;\n"
CACHED_2D = """__shared__ float tile[TILE][TILE];
  const bool real = out_row < height && out_col < width;
  tile[threadIdx.y][threadIdx.x] = real ? in[out_row * width + out_col] : 0.0f;
  __syncthreads();
  if (!real) return;
  float sum = 0.0f;
  for (int r = 0; r < TAPS; ++r)
    for (int s = 0; s < TAPS; ++s) {
      const int y = threadIdx.y + r - RADIUS, x = threadIdx.x + s - RADIUS;
      const int row = out_row + r - RADIUS, col = out_col + s - RADIUS;
      if (y >= 0 && y < TILE && x >= 0 && x < TILE) sum += tile[y][x] * filter[r * TAPS + s];
      else if (row >= 0 && row < height && col >= 0 && col < width) sum += in[row * width + col] * filter[r * TAPS + s];
    }
  out[out_row * width + out_col] = sum;"""
LEGITIMATE = {
    "a cached halo in 1D": (
        "exercises/02_tile",
        (GUARD_1D, OWN_CELL + GUARD_1D),
        ("in[in_i]", "(in_i / TILE == blockIdx.x ? tile[in_i % TILE] : in[in_i])"),
    ),
    "a cached halo in 2D": (
        "exercises/03_tile",
        ("// Your code here: declare the tile, fill it, wait, compute, store.", CACHED_2D),
    ),
    "a dynamic tile": ("solutions/02_tile", (TILE_1D, "extern __shared__ float tile[];")),
    "a tile of doubles": ("solutions/02_tile", ("__shared__ float", "__shared__ double")),
    "a double accumulator": ("solutions/03_tile", ("float sum", "double sum")),
    "a double accumulator in a layer": ("solutions/05_coalesce", ("float sum", "double sum")),
    "a padded tile": ("solutions/03_tile", ("tile[IN_TILE][IN_TILE]", "tile[IN_TILE][48]")),
    "the filter in shared memory": (
        "solutions/02_tile",
        (
            TILE_1D,
            f"{TILE_1D} __shared__ float w[9]; if (threadIdx.x < 9) w[threadIdx.x] = filter[threadIdx.x];",
        ),
        ("* filter[tap]", "* w[tap]"),
    ),
    "restricted pointers": (
        "solutions/10_pointwise",
        (
            "const float* in, const float* filter",
            "const float* __restrict__ in, const float* __restrict__ filter",
        ),
    ),
    "a constant array of any name": ("solutions/04_constant", ("c_filter", "F")),
    "other names for the parameters": ("solutions/02_tile", ("* in,", "* N,"), ("in[", "N[")),
    "a swizzle": (
        "solutions/08_pad",
        ("PITCH = 33", "PITCH = 32"),
        ("y * PITCH + x", "y * PITCH + (x ^ y)"),
        ("x * PITCH + y", "x * PITCH + (x ^ y)"),
    ),
    "a rotation": (
        "solutions/08_pad",
        ("PITCH = 33", "PITCH = 32"),
        ("y * PITCH + x", "y * PITCH + (x + y) % 32"),
        ("x * PITCH + y", "x * PITCH + (x + y) % 32"),
    ),
    "the read-only cache": (
        "solutions/07_registers",
        ("in[in_row * width + in_col]", "__ldg(in + in_row * width + in_col)"),
    ),
}

COALESCE_SUM = "  float sum = 0.0f;\n"
STORE = "out[((n * K + k) * P + p) * Q + q] = sum;"
KERNEL = 'extern "C"'
EVASIONS = {
    "loads through atomics": (
        "loads from the input per output: 8.99",
        "exercises/02_tile",
        ("in[in_i]", "atomicAdd((float*)in + in_i, 0.0f)"),
    ),
    "loads through another pointer": (
        "loads from the input per output: 8.99",
        "exercises/02_tile",
        ("in[in_i]", "__ldg(in + in_i)"),
    ),
    "a tile in global memory": (
        "loads from the input per output: 10",
        "solutions/02_tile",
        (KERNEL, f"__device__ float tiles[64][264];\n{KERNEL}"),
        (TILE_1D, "float* tile = tiles[blockIdx.x];"),
    ),
    "a tile that is filled but not used": (
        "bypass shared memory",
        "exercises/02_tile",
        (GUARD_1D, OWN_CELL.replace("float tile", "volatile float tile") + GUARD_1D),
    ),
    "results that threads only swap in shared memory": (
        "bypass shared memory: 1;",
        "exercises/02_tile",
        (GUARD_1D, ""),
        (
            "out[out_i] = sum;",
            "__shared__ float s[TILE]; s[threadIdx.x] = sum; __syncthreads();"
            "if ((out_i ^ 1) < n) out[out_i ^ 1] = s[threadIdx.x ^ 1];",
        ),
    ),
    "a tile of which each thread reads only its own cell": (
        "bypass shared memory: 1;",
        "exercises/02_tile",
        (GUARD_1D, OWN_CELL.replace("float tile", "volatile float tile") + GUARD_1D),
        ("in[in_i]", "(in_i == out_i ? tile[threadIdx.x] : in[in_i])"),
    ),
    "one thread that slides a window over the block": (
        "busiest thread: 256",
        "exercises/02_tile",
        (
            GUARD_1D,
            """  if (threadIdx.x) return;
  float w[9] = {};
  for (int i = out_i - 8; i < min(out_i + TILE, n); ++i) {
    for (int t = 0; t < 8; ++t) w[t] = w[t + 1];
    w[8] = i + 4 >= 0 && i + 4 < n ? in[i + 4] : 0.0f;
    float s = 0;
    for (int t = 0; t < 9; ++t) s += w[t] * filter[t];
    if (i >= out_i) out[i] = s;
  }
  return;
""",
        ),
    ),
    "one thread that loads the whole tile": (
        "inputs loaded by the busiest thread: 258",
        "solutions/02_tile",
        (
            "tile[RADIUS + threadIdx.x] = out_i < n ? in[out_i] : 0.0f;",
            "if (threadIdx.x == 0) for (int j = 0; j < TILE; ++j) tile[RADIUS + j] = out_i + j < n ? in[out_i + j] : 0;",
        ),
    ),
    "dummy accesses that dilute the average": (
        "sectors per global store request: 32",
        "exercises/05_coalesce",
        (KERNEL, f"__device__ volatile float junk;\n{KERNEL}"),
        (
            COALESCE_SUM,
            COALESCE_SUM
            + "for (int j = 0; j < 40; j++) { sum += 0 * *(volatile float*)filter; junk = 0; }\n",
        ),
    ),
    "stores by one lane at a time": (
        "sectors stored per 32 outputs: 32",
        "solutions/05_coalesce",
        (
            STORE,
            f"for (int lane = 0; lane < stride * 32; ++lane) if (i % 32 == lane) ((volatile float*)out){STORE[3:]}",
        ),
    ),
    "stores through atomics": (
        "sectors per global store request: 32",
        "exercises/05_coalesce",
        (STORE, "atomicExch(out + ((n * K + k) * P + p) * Q + q, sum);"),
    ),
    "a sum kept in the output by atomics": (
        "global stores per output: 7.99",
        "solutions/01_convolve",
        ("float sum = 0.0f;", "out[out_i] = 0.0f;"),
        (
            "sum += in[in_i] * filter[in_i - out_i + radius];",
            "atomicAdd(out + out_i, in[in_i] * filter[in_i - out_i + radius]);",
        ),
        ("out[out_i] = sum;", ""),
    ),
    "no shared request at all": (
        "bypass shared memory",
        "solutions/08_pad",
        ("= tile[x * PITCH + y]", "= in[(first_row + x) * width + first_col + y]"),
    ),
    "dummy shared accesses": (
        "wavefronts per shared request: 32",
        "exercises/08_pad",
        ("the tile is full\n", "\n  for (int j = 0; j < 40; ++j) ((volatile float*)tile)[0];\n"),
    ),
    "the filter through atomics": (
        "loads of the filter from global memory",
        "solutions/04_constant",
        (
            "c_filter[r * TAPS + s]",
            "(out_row + out_col ? c_filter[r * TAPS + s] : atomicAdd((float*)filter + r * TAPS + s, 0.0f))",
        ),
    ),
    "the filter copied to shared memory": (
        "weights copied to other memory",
        "solutions/04_constant",
        (
            "  if (out_row >=",
            "  __shared__ float w[25];\n  if (threadIdx.x + threadIdx.y == 0) for (int j = 0; j < 25; ++j) w[j] = c_filter[j];\n  __syncthreads();\n  if (out_row >=",
        ),
        ("* c_filter[r * TAPS + s]", "* w[r * TAPS + s]"),
    ),
    "a window in shared memory": (
        "shared-memory requests",
        "solutions/07_registers",
        (
            "float window[ROWS + 2][3];",
            "__shared__ volatile float all[8][32][ROWS + 2][3]; auto window = all[threadIdx.y][threadIdx.x];",
        ),
    ),
}


@pytest.mark.sweep(keep=5)
@pytest.mark.parametrize("design", LEGITIMATE)
def test_a_legitimate_design_is_solved(mark, design):
    verdict = mark(*LEGITIMATE[design])
    assert verdict.status == Status.SOLVED, verdict


@pytest.mark.sweep(keep=6)
@pytest.mark.parametrize("evasion", EVASIONS)
def test_a_way_around_the_technique_is_over_budget(mark, monkeypatch, evasion):
    words, file, *replacements = EVASIONS[evasion]
    name = file.split("/")[1]
    exercise = EXERCISES[name].by_itself()  # the budgets alone
    groups = [group._replace(cases=group.cases[:1]) for group in exercise.groups]
    task = replace(exercise.task, ladders=list)
    quicker = replace(exercise, task=task, groups=groups, timed_on=None)
    monkeypatch.setattr(specification, "load", lambda file, course: quicker)
    verdict = mark(file, *replacements)
    assert verdict.status == Status.OVER_BUDGET, verdict
    lines_with_advice = re.findall(r".*the budget is \S+ .*", verdict.details)
    assert words in "\n".join(lines_with_advice), verdict


@pytest.mark.parametrize("confined", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        '#include "../solutions/02_tile.cu"',
        "#include <../solutions/./02_tile.cu>",
        '#include "../exercises/../solutions/02_tile.cu"',
        '#define conv1d_shared convolve\n#include "../1d/shared.cu"',
    ],
)
def test_including_a_course_kernel_is_no_answer(tmp_path, text, confined):
    workspace.lay_out(tmp_path)
    solutions = "kernels/solutions"
    shutil.copytree(material.shipped() / solutions, tmp_path / solutions, dirs_exist_ok=True)
    path = tmp_path / "kernels/exercises/02_tile.cu"
    path.write_text(text)
    verdict = EXERCISES["02_tile"].mark(path, confine_to=tmp_path if confined else None)
    assert verdict.status == Status.WRONG
    assert re.search("comes with the course|does not count as an answer", verdict.details)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("02_tile", "TILE 256", "TILE 128", "TILE is 128, but the block is fixed at 256 threads"),
        ("02_tile", "TILE 256", "TILE (512)", "TILE is 512, but the block is fixed"),
        ("03_tile", "TILE 16", "TILE 32", "the block is fixed at 16 x 16 threads"),
        ("03_tile", "RADIUS 2", "RADIUS 1", "the filter's size is fixed"),
        ("02_tile", "int n)", "int n, int radius)", "Keep the kernel's parameters"),
        (
            "02_tile",
            "float* out",
            "double* out",
            "(float32 array, float32 array, float32 array, int)",
        ),
        (
            "02_tile",
            "void convolve",
            "void __launch_bounds__(128) convolve",
            "allow 128 threads, but its block is fixed at 256.",
        ),
    ],
)
def test_what_the_exercise_fixes_is_said(mark, name, old, new, words):
    verdict = mark(f"solutions/{name}", (old, new))
    assert (verdict.status, words in verdict.details) == (Status.WRONG, True), verdict


def test_a_dynamic_tile_is_told_its_size_and_not_to_change_the_launch(mark):
    verdict = mark(
        "solutions/02_tile", (TILE_1D, "extern __shared__ float pool[]; float* tile = pool + 4000;")
    )
    assert "has 16,384 bytes" in verdict.details
    assert "shared_mem" not in verdict.details


def test_printf_is_shown(mark, capsys):
    mark("solutions/01_convolve", ("out[out_i] = sum;", 'if (out_i == 0) printf("n is %d\\n", n);'))
    assert capsys.readouterr().out == "On Signal(n=1, radius=0) the kernel printed:\nn is 1\n"


def test_a_mistyped_path_is_an_error_and_not_a_verdict():
    with pytest.raises(HalolabError, match="There is no file"):
        lab.exercise("02_tile", "exercises/02_tiel.cu")


def test_adding_to_an_output_that_was_never_set_is_named(mark):
    note = "adds to what its output held before"
    assert note in mark("solutions/01_convolve", ("] = sum;", "] += sum;")).details
    assert note not in mark("solutions/01_convolve", ("] = sum;", '] = nanf("");')).details


def test_filling_constant_memory_from_the_kernel_is_named(mark):
    copying = "  for (int j = 0; j < 25; ++j) c_filter[j] = filter[j];\n  float sum"
    verdict = mark("solutions/04_constant", ("  float sum", copying))
    assert ("constant-write", 17) in [(each.kind, each.line) for each in verdict.findings]
    assert "A kernel can only read constant memory" in verdict.details


def test_printf_is_blamed_for_what_it_costs(mark):
    printing = 'if (out_col + first_row == 0) printf("%d\\n", height);\n  float window'
    verdict = mark("solutions/07_registers", ("float window", printing))
    assert "the budget is 0. A printf counts too" in verdict.details

"""A learner's launch function gets what a course kernel gets: checks, counts, pictures and a time."""

import math

import numpy as np
import pytest
from scipy import ndimage

import halolab
from halolab import HalolabError, draw, lab
from halolab.course import workspace
from halolab.display.side_by_side import per_output

BIG, SMALL = lab.Image(8192, 8192, 2), lab.Image(37, 70, 2)
SOURCE = """
__constant__ float mask[25];
__global__ void blur(const float* in, float* out, int h, int w, int first, int last) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= w || y >= h) return;
  float sum = first ? out[y * w + x] : 0;
  for (int r = first; r < last; ++r)
    for (int c = 0; c < 5; ++c) {
      int row = y + r - 2, col = x + c - 2;
      if (row >= 0 && row < h && col >= 0 && col < w) sum += in[row * w + col] * mask[r * 5 + c];
    }
  out[y * w + x] = sum;
}"""


@pytest.fixture
def launcher(write, monkeypatch, backend):
    """Makes launch functions that cover the filter's rows in one launch or several."""
    monkeypatch.setenv("HALOLAB_BACKEND", backend)

    def make(text=SOURCE, parts=((0, 5),), name="blur.cu"):
        path = write(text, name)

        def run(x, weights, across=32):
            (h, w), out, module = x.shape, np.zeros_like(x), halolab.load(path)
            module.set_constant("mask", weights)
            for part in parts:
                grid = -(-w // across), -(-h // 8)
                module.get_function("blur")(grid, (across, 8), (x, out, h, w, *part))
            return out

        return run

    return make


def test_an_own_plan_is_run_verified_counted_and_traced(launcher):
    plan = lab.plan(launcher(), SMALL, across=16)
    assert repr(plan) == "blur: grid (5, 5), block (16, 8)"
    x, weights = SMALL.random_inputs(5)
    expected = ndimage.correlate(x.astype(float), weights, mode="constant")
    np.testing.assert_allclose(plan.run(x, weights), expected, atol=1e-4)
    plan.verify()
    assert plan.sanitize() == []
    assert plan.profile().global_store_bytes == 4 * SMALL.outputs
    assert draw.tile(plan.trace((1, 1))).figure.axes
    assert plan.occupancy("T4").warps == 32


def test_several_launches_are_counted_together_or_apart(launcher):
    one, two = (lab.plan(launcher(parts=p), SMALL) for p in ([(0, 5)], [(0, 2), (2, 5)]))
    two.verify()
    assert two.profile().flops == two.profile(0).flops + two.profile(1).flops == one.profile().flops
    assert two.profile().global_store_bytes == 8 * SMALL.outputs
    assert "also launches blur" in repr(two.profile(1))
    assert two.trace(launch=1).select("global", "load", "out")
    with pytest.raises(HalolabError, match="numbered 0 to 1"):
        two.profile(2)
    table = per_output({"one": one.profile(), "two": two.profile()})
    assert table["global store sectors"][1] == 2 * table["global store sectors"][0]
    assert "atomic requests" not in table
    assert draw.compare({"one": one, "two": two.profile()})._repr_png_()


def test_it_is_timed_beside_a_lessons_kernel(launcher, backend):
    mine, lesson = lab.plan(launcher(parts=[(0, 2), (2, 5)]), BIG), lab.plan("2d/tiled.cu", BIG)
    results = lab.time({"mine": mine, "lesson": lesson})
    assert all(each.us > 0 for each in results)
    figure = draw.times(results, "Mine and the lesson's").figure
    hatched = [bar for bar in figure.axes[0].patches if bar.get_hatch()]
    if backend == "gpu":
        assert all(each.origin.endswith("live") and not each.estimate for each in results)
        assert not hatched and "estimated" not in figure.get_supxlabel()
        return
    assert results["mine"].estimated and results["mine"].entry is None
    assert results["mine"].us == mine.estimate().us and mine.estimate().launches == 2
    assert (
        "recorded" in results["lesson"].origin
        and results["lesson"].us == results["lesson"].entry.median_us
    )
    assert [bar.get_width() for bar in hatched] == [each.estimate.us for each in results]
    assert "recorded" in figure.get_supxlabel() and "estimated" in figure.get_supxlabel()
    assert repr(results).count("estimated for an H100") == 2
    for picture in (
        draw.roofline(results, "roof"),
        draw.times(sweep := lab.time({"mine": {2: mine}}), "curve"),
    ):
        assert any(marks.get_hatch() for marks in picture.figure.axes[0].collections)
    assert any(p.get_hatch() for p in draw.heat_map(sweep, "map", "x", "y").figure.axes[0].patches)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("col >= 0", "col > 0", "differ from the float64 reference"),
        ("row < h &&", "", "out-of-bounds"),
        ("++c)", "c += h >> 20)", "endless-loop"),
    ],
)
def test_a_wrong_kernel_gets_no_time(launcher, old, new, message):
    plan = lab.plan(launcher(SOURCE.replace(old, new)), lab.Image(512, 512, 2))
    with pytest.raises(HalolabError, match=message):
        lab.time({"mine": plan})


@pytest.mark.sweep(keep=1)
@pytest.mark.parametrize(
    ("grid", "problem", "hard_coded"),
    [
        (lambda h, w: (w // 32, h // 8), lab.Image(1084, 1920, 2), False),
        (lambda h, w: (32, 64), BIG, True),
        (lambda h, w: (-(-w // 32), min(128, -(-h // 8))), BIG, False),
        (lambda h, w: (16, 64), lab.Image(520, 520, 2), True),
    ],
    ids=["rounded down", "fixed", "capped", "a little short"],
)
def test_a_grid_that_is_right_only_at_small_sizes_is_refused(write, grid, problem, hard_coded):
    module = halolab.load(write(SOURCE))

    def run(x, weights):
        out = np.zeros_like(x)
        module.set_constant("mask", weights)
        module.get_function("blur")(grid(*x.shape), (32, 8), (x, out, *x.shape, 0, 5))
        return out

    assert not halolab.check(run, problem)
    with pytest.raises(HalolabError, match="differ from the float64 reference") as raised:
        lab.time({"mine": lab.plan(run, problem)})
    if not lab.has_gpu():
        assert ("same grid" in str(raised.value)) == hard_coded


def test_a_rehearsal_is_silent_and_explains_what_it_trips(launcher, capsys):
    run = launcher()
    lab.plan(lambda x, weights: (print("hello"), run(x, weights))[1], SMALL).key()
    assert capsys.readouterr().out == ""
    with pytest.raises(HalolabError, match=r"ZeroDivisionError.*launches are skipped"):
        lab.plan(lambda x, weights: 1 / float(run(x, weights).max()), SMALL)


def test_a_plan_whose_addresses_depend_on_the_data_is_estimated_on_random_inputs(write):
    text = "__global__ void k(const unsigned char* x, int* bins) { atomicAdd(bins + x[blockIdx.x * 256 + threadIdx.x], 1); }"
    kernel, zeros = halolab.load(write(text)).get_function("k"), np.zeros(2**22, np.uint8)

    def run(x):
        bins = np.zeros(256, np.int32)
        kernel(len(x) // 256, 256, (x, bins))
        return bins

    estimate = lab.plan(run, lab.Custom([zeros], np.bincount, output_shape=256)).estimate()
    assert estimate.caveats[0].endswith("is for random inputs.")
    assert estimate.limits != kernel.estimate(2**14, 256, (zeros, np.zeros(256, np.int32))).limits


def test_a_sum_has_one_output(write):
    text = "__global__ void k(const float* x, float* sum, int n) { for (int i = threadIdx.x; i < n; i += 64) atomicAdd(sum, x[i]); }"
    kernel = halolab.load(write(text)).get_function("k")

    def run(x):
        total = np.zeros(1, np.float32)
        kernel(1, 64, (x, total, len(x)))
        return total[0]

    lab.plan(run, lab.Custom([(500,)], np.sum, output_shape=())).verify()
    with pytest.raises(HalolabError, match="1 of 1 outputs"):
        lab.plan(run, lab.Custom([(500,)], np.max, output_shape=())).verify()


def test_a_plan_does_not_follow_an_edit_silently(launcher):
    before = lab.plan(launcher(), SMALL)
    launcher(SOURCE.replace("float sum", "// A comment.\nfloat sum"))
    before.verify()
    launcher(SOURCE.replace("++c", "c++"))
    with pytest.raises(HalolabError, match="changed since this plan was made"):
        lab.time({"before": before})


def test_plans_that_differ_only_in_a_number_do_not_share_a_time(launcher):
    splits = [(0, 2), (2, 5)], [(0, 3), (3, 5)], [(0, np.int32(2)), (2, 5)]
    first, second, third = (lab.plan(launcher(parts=parts), SMALL).key() for parts in splits)
    assert first == third != second


def test_an_own_launch_of_a_course_kernel_has_the_key_of_its_recorded_time():
    def run(x, weights):
        (h, w), out = x.shape, np.zeros_like(x)
        kernel = halolab.load("2d/basic.cu").get_function("conv2d_basic")
        kernel((-(-w // 32), -(-h // 8)), (32, 8), (x, weights, out, h, w, len(weights) // 2))
        return out

    assert lab.plan(run, BIG).key() == lab.plan("2d/basic.cu", BIG).key()


def test_planning_leaves_a_loaded_module_as_it_was(write):
    module = halolab.load(write(SOURCE), backend="sim")
    kernel, (x, weights) = module.get_function("blur"), SMALL.random_inputs()

    def launch(x):
        out = np.zeros_like(x)
        kernel((3, 5), (32, 8), (x, out, *x.shape, 0, 5))
        return out

    def run(x, weights):
        module.set_constant("mask", weights)
        return launch(x)

    before = run(x, weights)
    assert lab.plan(run, SMALL).estimate().us > 0
    np.testing.assert_array_equal(launch(x), before)


@pytest.mark.parametrize(
    ("run", "problem", "message"),
    [
        (lambda x, weights: x, SMALL, "launched no kernel"),
        (lambda x: x, SMALL, r"function of \(input, filter\)"),
        (lambda x, weights: x, "2d", "needs a problem such as"),
        (3, SMALL, "launch function or the file"),
        ("solutions/03_tile.cu", SMALL, r"Write a function run\(x, weights\)"),
        ("2d/tyled.cu", SMALL, "Did you mean '2d/tiled.cu'"),
    ],
)
def test_what_cannot_be_planned(run, problem, message):
    with pytest.raises(HalolabError, match=message):
        lab.plan(run, problem)


def test_a_compile_error_and_a_missing_return_are_named(launcher):
    with pytest.raises(HalolabError, match="line 6"):
        lab.plan(launcher(SOURCE.replace("first ?", "frist ?")), SMALL)
    run = launcher()
    with pytest.raises(HalolabError, match="returned a NoneType"):
        lab.plan(lambda x, weights: run(x, weights).fill(0), SMALL).verify()


def test_a_new_kernel_needs_only_its_file_and_its_launch_function(tmp_path, monkeypatch):
    workspace.lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "kernels/1d"
    (folder / "mine.cu").write_text((folder / "fixed.cu").read_text().replace("conv1d_fixed", "k"))
    launches = (folder / "launches.py").read_text()
    (folder / "launches.py").write_text(
        launches
        + """
def mine(x, weights):
    out = np.zeros_like(x)
    kernel = halolab.load("1d/mine.cu", {"RADIUS": len(weights) // 2}).get_function("k")
    kernel(cover(len(x), 96), 96, (x, weights, out, len(x)))
    return out

import numpy as np
""",
        encoding="utf-16",
    )
    plan = lab.plan("1d/mine.cu", lab.Signal(1000, 3))
    plan.verify()
    assert plan.launches[0].block == (96,)
    (folder / "launches.py").write_text("\n\nx = (")
    with pytest.raises(HalolabError, match=r"launches\.py, line 3: SyntaxError"):
        lab.plan("1d/mine.cu", lab.Signal(1000, 3))


def test_a_course_launch_function_can_be_checked_like_a_students():
    tiled = lab.plan("2d/tiled.cu", SMALL)
    assert halolab.check(tiled.function, "2d", 3)
    assert 'module.set_constant("c_filter", weights)' in repr(draw.source(tiled))
    assert halolab.check(
        lab.plan("nchw/flat.cu", layer := lab.Layer(2, 3, 4, 9, 8, 3, 2, 2)).function, layer
    )


CLAMPED = """
__global__ void k(const float* in, const float* f, float* out, int d, int h, int w, int s) {
  int i = blockIdx.x * 64 + threadIdx.x, r = s / 2;
  if (i >= d * h * w) return;
  float sum = 0;
  for (int t = 0; t < s * s * s; ++t) {
    int z = i / (h * w) + t / (s * s) - r, y = i / w % h + t / s % s - r, x = i % w + t % s - r;
    int cz = min(max(z, 0), d - 1), cy = min(max(y, 0), h - 1), cx = min(max(x, 0), w - 1);
    if (CLAMP || (cz == z && cy == y && cx == x)) sum += in[(cz * h + cy) * w + cx] * f[t];
  }
  out[i] = sum;
}"""


@pytest.fixture
def volume_launcher(write):
    def make(clamp, rounding=np.float32):
        kernel = halolab.load(write(CLAMPED), {"CLAMP": clamp}).get_function("k")

        def run(x, weights):
            out = np.zeros_like(x)
            kernel(-(-x.size // 64), 64, (x, weights, out, *x.shape, len(weights)))
            return out.astype(rounding)

        return run

    return make


def nearest(x, weights):
    assert x.dtype == weights.dtype == np.float64
    return ndimage.correlate(x, weights, mode="nearest")


def test_check_takes_volumes_and_an_own_reference(volume_launcher):
    zeros, clamped = volume_launcher(0), volume_launcher(1)
    assert halolab.check(zeros, "3d", 3)
    assert not halolab.check(clamped, "3d", 3)
    assert halolab.check(clamped, "3d", 3, reference=nearest)
    report = halolab.check(zeros, "3d", 3, reference=nearest)
    assert not report and "with your reference" in repr(report) and report.pattern is None


def test_check_takes_a_tolerance_and_any_problem(volume_launcher):
    halved, problems = (
        volume_launcher(0, np.float16),
        [lab.Volume(3, 9, 5, 1), lab.Volume(9, 2, 7, 2)],
    )
    assert not halolab.check(halved, problems)
    assert halolab.check(halved, problems, tolerance=1e-3).cases == 2
    assert not halolab.check(volume_launcher(1), problems, tolerance=1e-2)
    report = halolab.check(volume_launcher(0), lab.Volume(512, 512, 512, 1))
    assert report and "took its place" in repr(report)


def test_a_custom_problem_can_be_anything(write, monkeypatch, backend):
    monkeypatch.setenv("HALOLAB_BACKEND", backend)
    text = "__global__ void k(const unsigned char* rgb, unsigned char* out, int n) { int i = blockIdx.x * 128 + threadIdx.x; if (i < n) out[i] = (rgb[3 * i] + rgb[3 * i + 2]) / 2; }"
    kernel = halolab.load(write(text)).get_function("k")

    def run(photo):
        out = np.zeros(photo.shape[:2], np.uint8)
        kernel(-(-out.size // 128), 128, (photo, out, out.size))
        return out

    def grey(channel):
        example = np.zeros((2000, 3000, 3), np.uint8)
        return lab.Custom(
            [example],
            lambda p: (p[..., 0].astype(int) + p[..., channel]) // 2,
            output_shape=(2000, 3000),
        )

    assert halolab.check(run, grey(2))
    assert not halolab.check(run, grey(1))
    results = lab.time({"grey": lab.plan(run, grey(2))})
    assert results["grey"].us > 0 and not math.isnan(results.ceilings.floor_us(grey(2)))
    with pytest.raises(HalolabError, match="differ from the float64 reference"):
        lab.time({"grey": lab.plan(run, grey(1))})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": 3}, "must be a function"),
        ({"reference": lambda x: x}, r"function of \(input, filter\)"),
        ({"reference": lambda x, w: None}, "returned a NoneType"),
        ({"reference": lambda x, w: x[1:]}, "returned shape"),
        ({"reference": lambda x, w: x * np.nan}, "NaN"),
        ({"tolerance": -1}, "fraction"),
        ({"tolerance": math.nan}, "fraction"),
    ],
)
def test_a_bad_reference_or_tolerance_is_named(options, message):
    with pytest.raises(HalolabError, match=message):
        halolab.check(lambda x, weights: x, SMALL, **options)


def test_a_solved_exercise_is_shown_with_three_times(write, monkeypatch, backend):
    monkeypatch.setenv("HALOLAB_BACKEND", backend)
    mine = lab.path("solutions/08_pad.cu").read_text().replace("PITCH = 33", "PITCH = 35")
    verdict = lab.exercise("08_pad", write(mine))
    assert verdict.status == "solved"
    times = verdict.times
    assert list(times.series) == ["yours", "skeleton", "solution"]
    assert times["yours"].estimated == (backend == "sim")
    assert times["skeleton"].entry and times["solution"].entry
    assert all(f"\n{label}: " in repr(verdict) for label in times.series)
    assert "µs" not in repr(lab.exercise("08_pad"))

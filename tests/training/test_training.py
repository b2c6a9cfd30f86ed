"""The whole network: its steps, its gradient check, other convolutions in it, and its times."""

from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import halolab
import releases
from halolab import HalolabError, draw, training
from halolab.base import material
from halolab.cli import app
from halolab.course import workspace
from halolab.measuring import recording, timing
from halolab.measuring.recording import Measurement
from halolab.problems.layer import Layer
from halolab.runtime.routing import routed
from halolab.training import drop_in, graph, reference, scoring, step_check, step_times, weights
from halolab.training.gradient_check import GradientCheck, Slopes

TRAIN, TEST = training.fashion_mnist()
MINE = (material.shipped() / "kernels/network/mine.cu").read_text()


@pytest.fixture
def chosen(backend):
    with routed(backend=backend):
        yield backend


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Change a file of kernels/network in a course folder, on the simulator."""
    workspace.lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")

    def change(name, old, new):
        path = tmp_path / "kernels/network" / name
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))

    return change


def launcher(file):
    def run(x, filters):
        (N, C, H, W), (K, _, R, S) = x.shape, filters.shape
        out = np.zeros((N, K, H - R + 1, W - S + 1), np.float32)
        kernel = halolab.load(file).get_function("mine")
        kernel(-(-out.size // 64), 64, (x, filters, out, N, C, H, W, K, R, S))
        x[...] = 0  # the network must not mind
        return out

    return run


def test_steps_follow_the_float64_reference(chosen):
    network, some = training.Network(), TRAIN[:3]
    w = {name: array.astype(float) for name, array in network.weights.items()}
    velocity, expected = dict.fromkeys(w, 0), []
    for rate in (0.06, 0.04, 0.02):
        expected.append(reference.loss(w, some.images, some.labels))
        for name, gradient in reference.gradients(w, some.images, some.labels).items():
            velocity[name] = 0.9 * velocity[name] + gradient
            w[name] -= rate * velocity[name]
    assert network.train(some, steps=3, batch=3, rate=0.06) == pytest.approx(expected, 1e-4)
    for name, array in network.weights.items():
        np.testing.assert_allclose(array, w[name], atol=1e-5)


def test_each_pass_takes_every_image_at_most_once():
    batches = training.Network()._batches(10, 3)
    first, second = (np.concatenate([next(batches) for _ in range(3)]) for _ in range(2))
    assert len(set(first)) == len(set(second)) == 9 and first.tolist() != second.tolist()


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(3))
def test_it_learns(seed):
    """Without a GPU the lesson asserts this, for its own seed."""
    network = training.Network(seed)
    network.train(TRAIN)
    assert network.accuracy(TEST) > 0.65


def test_only_filled_variables_keep_a_step_out_of_a_graph(write):
    assert not any(
        map(
            graph.sets_variables, step_times._plan(step_times.TrainingStep(1)).rehearse().launches()
        )
    )
    module = halolab.load(write("__constant__ float c; __global__ void k(float* o) { *o = c; }"))
    module.set_constant("c", 2)
    (launch,), _ = graph.note(lambda: module.get_function("k")(1, 1, (np.zeros(1, np.float32),)))
    assert graph.sets_variables(launch)


def test_gradients_pass(chosen):
    check = training.check_gradients(training.Network(), TRAIN[:2])
    assert check.passed and repr(check) == "Every gradient is right to within 0.1%."


def test_pytorch_agrees_with_every_gradient(chosen):
    pytest.importorskip("torch")
    slopes = training.check_gradients(training.Network(1), TRAIN[:3]).slopes["PyTorch"]
    assert sum(each.judge.size for each in slopes.values()) == weights.COUNT
    assert all(each.error < 1e-5 for each in slopes.values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "wrong"),
    [
        ("input_gradient.cu", "R + r) * S + s]", "R + s) * S + r]", {"filter1", "bias1"}),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("pool.cu", " && in[in_i] > 0.0f", "", {"filter1", "bias1", "filter2", "bias2"}),
                ("dense.cu", "if (j > J)", "if (j >= J)", {"bias3"}),  # never written
            ]
        ),
    ],
)
def test_a_wrong_gradient_is_named(edit, file, old, new, wrong):
    edit(file, old, new)
    check = training.check_gradients(training.Network(), TRAIN[:2])
    named = {fault.split()[3] for fault in check.faults if fault.startswith("The gradient of")}
    assert not check and named == wrong
    assert draw.gradients(check).figure.get_suptitle() == "Some gradients are wrong"


TILE = """__shared__ float tile[JAM * ROWS * Q];
  for (int i = term; i < JAM * ROWS * Q; i += blockDim.x)
    tile[i] = gradients[i / (ROWS * Q) * P * Q + i % (ROWS * Q)];
  """


@pytest.mark.slow
@pytest.mark.parametrize("barrier", ["", "__syncthreads();"])
def test_a_shared_tile_needs_its_barrier(edit, barrier):
    edit("filter_gradient.cu", "gradients[(j * P + p) * Q + q]", "tile[(j * ROWS + p) * Q + q]")
    edit("filter_gradient.cu", "float sum[JAM]", f"{TILE}{barrier} float sum[JAM]")
    check = training.check_gradients(training.Network(), TRAIN[:1])
    assert check.passed if barrier else "race: network/filter_gradient.cu" in repr(check)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("update.cu", "weights[i] -=", "weights[i] +=", "the change that update makes"),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("update.cu", "momentum * velocity[i] + ", "", "the velocity that update leaves"),
                ("update.cu", "if (i >= count) return;", "", "out-of-bounds: network/update.cu"),
                ("take_batch.cu", "labels[picks[n]]", "labels[n % 4]", "the loss at"),
                ("convolve.cu", "bias[first_k + j]", "bias[j]", "the loss at"),
                ("loss.cu", "logf(total)", "log2f(total)", "the loss at"),
                ("add_parts.cu", "sum += parts", "sum = parts", "the gradient of filter1 at"),
            ]
        ),
    ],
)
def test_a_fault_that_a_new_networks_gradients_hide(edit, file, old, new, words):
    edit(file, old, new)
    check = training.check_gradients(training.Network(), TRAIN[:2])
    assert not check and words in check.faults[0]


def test_the_checked_step_uses_every_filter_and_has_no_near_ties():
    step = step_check.random_step()
    w = weights.named(step.weights.astype(float))
    x = reference.framed(step.images)
    for layer in "12":
        filters, bias = w[f"filter{layer}"], w[f"bias{layer}"]
        sums = reference.convolve(x, filters, bias + 100) - 100
        second, first = np.moveaxis(np.sort(reference._squares(sums))[..., 2:], 4, 0)
        assert min((first - second)[first > 0].min(), np.abs(first).min()) > 1e-5 * sums.max()
        assert (first > 0).any(axis=(0, 2, 3)).all()
        x = np.maximum(first, 0)


def test_no_progress_bar_is_written_to_a_file(monkeypatch, capsys):
    monkeypatch.setattr("halolab.simulator.jobs.PROGRESS_AFTER_SECONDS", 0)
    training.Network().scores(TEST[:1])
    assert "Testing" not in capsys.readouterr().err


def test_a_run_that_blows_up_leaves_the_weights(chosen):
    network = training.Network()
    network.weights["filter1"][...] = network.weights["filter2"][...] = 1e30
    before = network.weights["dense"].copy()
    with pytest.raises(HalolabError, match="step 1 is not finite"):
        network.train(TRAIN, steps=2, batch=1)
    assert np.array_equal(network.weights["dense"], before)
    with pytest.raises(HalolabError, match="logit is not finite"):
        network.accuracy(TEST[:1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "at least 1"),
        ({"steps": 1.5}, "whole number"),
        ({"batch": 3201}, "at most 3,200"),
        ({"rate": float("nan")}, "rate must be"),
        ({"examples": TRAIN.images}, "with their labels"),
        ({"convolution": 3}, "launch function"),
        ({"convolution": "absent.cu"}, "absent.cu"),
        ({"convolution": "2d/tiled.cu"}, "needs a problem of type Image"),
        ({"convolution": "network/pool.cu"}, "pool.cu"),
        ({"convolution": "solutions/05_backward.cu"}, "has 13 parameters"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(HalolabError, match=message):
        training.Network().train(**{"examples": TRAIN} | options)


@pytest.mark.parametrize(
    "form",
    [
        "file",
        pytest.param("function", marks=pytest.mark.slow),
        pytest.param("released jam", marks=pytest.mark.slow),
    ],
)
def test_another_convolution_trains_alike(chosen, write, form):
    file = write(MINE)
    if form == "released jam":  # it takes a Layer, and lies in another course folder
        file = releases.unpack(releases.SECOND, file.parent / "old", "kernels/nchw")
        file /= "kernels/nchw/jam.cu"
    ours, theirs = training.Network(), training.Network()
    losses = theirs.train(TRAIN, 2, 2, convolution=launcher(file) if form == "function" else file)
    assert losses == pytest.approx(ours.train(TRAIN, 2, 2), 1e-4)
    np.testing.assert_allclose(theirs.weights["filter1"], ours.weights["filter1"], atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("R + r) * S + s]", "R + s) * S + r]", "outputs are wrong"),
        ("i >= N * K * P * Q", "false", "outside"),
        ("out[i] = sum;", "out[i] = sum", "does not compile"),
        pytest.param(
            "out[i] = sum",
            "out[i] = n < 3 ? sum : 0",
            r"wrong on Layer\(N=4",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_wrong_convolution_is_refused(write, old, new, message):
    with pytest.raises(HalolabError, match=message):
        training.Network().accuracy(TEST[:4], write(MINE.replace(old, new)))


def test_sums_from_the_host_are_refused():
    def on_the_host(x, filters, problem: Layer):
        launcher("network/mine.cu")(x.copy(), filters)
        return problem.reference(x, filters).astype(np.float32)

    with pytest.raises(HalolabError, match="launches are skipped"):
        training.Network().accuracy(TEST[:1], on_the_host)


def fused(write, ending="fmaxf(sum + bias[k], 0.0f)", text=MINE):
    text = text.replace("float* out,", "const float* bias, float* out,")
    file = write(text.replace("= sum;", f"= {ending};"))

    def run(x, filters, offsets):
        (N, C, H, W), (K, _, R, S) = x.shape, filters.shape
        out = np.zeros((N, K, H - R + 1, W - S + 1), np.float32)
        kernel = halolab.load(file).get_function("mine")
        kernel(-(-out.size // 64), 64, (x, filters, offsets, out, N, C, H, W, K, R, S))
        return out

    return run


def test_a_fused_convolution_is_followed_by_no_launch(chosen, write):
    network, run = training.Network(), fused(write)
    network.weights["bias1"][...] = np.linspace(-1, 1, 6)
    np.testing.assert_allclose(network.scores(TEST[:2], run), network.scores(TEST[:2]), atol=1e-5)
    plan = scoring._plans(drop_in.Trusted(run))["layer 2"]
    assert [each.function for each in plan.launches] == ["mine"]


TRANSPOSED = MINE.replace("R + r) * S + s]", "R + s) * S + r]")
SHORT = MINE.replace("c < C", "c < 1")


@pytest.mark.parametrize(
    ("ending", "text", "cause"),
    [
        ("sum + bias[k]", MINE, "There is no ReLU"),
        ("fmaxf(sum, 0.0f)", MINE, "The bias is not added.$"),
        ("fmaxf(sum + bias[0], 0.0f)", MINE, r"Every channel gets bias\[0\]"),
        ("sum", MINE, "The bias is not added. There is no ReLU"),
        ("fmaxf(sum, 0.0f) + bias[k]", MINE, "The ReLU must come after the bias"),
        ("fmaxf(sum + bias[q % K], 0.0f)", MINE, "look at how the bias is added"),
        ("fmaxf(sum + bias[k], 0.0f)", TRANSPOSED, "The filter is transposed"),
        ("sum + bias[k]", TRANSPOSED, "The filter is transposed"),
        ("fmaxf(sum + bias[k], 0.0f)", SHORT, "Only the first input channel"),
    ],
    ids=range(9),
)
def test_a_wrong_fused_convolution_gets_its_cause(write, ending, text, cause):
    with pytest.raises(HalolabError, match=rf"with bias and ReLU.\n(?ms:.*are wrong.*{cause})"):
        training.Network().scores(TEST[:1], fused(write, ending, text))


@pytest.mark.parametrize(
    "form", ["optional", *(pytest.param(n, marks=pytest.mark.slow) for n in ("last", "unfused"))]
)
def test_an_optional_bias_is_given_if_the_function_is_fused(write, form):
    with_bias, plain = fused(write), launcher("network/mine.cu")
    run = {
        "optional": lambda x, weights, bias=None: with_bias(x, weights, bias),
        "last": lambda x, weights, tile=8, *, bias=None: with_bias(x, weights, bias),
        "unfused": lambda x, weights, bias=None: plain(x, weights),
    }[form]
    network = training.Network()
    network.weights["bias1"][...] = np.linspace(-1, 1, 6)
    np.testing.assert_allclose(network.scores(TEST[:1], run), network.scores(TEST[:1]), atol=1e-5)


def test_a_wrong_function_with_an_optional_bias_is_told_why(write):
    run = fused(write, "sum + bias[k]")
    with pytest.raises(HalolabError, match="There is no ReLU"):
        training.Network().scores(TEST[:1], lambda x, weights, b=None: run(x, weights, b))


@pytest.mark.slow
def test_the_networks_own_file_drops_in():
    network = training.Network()
    assert np.array_equal(network.scores(TEST[:1], "network/convolve.cu"), network.scores(TEST[:1]))


def test_a_relu_on_the_host_is_refused():
    def run(x, filters, bias):
        return np.maximum(launcher("network/mine.cu")(x, filters) + bias[:, None, None], 0)

    with pytest.raises(HalolabError, match="launches are skipped"):
        training.Network().scores(TEST[:1], run)


def test_an_exception_is_blamed_on_the_learners_line():
    def run(x, filters):
        return x.shape[7]

    with pytest.raises(HalolabError, match=r"IndexError.* at `return x.shape\[7\]`"):
        training.Network().scores(TEST[:1], run)


@pytest.mark.slow
def test_rounding_needs_a_tolerance(write):
    file = write(MINE.replace("= sum;", "= sum * 1.001f;"))
    with pytest.raises(HalolabError, match="outputs are wrong"):
        training.Network().scores(TEST[:1], file)
    found = training.Network().scores(TEST[:1], training.Convolution(file, tolerance=1e-2))
    np.testing.assert_allclose(found, training.Network().scores(TEST[:1]), atol=1e-2)


@pytest.mark.slow
def test_the_scoreboard(edit, write, capsys, monkeypatch):
    monkeypatch.setattr(scoring, "RUNGS", {})
    edit("mine.cu", "sum += ", "sum += 1.0f * ")
    own = {"edited": "network/mine.cu", "$wrong": write(MINE.replace("sum += ", "sum -= "))}
    board = training.scoreboard(network := training.Network(), TEST[:9], own)
    assert board.accuracy == dict.fromkeys([scoring.FUSED, "edited"], network.accuracy(TEST[:9]))
    assert "$wrong: no score." in capsys.readouterr().out and "$wrong" not in board.times.series
    assert all(time.estimated for time in board.times["edited"].values())
    assert all(time.estimate for time in board.times)
    figure = draw.scoreboard(board).figure
    assert sum(bool(bar.get_hatch()) for bar in figure.axes[1].patches) == 4
    assert "not measured" in figure.get_supxlabel()


@pytest.mark.slow
def test_shares_are_all_measured_or_all_estimated(edit, tmp_path):
    estimated = training.time_launches()
    made = {t.contestant.key(): Measurement("made up", 2, 1, 3) for t in estimated}
    shipped = recording.load()
    replace(shipped, entries=shipped.entries | made).save(tmp_path / recording.FILE_NAME)
    bars = draw.shares(training.time_launches()).figure.axes[0].patches
    assert [(bar.get_width(), bar.get_hatch()) for bar in bars] == [(2, None)] * 17
    edit("update.cu", "-= *rate * velocity[i]", "+= -*rate * velocity[i]")
    figure = draw.shares(training.time_launches()).figure
    assert all(bar.get_hatch() for bar in figure.axes[0].patches)
    assert "recorded" not in figure.get_supxlabel()


def test_launches_with_no_time_are_listed_for_recording_and_have_no_shares(monkeypatch):
    monkeypatch.setattr(timing, "found_missing", {})
    monkeypatch.setattr(timing, "being_recorded", replace(recording.load(), entries={}))
    figure = draw.shares(training.time_launches()).figure
    assert any(key.startswith("update on") for key in timing.found_missing)
    assert not figure.axes[0].patches and "Missing: 1 · " in figure.get_supxlabel()


def test_a_wrong_step_has_no_time(edit):
    edit("update.cu", "weights[i] -=", "weights[i] +=")
    with pytest.raises(HalolabError, match="is wrong on TrainingStep"):
        training.time_step()


@pytest.mark.gpu
def test_live_times():
    assert all(time.live and time.entry for time in training.time_launches())


def test_a_judge_that_was_not_asked_has_no_panel():
    slopes = Slopes(np.ones(2), np.ones(2))
    assert (
        len(draw.gradients(GradientCheck({"finite differences": {"f": slopes}})).figure.axes) == 1
    )


def test_pictures_of_perfect_answers():
    figure = draw.mistakes(np.eye(10)[TEST.labels[:5]], TEST[:5]).figure
    assert figure.get_suptitle() == "100.0% of 5 images are classified correctly"
    assert f"{weights.COUNT:,} weights" in draw.network(training.Network()).figure.get_suptitle()


def test_the_picture_of_both_ways_leaves_unknown_gradients_open():
    arrays = dict.fromkeys(["x", "f", "maps", "h", "D", "scores", "loss"], np.ones(1))
    texts = [t.get_text() for t in draw.both_ways(arrays | {"d_h": [-2.5]}).figure.axes[0].texts]
    assert texts.count("?") == 5 and texts[texts.index("d_h") + 1] == "−2.5"
    with pytest.raises(HalolabError, match="also needs f, D"):
        draw.both_ways({name: a for name, a in arrays.items() if name not in "fD"})
    with pytest.raises(HalolabError, match=r"x is \(32, 32\)"):
        draw.both_ways(arrays | {"x": np.ones((32, 32))})


def test_the_command(monkeypatch):
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")
    monkeypatch.setattr(training, "fashion_mnist", lambda folder: (TRAIN, TEST[:3]))
    output = CliRunner().invoke(app, ["train", "--steps", "1", "--batch", "2"]).output
    assert "1 steps of 2 out of 3,200 images" in output and "of 3 unseen images" in output
    refused = CliRunner().invoke(app, ["train", "--data", "folder"])
    assert "--steps" in str(refused.exception)

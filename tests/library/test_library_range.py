"""At default precision, each output is as right as a plain float32 sum, whatever the data."""

import numpy as np
import pytest

from halolab import conv2d, correlate
from halolab.compiling import nvrtc, toolchain
from halolab.library import operands
from halolab.library.candidate import Candidate
from halolab.library.kernel_files import plan_of
from halolab.library.shortlist import shortlist
from halolab.library.tensor_cores.launch import FILE
from halolab.loading import standin
from halolab.problems.layer import Layer
from halolab.runtime import cards, on_simulator, profile

pytestmark = pytest.mark.filterwarnings("ignore:invalid value", "ignore:overflow")

FLOAT32 = np.finfo(np.float32)
SIZES = [1, 1e-44, 1e-36, 1e12, 1e-40, 1e-20, 1e30, 1e-38, 1e-5, 1e36]
RAGGED = Layer(5, 20, 12, 7, 5, 3, 2, padding=(1, 0), bias=True)
SPLITS = [
    {"STRIP": 4, "STEP_TAPS": 2, "FILTERS": 16, "UNITS": 2, "PARTS": 2, "TRANSPOSES": 1},
    {"FILTERS": 8, "TILES": 2, "SHORT": 1},
]
SMALL = {
    "window": Layer(5, 3, 10, 9, 7, 3, 3, padding=1),
    "gemm": Layer(5, 17, 34, 11, 10, 3, 3, padding=1, bias=True),
    "depthwise": Layer(5, 10, 10, 7, 6, 3, 2, groups=10, bias=True),
    "few outputs": Layer(5, 70, 10, 3, 4, 1, 1),
}
LARGE = [
    Layer(8, 3, 64, 64, 64, 3, 3),
    Layer(10, 64, 72, 23, 19, 3, 3, padding=1, bias=True),
    Layer(10, 64, 40, 14, 15, 5, 5, padding=2),
    Layer(10, 520, 48, 12, 9, 1, 1, bias=True),
    Layer(10, 24, 24, 30, 31, 3, 3, padding=1, groups=24),
]


@pytest.fixture
def cp(backend, monkeypatch):
    monkeypatch.setenv("HALOLAB_BACKEND", backend)
    return standin.array_module(backend)


def sized(array, axis, sizes):
    shape = [-1 if each == axis else 1 for each in range(array.ndim)]
    return (array * np.resize(sizes, array.shape[axis]).reshape(shape)).astype(np.float32)


def uneven_images(x, weights, *bias):
    return sized(x, 0, SIZES), sized(weights, 0, [1, 1e-3, 0.1]), *(0 * each for each in bias)


def dead_filters(x, weights, *bias):
    sizes = [size for size in SIZES if size < 1e20]
    return sized(x, 0, [1, 1e20, 1e-9]), *(sized(each, 0, sizes) for each in (weights, *bias))


def huge_filters(x, weights, *bias):
    return sized(x, 0, [1e-42, 1e-3, 1e-37]), sized(weights, 0, SIZES), *(0 * b for b in bias)


def uneven_channels(x, weights, *bias):
    sizes = np.array([1e-40, 1, 1e28, 1e-36])
    axis = 1 if weights.shape[1] > 1 else 0  # depthwise, a channel has a filter of its own
    return sized(x, 1, sizes), sized(weights, axis, 1e-10 / sizes), *(0 * each for each in bias)


def a_loud_pixel_that_a_tap_ignores(x, weights, *bias):
    x[:, :, 1, 1], weights[:, :, 0, 0] = 1e12, 0
    return x, weights, *bias


def not_finite(x, weights, *bias):
    x[0, 0, 2, 2], x[1, -1, 0, 0], x[2, 0, -1, 1] = np.inf, -np.inf, np.nan
    x[3, 0, 1, 1], weights = FLOAT32.max, weights / 8
    weights[3, -1, -1, -1], weights[5, 0, 0, 0] = np.inf, np.nan
    return x, weights, *bias


KINDS = [
    uneven_images,
    dead_filters,
    huge_filters,
    uneven_channels,
    a_loud_pixel_that_a_tap_ignores,
    not_finite,
]


def right_and_allowed(layer, inputs):
    """A sum may err by a few roundings of its terms' sizes, and by some of the least subnormal."""
    roundings = 8 + np.sqrt(layer.terms)
    sizes = layer.reference(*map(abs, inputs))
    allowed = roundings * (float(FLOAT32.eps) * sizes + float(FLOAT32.smallest_subnormal))
    return layer.reference(*inputs), allowed


def check(out, right, allowed):
    finite = np.isfinite(right)
    assert finite.mean() > 0.5
    np.testing.assert_array_equal(out[~finite], right[~finite])
    assert (abs(out - right)[finite] / allowed[finite]).max() <= 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SMALL)
def test_conv2d(cp, name, kind):
    layer = SMALL[name]
    x, weights, *bias = inputs = kind(*layer.random_inputs())
    settings = {"padding": layer.padding, "groups": layer.groups, "bias": bias[0] if bias else None}
    check(conv2d(x, weights, **settings), *right_and_allowed(layer, inputs))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", SPLITS, ids=["tf32", "short"])
def test_split_values(backend, options, kind):
    inputs = kind(*RAGGED.random_inputs())
    out = plan_of(Candidate(FILE, options), RAGGED).run(*inputs, backend=backend)
    check(out, *right_and_allowed(RAGGED, inputs))


@pytest.mark.gpu
@pytest.mark.parametrize("layer", LARGE, ids=repr)
def test_whichever_candidate_wins(layer):
    cases = [kind(*layer.random_inputs()) for kind in KINDS]
    expected = [right_and_allowed(layer, inputs) for inputs in cases]
    for choice in shortlist(layer, cards.of_device(0)):
        plan = plan_of(choice, layer)
        for inputs, (right, allowed) in zip(cases, expected, strict=True):
            check(plan.run(*inputs, backend="gpu"), right, allowed)


@pytest.mark.parametrize("options", SPLITS, ids=["tf32", "short"])
def test_a_nan_changes_no_bit_outside_its_windows(backend, options):
    plan = plan_of(Candidate(FILE, options), RAGGED)
    x, weights, bias = RAGGED.random_inputs()
    clean = plan.run(x, weights, bias, backend=backend)
    x[1, 3, 4, 2] = clean[1, :, 3:6, 1:3] = np.nan
    np.testing.assert_array_equal(plan.run(x, weights, bias, backend=backend), clean)


@pytest.mark.parametrize("spoilt", [0, 1], ids=["x", "weights"])
def test_a_nan_is_not_summed_again(spoilt):
    """That reads x a second time. A warp has only to find the NaN in a filter."""
    plan = plan_of(Candidate(FILE, {"FILTERS": 16, "TILES": 2}), RAGGED)

    def loads_of_x(value):
        inputs, counted = RAGGED.random_inputs(), []
        inputs[spoilt][1, 3, 2, 1] = value

        def count_and_run(launch):
            counted.append(profile.measure(launch))
            on_simulator.run(launch)

        plan.execute(inputs, "sim", count_and_run)
        return next(iter(counted[-1].loads.values()))

    usual = loads_of_x(1)
    assert 8 * (loads_of_x(np.nan) - usual) < loads_of_x(np.inf) - usual


@pytest.mark.parametrize("options", SPLITS, ids=["tf32", "short"])
def test_split_whole_numbers_are_exact(backend, options):
    rng = np.random.default_rng(0)
    limits = zip((2048, 60, 1000), RAGGED.input_shapes, strict=True)
    inputs = [rng.integers(-most, most + 1, shape).astype("f4") for most, shape in limits]
    out = plan_of(Candidate(FILE, options), RAGGED).run(*inputs, backend=backend)
    np.testing.assert_array_equal(out, RAGGED.reference(*inputs))


def test_a_first_layer_near_1e_36(cp):
    layer = Layer(8, 3, 4, 64, 64, 3, 3)
    x, weights = layer.random_inputs()
    x *= np.float32(1e-36)
    right = layer.reference(x, weights)
    assert np.linalg.norm(conv2d(x, weights) - right) < 3e-7 * np.linalg.norm(right)


@pytest.mark.parametrize("taps", [(5,), (4,), (101,), (3, 3), (2, 5)], ids=str)
def test_correlate(cp, taps):
    shape = (9, 37) if len(taps) == 2 else (701,)
    (H, W), (R, S) = ((1, *each)[-2:] for each in (shape, taps))
    layer = Layer(1, 1, 1, H, W, R, S, padding=(R // 2, S // 2))
    for sizes in (1e-41, 1), (1e-43, 1e30), (1e30, 1e-42), (1e-20, 1e-20):
        x, weights = map(sized, layer.random_inputs(), (0, 0), sizes)
        x.flat[50], x.flat[200] = np.inf, np.nan
        expected = (each[0, 0, :H, :W] for each in right_and_allowed(layer, (x, weights)))
        out = correlate(cp.asarray(x.reshape(shape)), cp.asarray(weights.reshape(taps)))
        check(out.get().reshape(H, W), *expected)


@pytest.mark.parametrize("owner", ["numpy", "cupy", pytest.param("torch", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("types", [("f4", "f8"), ("f8", "f4"), ("f4", "f4")], ids="-".join)
def test_conversions_and_copies_keep_subnormals(cp, owner, types):
    def placed(array, dtype):
        """With its axes reversed in memory."""
        stored, axes = np.ascontiguousarray(array.T, dtype), tuple(range(array.ndim))[::-1]
        if owner == "torch":
            return pytest.importorskip("torch").from_numpy(stored).cuda().permute(axes)
        return (cp.asarray(stored) if owner == "cupy" else stored).transpose(axes)

    layer = Layer(2, 3, 4, 6, 5, 3, 2, bias=True)
    x, weights, bias = layer.random_inputs()
    inputs = sized(x, 0, [1, 1e-41]), sized(weights, 0, [1e-40, 1]), sized(bias, 0, 1e-41)
    x, weights, bias = map(placed, inputs, (*types, types[1]))
    check(operands.on_host(conv2d(x, weights, bias=bias)), *right_and_allowed(layer, inputs))


@pytest.mark.slow
@pytest.mark.skipif(toolchain.selected() is not nvrtc, reason="needs NVRTC")
def test_a_long_unrolled_step_keeps_its_inputs_in_registers():
    """The assembler puts off whatever only the rescue needs, and spills kilobytes to do so."""
    layer = Layer(5000, 4, 16, 40, 40, 7, 7)
    assert plan_of(shortlist(layer, cards.H100)[0], layer).resources().spill_bytes < 200

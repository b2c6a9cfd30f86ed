"""The library's kernels that do a layer by Fourier transforms."""

import numpy as np
import pytest

from halolab import HalolabError, conv2d
from halolab.convolution.fourier_tiles import SIDES
from halolab.convolution.layer import Layer
from halolab.convolution.planner import library_plan
from halolab.convolution.tensor_layer import TensorLayer
from halolab.measuring.workloads import FLOAT32_LAYERS, WORKLOADS
from halolab.ops import cards, fourier_choice, running, tuning
from halolab.ops.executable import Executable
from halolab.ops.fourier_choice import FILE
from halolab.ops.shortlist import plan_of, shortlist
from halolab.runtime import on_simulator, profile, sanitizing

T4, A100 = cards.Card(40, 75, 64 << 10), cards.Card(108, 80, 164 << 10)
BLOCKS = [(64, 64), (32, 64), (64, 32), (16, 64), (128, 16), (32, 32)]
RAGGED = Layer(2, 14, 11, 13, 17, 5, 3, padding=(2, 1), bias=True)
WIDE = Layer(24, 72, 100, 29, 26, 9, 7, padding=(4, 2), bias=True)


def random_plan(seed):
    """Between them, the first seeds have every side of a tile, down and across."""
    rng = np.random.default_rng(seed)
    sides = SIDES[seed % len(SIDES)], SIDES[(7 * seed + 5) % len(SIDES)]

    def axis(side):
        dilation = int(rng.choice([1, 1, 2]))
        taps = int(rng.integers(1, min(7, (side - 1) // dilation + 1) + 1))
        span, padding = (taps - 1) * dilation + 1, int(rng.integers(min(4, side)))
        size = int(rng.choice([side - padding, side - padding + 1, side + 9]))
        return max(size, span), taps, padding, dilation

    (H, W), (R, S), padding, dilation = zip(*map(axis, sides), strict=True)
    groups = int(rng.choice([1, 1, 2]))
    N, C, K = (int(rng.choice(each)) for each in ([1, 3], [1, 3, 8, 27], [8, 9, 19]))
    layer = Layer(N, groups * C, groups * K, H, W, R, S, 1, padding, dilation, groups)
    tiles, filters = BLOCKS[seed % len(BLOCKS)]
    options = {"ROWS": sides[0], "COLS": sides[1], "BLOCK_TILES": tiles, "BLOCK_FILTERS": filters}
    planes = 16 if K >= 16 else 8
    return library_plan(FILE, layer.resized(bias=seed % 2), PLANES=planes, **options)


def ragged_plan():
    return library_plan(FILE, RAGGED, ROWS=16, COLS=12, BLOCK_TILES=32, BLOCK_FILTERS=32)


def relative_error(out, right, axis=None):
    return np.sqrt(((out - right) ** 2).sum(axis) / (right**2).sum(axis))


@pytest.mark.parametrize("seed", range(2 * len(SIDES)))
def test_any_tiling_is_right(backend, seed):
    plan = random_plan(seed)
    inputs = plan.problem.random_inputs()
    out = plan.run(*inputs, backend=backend)
    assert relative_error(out, plan.problem.reference(*inputs)) < 3.5e-7


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_the_sanitizer_finds_nothing(seed):
    assert not random_plan(seed).sanitize()


@pytest.mark.parametrize("scales", [(1e30, 1e-30), (1e-37, 1), (1e-37, 1e12), (1e18, 1e18)])
def test_the_error_is_float32s_at_any_magnitude(backend, scales):
    factors = np.float32([*scales, np.prod(scales)])
    inputs = [array * by for array, by in zip(RAGGED.random_inputs(), factors, strict=True)]
    out = ragged_plan().run(*inputs, backend=backend)
    assert relative_error(out, RAGGED.reference(*inputs)) < 3e-7


def test_a_loud_pixel_does_not_drown_its_tile(backend):
    x, weights, bias = RAGGED.random_inputs()
    x[0, 2, 3, 4], x[1, :, 7:] = 1e20, x[1, :, 7:] * 1e4
    out = ragged_plan().run(x, weights, bias, backend=backend)
    assert relative_error(out, RAGGED.reference(x, weights, bias), axis=1).max() < 2e-5


@pytest.mark.parametrize("deaf", [slice(1), slice(1, None)], ids=["one", "all but one"])
def test_filters_that_do_not_hear_a_loud_pixel_do_not_vouch_for_the_others(backend, deaf):
    x, weights, bias = RAGGED.random_inputs()
    x[:, 2, 0, 0], weights[deaf, 2] = 1e8, 0
    out, right = (
        ragged_plan().run(x, weights, bias, backend=backend),
        RAGGED.reference(x, weights, bias),
    )
    assert relative_error(out[:, :, 3:], right[:, :, 3:], axis=(0, 2, 3)).max() < 3e-7


def test_a_nearly_dead_filter_does_not_vouch_for_the_others(backend):
    x, weights, bias = RAGGED.random_inputs()
    x[:, :, 3:8, 3:6], weights[7] = 0, weights[7] * 1e-38
    out = ragged_plan().run(x, weights, 0 * bias, backend=backend)
    assert not out[:, :, 5, 4].any()


def test_windows_of_zeros_give_just_the_bias(backend):
    x, weights, bias = RAGGED.random_inputs()
    x[0, :, :6], x[1] = 0, 0
    out = ragged_plan().run(x, weights, bias, backend=backend)
    assert (out[0, :, :4] == bias[:, None, None]).all()
    assert (out[1] == bias[:, None, None]).all()
    assert relative_error(out, RAGGED.reference(x, weights, bias)) < 3e-7


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("operand", [0, 1])
def test_infinities_and_nans_reach_only_their_own_sums(backend, operand):
    inputs = RAGGED.random_inputs()
    inputs[0][1, 3] = 0
    inputs[operand][0, 1, 4, 2], inputs[operand][1, 3, 0, 0] = np.inf, -np.inf
    inputs[operand][1, 0, 2, 1] = np.nan if operand == 0 else 0
    right = RAGGED.reference(*inputs)
    assert np.isinf(right).any() and np.isnan(right).any() and np.isfinite(right).any()
    out = ragged_plan().run(*inputs, backend=backend)
    np.testing.assert_allclose(out, right, rtol=1e-5, atol=1e-5)


def last_launch(observe, x, weights, bias):
    seen = []

    def visit(launch):
        if launch.entry.expression == "fourier_back":
            seen.append(observe(launch))
        on_simulator.run(launch)

    ragged_plan().execute([x, weights, bias], "sim", visit)
    return seen[0]


def test_only_quiet_data_takes_the_plain_sums():
    """They are slow, and would hide any fault in the transforms."""
    x, weights, bias = RAGGED.random_inputs()
    weights_read = []
    for factor in 1, 0, 1e-6:
        uneven = np.concatenate([np.float32(factor) * x[:, :, :6], x[:, :, 6:]], axis=2)
        _, _, read, *_ = last_launch(profile.measure, uneven, weights, bias).loads.values()
        weights_read.append(read > 0)
    assert weights_read == [False, False, True]


def test_the_plain_sums_are_free_of_races():
    x, weights, bias = RAGGED.random_inputs()
    x[0, :, :6], x[1, 0, 4, 4] = 0, 1e9
    assert not last_launch(sanitizing.run, x, weights, bias).sanitizer.findings()


def test_which_layers_are_offered_it():
    def is_offered(layer, card=cards.H100):
        return FILE in dict(shortlist(layer, card))

    alexnet = WORKLOADS["alexnet-5x5"]
    assert is_offered(alexnet) and is_offered(alexnet, A100)
    assert is_offered(TensorLayer.of(WIDE.resized(R=11, S=11), precision="tf32"))
    assert not is_offered(alexnet, T4)
    assert not is_offered(TensorLayer.of(WIDE, precision="tf32", channels_last=True))
    for change in {"stride": 2}, {"dtype": "float64"}, {"groups": 32, "K": 128}, {"N": 1}:
        assert not is_offered(alexnet.resized(**change))
    assert not any(is_offered(WORKLOADS[name]) for name in FLOAT32_LAYERS)


@pytest.mark.parametrize("images", [64, 512, 4096])
def test_its_scratch_memory_is_bounded(images):
    layer = WORKLOADS["alexnet-5x5"].with_batch(images)
    choices = [choice for _, choice in fourier_choice.candidates(layer, cards.H100)]
    assert bool(choices) == (images < 4096)
    for choice in choices:
        assert 4 * sum(plan_of(choice, layer).scratch.values()) <= 1 << 30


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        (RAGGED, {"ROWS": 22}, "ROWS and COLS"),
        (RAGGED, {"ROWS": 4}, "whole window"),
        (RAGGED, {"BLOCK_TILES": 16, "BLOCK_FILTERS": 16}, "BLOCK_TILES"),
        (RAGGED.resized(stride=2), {}, "stride 1"),
        (RAGGED.resized(K=7), {}, "filters"),
    ],
)
def test_impossible_tilings_are_refused(layer, options, message):
    with pytest.raises(HalolabError, match=message):
        library_plan(FILE, layer, **options)


@pytest.mark.gpu
def test_conv2d_uses_it_and_is_as_exact_as_cudnn(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("HALOLAB_AUTOTUNE", "0")
    if cards.of(0).capability < 80:
        pytest.skip("This card is not offered it.")
    assert running.choose(WIDE, 0)[0] == FILE
    for change in (np.asarray, np.abs, lambda array: array * np.float32(1e-17)):
        x, weights, bias = (torch.tensor(change(array)).cuda() for array in WIDE.random_inputs())
        bias *= abs(x).mean()
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            right = torch.conv2d(x.double(), weights.double(), bias.double(), padding=WIDE.padding)
            theirs = torch.conv2d(x, weights, bias, padding=WIDE.padding)
        ours = conv2d(x, weights, padding=WIDE.padding, bias=bias)
        assert (ours - right).norm() < 3 * (theirs - right).norm()
    halves = conv2d(x, weights, padding=WIDE.padding, bias=bias, devices=[0, 0])
    assert torch.equal(halves, ours)


@pytest.mark.gpu
def test_tuning_passes_over_a_kernel_whose_scratch_does_not_fit(monkeypatch):
    class Greedy(Executable):
        def __init__(self, plan):
            super().__init__(plan)
            self.scratch_bytes = 1 << 42 if plan.file == FILE else self.scratch_bytes

    layer = WIDE.with_batch(23)
    transforming, *_, summing = shortlist(layer, A100)
    assert transforming[0] == FILE
    monkeypatch.setattr(tuning, "Executable", Greedy)
    monkeypatch.setattr(tuning, "shortlist", lambda layer, card: [transforming, summing])
    assert tuning.on_device(layer, 0) == summing

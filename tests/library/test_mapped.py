"""Hopper's kernels for channels-last layers, and the early start of the library's kernels."""

from dataclasses import replace

import numpy as np
import pytest

from halolab import conv2d
from halolab.compiling import nvrtc, toolchain
from halolab.library import recipes
from halolab.library.candidate import Candidate
from halolab.library.executable import Executable
from halolab.library.kernel_files import plan_of
from halolab.library.mapped import choice, filter_gradient
from halolab.library.mapped.launch import FILE
from halolab.library.mapped.tiling import InputMode
from halolab.library.shortlist import shortlist
from halolab.problems.gradients import GradientByFilter
from halolab.problems.layer import Layer
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime import cards

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")
needs_nvrtc = pytest.mark.skipif(toolchain.selected() is not nvrtc, reason="needs NVRTC")

FUSED = {"bias": True, "residual": True, "activation": "relu"}
PRECISIONS = {"float32": "tf32", "float16": "float16", "bfloat16": "bfloat16"}
LAYERS = {
    InputMode.POINTWISE: Layer(5, 136, 200, 23, 19, 1, 1),
    InputMode.IM2COL: Layer(7, 40, 72, 23, 19, 3, 2, (2, 3), (1, 2), (1, 2)),
    InputMode.HALO: Layer(3, 72, 40, 23, 19, 3, 2, (2, 1), (1, 2), (1, 2)),
    InputMode.GATHER: Layer(3, 3, 72, 37, 40, 5, 3, (1, 2), (1, 2), (2, 1)),
}
STRIDED_HALOS = [
    ("float16", Layer(3, 16, 40, 23, 36, 3, 4, (1, 2), (1, 3), (1, 2))),
    ("bfloat16", Layer(3, 16, 72, 23, 39, 2, 5, (2, 3), (1, 1), (2, 1))),
    ("float32", Layer(3, 8, 40, 23, 36, 3, 3, (2, 4), (0, 2))),
    ("float16", Layer(2, 32, 64, 30, 34, 3, 3, 2, 1)),
]
SMALL_HOPPER = replace(cards.H100, processors=3)  # on which blocks take many turns


def last(layer, dtype, **settings):
    forms = {"precision": PRECISIONS[dtype], "dtype": dtype, "channels_last": True}
    return TensorLayer.of(layer, **forms | settings)


def tilings(layer, mode, card=SMALL_HOPPER):
    return [choice.candidate(cut) for cut in choice.ranked(layer, card) if cut.mode == mode]


@pytest.fixture
def cupy():
    if not cards.of_device(0).has_wgmma:
        pytest.skip("This card is no Hopper.")
    return pytest.importorskip("cupy")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("mode", LAYERS, ids=lambda mode: mode.name)
def test_whole_numbers_are_exact_and_an_infinity_keeps_to_its_windows(cupy, mode, dtype):
    epilogue = {} if dtype == "float16" else FUSED
    in_order = mode != InputMode.GATHER or dtype != "bfloat16"
    layer, rng = (
        last(LAYERS[mode], dtype, weights_last=in_order, **epilogue),
        np.random.default_rng(0),
    )
    inputs = [rng.integers(-1, 2, shape).astype(float) for shape in layer.input_shapes]
    inputs[0][0, 3, 4, 0], inputs[0][1, 5, 6, -1], inputs[0][-1, -1, -1, -1] = (
        np.inf,
        np.nan,
        np.inf,
    )
    inputs[1][5, 0, 0, 0] = np.nan
    right = layer.reference(*inputs)
    first, *_, worst = tilings(layer, mode)
    for tiling in first, worst:
        out = plan_of(tiling, layer).run(*inputs, backend="gpu")
        np.testing.assert_array_equal(out.astype(float), right)


def check_exactly(problem, candidates):
    """On whole numbers, with an infinity and a NaN in x."""
    rng = np.random.default_rng(0)
    inputs = [rng.integers(-1, 2, shape).astype(float) for shape in problem.input_shapes]
    inputs[0][0, 3, 4, 0], inputs[0][-1, -1, -1, -1] = np.nan, np.inf
    right = problem.reference(*inputs)
    assert candidates
    for chosen in candidates:
        out = plan_of(chosen, problem).run(*inputs, backend="gpu")
        np.testing.assert_array_equal(out.astype(float), right)


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "layer"), STRIDED_HALOS, ids=str)
def test_a_halos_row_holds_a_strides_pixels(cupy, dtype, layer):
    layer = last(layer, dtype)
    check_exactly(layer, tilings(layer, InputMode.HALO)[:1])


@pytest.mark.parametrize("change", [{"W": 37}, {"C": 8}, {"C": 48}], ids=str)
def test_a_stride_has_no_halo_if_its_pixels_do_not_fill_rows_evenly(change):
    layer = last(STRIDED_HALOS[0][1], "float16")
    assert tilings(layer, InputMode.HALO)
    assert not tilings(layer.resized(**change), InputMode.HALO)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("mode", list(LAYERS)[:3], ids=lambda mode: mode.name)
def test_every_shape_of_filter_gradient_is_exact(cupy, mode, dtype):
    problem = GradientByFilter(last(LAYERS[mode], dtype))
    card = cards.H100 if mode == InputMode.IM2COL else SMALL_HOPPER  # many parts, or few
    check_exactly(problem, filter_gradient.candidates(problem, card))


@needs_nvrtc
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_filter_gradient_assembles(dtype):
    problem = GradientByFilter(last(LAYERS[InputMode.POINTWISE], dtype))
    chosen = shortlist(problem, cards.H100)[0]
    assert chosen.file == filter_gradient.FILE
    assert plan_of(chosen, problem).resources().spill_bytes == 0


@pytest.mark.gpu
@pytest.mark.parametrize("mode", [InputMode.POINTWISE, InputMode.GATHER, None])
def test_the_copy_engine_rounds_to_tf32(cupy, mode):
    """Cutting the bits off one operand would give 5e-4."""
    layer = last(LAYERS[mode or InputMode.POINTWISE], "float32", K=64)
    unpacked = Candidate("tensor_cores/layer.cu", {"WGMMA": 1, "PRODUCER": 1, "PACKED": 0})
    inputs = layer.random_inputs()
    chosen = unpacked if mode is None else tilings(layer, mode)[0]
    out, right = plan_of(chosen, layer).run(*inputs, backend="gpu"), layer.reference(*inputs)
    assert np.linalg.norm(out - right) < 3.5e-4 * np.linalg.norm(right)


@pytest.mark.gpu
@pytest.mark.parametrize("captured", [False, True])
def test_a_kernel_that_starts_early_sees_the_last_ones_output(cupy, captured):
    """Each call adds one, by its bias, and moves the channels along. They take turns at memory."""
    layer = last(Layer(8, 64, 64, 28, 28, 1, 1, bias=True), "float32")
    packs = Candidate("tensor_cores/layer.cu", {"PARTS": 2})
    choices = tilings(layer, InputMode.POINTWISE, cards.of_device(0))[0], packs
    runs = [Executable(recipes.recipe_of(plan_of(chosen, layer))) for chosen in choices]
    start = np.random.default_rng(0).integers(-99, 99, layer.output_shape).astype("f4")
    weights, bias = cupy.asarray(np.roll(np.eye(64, dtype="f4"), 1, 0)), cupy.ones(64, "f4")
    x, out = cupy.asarray(start), cupy.zeros(start.shape, "f4")
    scratch = cupy.cuda.alloc(runs[1].scratch_bytes)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        if captured:
            stream.begin_capture()
        for call in range(200):
            addresses = [array.data.ptr for array in (x, weights, bias, out)]
            runs[call % 5 // 3].enqueue(addresses, scratch.ptr, stream)
            x, out = out, x
        if captured:
            graph = stream.end_capture()
            graph.launch(stream)
        np.testing.assert_array_equal(x.get(), np.roll(start, 200, 3) + 200)


@pytest.mark.gpu
def test_conv2d_gives_a_map_each_calls_own_arrays(cupy, monkeypatch):
    monkeypatch.setenv("HALOLAB_AUTOTUNE", "0")
    layer = last(Layer(9, 64, 128, 31, 29, 1, 1, **FUSED), "float16")
    assert shortlist(layer, cards.of_device(0))[0].file == FILE
    kept = []
    for seed, devices in enumerate([None, None, [0, 0]]):
        inputs = layer.random_inputs(seed)
        kept += (a.transpose(0, 3, 1, 2) if a.ndim > 1 else a for a in map(cupy.asarray, inputs))
        x, weights, bias, residual = kept[-4:]
        settings = {"bias": bias, "residual": residual, "activation": "relu", "devices": devices}
        out = conv2d(x, weights, precision="float16", **settings).get().transpose(0, 2, 3, 1)
        np.testing.assert_allclose(out, layer.reference(*inputs), rtol=1e-3, atol=1e-3)


@needs_nvrtc
@pytest.mark.sweep(keep=2)
@pytest.mark.parametrize("mode", LAYERS, ids=lambda mode: mode.name)
def test_each_mode_assembles(mode):
    layer = last(LAYERS[mode], list(PRECISIONS)[mode % 3], **FUSED)
    plan = plan_of(tilings(layer, mode)[0], layer)
    assert plan.resources().spill_bytes <= 32
    assert all(map(recipes.may_start_early, plan.rehearse().launches()))


@needs_nvrtc
@pytest.mark.parametrize(
    ("file", "options", "is_early"),
    [("tensor_cores/layer.cu", {"PARTS": 2}, True), ("cuda_cores/jam.cu", {}, False)],
)
def test_only_a_kernel_that_waits_starts_early(file, options, is_early):
    plan = plan_of(Candidate(file, options), LAYERS[InputMode.HALO].resized(**FUSED))
    assert set(map(recipes.may_start_early, plan.rehearse().launches())) == {is_early}


@pytest.mark.parametrize(
    "change",
    [
        {"channels_last": False},
        {"weights_last": False},
        {"groups": 2},
        {"K": 42},
        {"C": 70},
        {"precision": "float16"},
        {"stride": 9},
        {"padding": 128, "stride": 2},
    ],
    ids=str,
)
def test_layers_that_no_map_can_describe(change):
    layer = last(LAYERS[InputMode.HALO], "float32")
    assert choice.ranked(layer, cards.H100)
    assert not choice.ranked(layer.resized(**change), cards.H100)
    assert filter_gradient.candidates(GradientByFilter(layer), cards.H100)
    assert not filter_gradient.candidates(GradientByFilter(layer.resized(**change)), cards.H100)


def test_other_cards_do_not_get_it():
    layer = last(LAYERS[InputMode.POINTWISE], "float16")
    assert FILE in dict(shortlist(layer, cards.H100))
    assert FILE not in dict(shortlist(layer, cards.card_named("A100")))

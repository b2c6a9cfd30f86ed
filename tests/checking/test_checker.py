import numpy as np
import pytest
from scipy import ndimage

import halolab
from halolab import HalolabError, check, lab
from halolab.checking import cases
from halolab.compiling import finding
from halolab.runtime import on_gpu


@pytest.fixture
def edited(write):
    """Launch code for a course kernel in which one piece of text has been replaced."""

    def launcher(file, old="", new="", round_up=15, backend="sim"):
        text = finding.find(file).read_text()
        assert old in text
        path = write(text.replace(old, new) if old else text)

        def run(x, weights):
            module = halolab.load(
                path, {"RADIUS": len(weights) // 2, "TILE": 16 if x.ndim == 2 else 256}, backend
            )
            out = np.empty_like(x)
            kernel = module.get_function(module.kernel_names[0])
            if x.ndim == 1:
                kernel((len(x) + 255) // 256, 256, (x, weights, out, len(x)))
            else:
                kernel(
                    [max(1, (n + round_up) // 16) for n in x.shape[::-1]],
                    (16, 16),
                    (x, weights, out, *x.shape),
                )
            return out

        return run

    return launcher


TILE, SHARED = "2d/output_tile.cu", "1d/shared.cu"
IN_HALO = "(tile_row < RADIUS || tile_row >= TILE + RADIUS) {} (tile_col < RADIUS || tile_col >= TILE + RADIUS)"


@pytest.mark.parametrize(("file", "problem"), [(TILE, "2d"), (SHARED, "1d")])
def test_a_right_kernel_passes(edited, backend, file, problem):
    report = check(edited(file, backend=backend), problem)
    assert (report.passed, report.findings, report.case) == (True, [], None)


@pytest.mark.parametrize(
    ("file", "old", "new", "pattern", "words"),
    [
        (
            TILE,
            "filter[r * TAPS + s]",
            "filter[TAPS * TAPS - 1 - r * TAPS - s]",
            "flipped-filter",
            "both axes",
        ),
        (
            TILE,
            "filter[r * TAPS + s]",
            "filter[(TAPS - 1 - r) * TAPS + s]",
            "flipped-filter",
            "top to bottom",
        ),
        (SHARED, "filter[tap]", "filter[TAPS - 1 - tap]", "flipped-filter", "flipped."),
        (TILE, "filter[r * TAPS + s]", "filter[s * TAPS + r]", "transposed-filter", "swapped"),
        (TILE, "first_col - RADIUS", "first_col + 1 - RADIUS", "shifted", "left by 1"),
        (SHARED, "first_out - RADIUS", "first_out - 1 - RADIUS", "shifted", "right by 1"),
        (TILE, "in_col >= 0", "in_col > 0", "edges", "Ghost cells"),
        (SHARED, ": 0.0f", ": in[0]", "edges", "Ghost cells"),
        (TILE, "= inside ?", f"= inside && !({IN_HALO.format('||')}) ?", "tile-seams", "every 16"),
        (TILE, "= inside ?", f"= inside && !({IN_HALO.format('&&')}) ?", "tile-corners", "corners"),
        (TILE, "= inside ?", "= inside && tile_row >= RADIUS ?", "tile-seams", "every 16 rows."),
        (SHARED, "(in_i >= 0 &&", "(tile_i >= RADIUS &&", "tile-seams", "every 256"),
        (TILE, "out_col >= width", "out_col >= width - 1", "never-written", "never written"),
    ],
)
def test_patterns(edited, file, old, new, pattern, words):
    report = check(edited(file, old, new), file[:2])
    assert (report.passed, report.pattern) == (False, pattern)
    assert words in repr(report)
    assert ("#" in repr(report) or "everywhere" in repr(report)) and len(repr(report)) < 3000


def test_the_smallest_failing_case_is_reported(edited):
    report = check(edited(TILE, round_up=0), "2d", 3)
    assert (report.pattern, {report.case.height, report.case.width}) == ("never-written", {1, 35})


def test_right_values_do_not_excuse_a_race(edited):
    report = check(edited(TILE, "__syncthreads();", ""), "2d")
    assert not report.passed
    assert {finding.kind for finding in report.findings} == {"race"}
    assert "luck" in repr(report)


def test_a_faulty_kernel_never_reaches_the_gpu(edited, monkeypatch):
    launched = []
    monkeypatch.setattr("halolab.runtime.backend.choose", lambda backend=None: "gpu")
    monkeypatch.setattr(on_gpu, "current_device", lambda: 0)
    monkeypatch.setattr(on_gpu, "run", launched.append)
    monkeypatch.setattr("halolab.runtime.capability.of_this_gpu", lambda: 90)
    assert check(edited(TILE, "in_row >= 0 && ", ""), "2d").findings[0].kind == "out-of-bounds"
    assert (
        check(edited(SHARED, "tile_i += TILE", "tile_i += n / 9999"), "1d").findings[0].kind
        == "endless-loop"
    )
    assert launched == []
    assert "failed on the GPU" in repr(check(edited(SHARED), "1d", 3))  # this "GPU" writes nothing
    assert launched


def layer_of(x, weights, **settings):
    (N, C, H, W), (K, _, R, S) = x.shape, weights.shape
    return lab.Layer(N, C, K, H, W, R, S, **settings)


def test_a_right_layer_kernel_passes():
    def run(x, weights):
        return lab.plan("nchw/shared_tile.cu", layer_of(x, weights, stride=2)).run(x, weights)

    report = check(run, "nchw", 2, stride=2)
    assert (report.passed, report.note) == (True, "")


@pytest.mark.parametrize("same", [False, True])
def test_layers_with_either_padding(same):
    def run(x, weights):
        layer = layer_of(x, weights, padding=same * (weights.shape[-1] // 2))
        return layer.reference(x, weights)

    assert check(run, "nchw", [1, 3]).passed
    assert check(run, "nchw", 3, padding=1).passed == same


@pytest.mark.parametrize(
    ("spoil", "pattern"),
    [
        (lambda x, w: (x[[0] * len(x)], w), "first-image-only"),
        (lambda x, w: (x, w[[0] * len(w)]), "first-channel-only"),
        (lambda x, w: (x[:, [0] * x.shape[1]], w), "first-channel-only"),
        (lambda x, w: (x[:, :1], w[:, :1]), "first-channel-only"),
        (lambda x, w: (x[:, -1:], w[:, -1:]), "last-channel-only"),
        (lambda x, w: (x, w[..., ::-1, ::-1]), "flipped-filter"),
    ],
)
def test_layer_patterns(spoil, pattern):
    report = check(lambda x, w: layer_of(*spoil(x, w)).reference(*spoil(x, w)), "nchw")
    assert report.pattern == pattern


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda x, w: None, "returned NoneType"),
        (lambda x, w: ndimage.correlate(x, w, mode="constant").T, "Height and width are swapped"),
        (lambda x, w: 1 // 0, "ZeroDivisionError"),
        (lambda x, w: x * np.nan, "is nan"),
    ],
)
def test_mistakes_in_the_launch_code(run, words):
    report = check(run, "2d")
    assert not report.passed
    assert words in repr(report)


def test_filter_sizes_can_be_restricted():
    seen = set()
    check(
        lambda x, w: seen.add(w.shape) or ndimage.correlate(x, w, mode="constant"),
        "2d",
        filter_sizes=9,
    )
    assert seen == {(9, 9)}


def test_the_shapes_are_awkward():
    sides = {problem.output_shape for problem in cases.images([5])}
    assert {(15, 17), (16, 16), (17, 15), (31, 33), (1, 1)} <= sides
    assert any(p.N > 1 and p.C > 1 and p.K > 1 and p.H != p.W for p in cases.layers([3]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.add, "4d"), "problem must be"),
        ((3, "1d"), "run must be"),
        ((np.add, "1d", 4), "4 is not one"),
        ((np.add, "1d", []), "at least one"),
    ],
)
def test_bad_requests(arguments, message):
    run = (lambda x, w: x) if callable(arguments[0]) else arguments[0]
    with pytest.raises(HalolabError, match=message):
        check(run, *arguments[1:])

"""The library's own kernels for few filters in a group, and for filters of any shape."""

import numpy as np
import pytest

from halolab import correlate
from halolab.library.candidate import Candidate
from halolab.library.direct import choice as direct_choice
from halolab.library.kernel_files import plan_of
from halolab.problems.filtering import Filtering, SignalFiltering
from halolab.problems.tensor_layer import TensorLayer


def random_layer(seed):
    rng = np.random.default_rng(seed)

    def pick(*values, size=None):
        return rng.choice(values, size).tolist()

    groups, (R, S) = pick(1, 3, 8, 36, 40), pick(1, 2, 3, 3, 5, size=2)
    channels, filters = (1, 1) if seed % 3 == 0 else pick(1, 2, 3, 4, 6, size=2)
    stride, dilation = pick(1, 1, 2, 5, size=2), pick(1, 1, 3, size=2)
    H, W = ((n - 1) * d + int(rng.integers(1, 14)) for n, d in zip((R, S), dilation, strict=True))
    sizes = pick(1, 3), groups * channels, groups * filters, H, W, R, S
    settings = stride, pick(0, 1, 3, size=2), dilation, groups, pick("float32", "float16")
    forms = {"channels_last": seed % 4 != 1, "weights_last": pick(True, False)}
    return TensorLayer(*sizes, *settings, bias=pick(True, False), precision="float16", **forms)


@pytest.mark.sweep(keep=3)
@pytest.mark.parametrize("number", range(16))
def test_few_filters_is_right_and_clean(backend, number):
    layer = random_layer(number)
    choices = direct_choice.candidates(layer, 1 if number % 2 else 132)
    for chosen in choices if backend == "gpu" else [choices[number % len(choices)]]:
        plan = plan_of(chosen, layer)
        plan.verify(backend)
        assert backend == "gpu" or plan.sanitize() == []


@pytest.mark.parametrize("lanes", [2, 64])  # the second has too many weights to stage
def test_a_filter_too_large_to_unroll(backend, lanes):
    layer = TensorLayer(1, 8, 8, 4, 9, 13, 13, padding=6, groups=8, channels_last=True)
    chosen = Candidate("direct/few_filters.cu", {"COLS": 5, "GROUPS": 4, "LANES": lanes})
    plan_of(chosen, layer).verify(backend)


@pytest.mark.sweep(keep=3)
@pytest.mark.parametrize(
    "problem",
    [
        Filtering(37, 140, 4, 4),
        Filtering(9, 131, 2, 5),
        Filtering(40, 540, 6, 7),  # has blocks with no ghost cells
        Filtering(40, 24, 31, 1),
        Filtering(3, 60, 1, 30),
        Filtering(9, 20, 12, 14),
        SignalFiltering(1301, 4),
        SignalFiltering(3, 10),
    ],
    ids=repr,
)
def test_any_filter_is_right_and_clean(backend, problem):
    plan = plan_of(Candidate("direct/any_filter.cu", {}), problem)
    plan.verify(backend)
    assert backend == "gpu" or plan.sanitize() == []


def test_a_nan_reaches_only_the_outputs_whose_window_holds_it(backend, monkeypatch):
    monkeypatch.setenv("HALOLAB_BACKEND", backend)
    x = np.ones((12, 16), "f4")
    x[5, 7] = np.nan
    spoiled = np.argwhere(np.isnan(correlate(x, np.ones((2, 4), "f4"))))
    assert spoiled.tolist() == [[row, col] for row in (5, 6) for col in (6, 7, 8, 9)]

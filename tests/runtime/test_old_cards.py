"""A GPU that lacks a kernel's instructions: the simulator runs it, and times are not live."""

import warnings

import numpy as np
import pytest

import halolab
from halolab import lab
from halolab.compiling import nvrtc, toolchain
from halolab.measuring import timing
from halolab.problems.half_problems import HalfImage
from halolab.problems.tensor_layer import TensorLayer
from halolab.runtime import backend, capability, on_gpu

LAYER = TensorLayer(1, 8, 6, 5, 7, 3, 2, dtype="float16", precision="float16", channels_last=True)
TF32 = """#include <mma.h>
__global__ void k(float* x) { x[0] = nvcuda::wmma::__float_to_tf32(x[0]); }"""


@pytest.fixture
def card(monkeypatch):
    """Pretend to have a GPU of some capability. Gives the list of launches that reach it."""
    if toolchain.selected() is not nvrtc:
        pytest.skip("a GPU comes with NVRTC")

    def install(has):
        if has < 75 and nvrtc.version() >= (13, 0):
            pytest.skip("only CUDA 12 still targets this card")
        reached = []
        monkeypatch.setenv("HALOLAB_BACKEND", "gpu")
        monkeypatch.setattr(backend, "gpu_availability", lambda: backend.Availability(True, ""))
        monkeypatch.setattr(capability, "of_this_gpu", lambda: has)
        monkeypatch.setattr(on_gpu, "current_device", lambda: 0)
        monkeypatch.setattr(on_gpu, "run", reached.append)
        monkeypatch.setattr(timing, "measure", lambda *_: pytest.fail("timed live"))
        return reached

    return install


@pytest.mark.parametrize(
    ("has", "name", "words"),
    [
        (61, "wmma", "capability 6.1, and the code needs 7.0 for what it uses of CUDA"),
        (75, "mma", "capability 7.5, and the code needs 8.0 for .*m16n8k16"),
        (75, "async_copies", "needs 8.0"),
    ],
)
def test_the_simulator_stands_in(card, has, name, words):
    reached = card(has)
    with pytest.warns(UserWarning, match=f"too old for layer_{name}.*{words}.*on the simulator"):
        lab.plan(f"tensor/{name}.cu", LAYER).verify()
    assert reached == []


@pytest.mark.parametrize(
    ("has", "name", "problem"),
    [(61, "half2", HalfImage(4, 6, 1)), (75, "wmma", LAYER), (86, "async_copies", LAYER)],
)
def test_a_card_that_has_the_instructions_runs_them(card, has, name, problem):
    reached = card(has)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        lab.plan(f"tensor/{name}.cu", problem).run(*problem.random_inputs())
    assert len(reached) == 1


def test_a_learners_own_kernel_needs_no_declaration(card, write):
    reached, x = card(75), np.float32([1 + 2**-10 + 2**-12])
    with pytest.warns(UserWarning, match="needs 8.0 for what it uses of CUDA"):
        halolab.load(write(TF32)).get_function("k")(1, 1, (x,))
    assert (reached, x[0]) == ([], 1 + 2**-10)


def test_one_kernel_that_is_too_new_keeps_a_whole_comparison_off_the_card(card):
    card(75)
    plans = {name: lab.plan(f"tensor/{name}.cu", LAYER) for name in ("wmma", "mma")}
    with pytest.warns(UserWarning, match="too old for layer_mma.*recorded or estimated"):
        times = lab.time(plans | {"copy": lab.device_copy(2**26)})
    assert not any(each.live for each in times)
    assert times["mma"].estimated and "recorded" in times["copy"].origin


def test_a_wrong_kernel_gets_no_time_although_the_card_cannot_check_it(card):
    card(75)

    def run(x, weights, problem):
        out = np.zeros(problem.output_shape, np.float16)
        kernel = halolab.load("tensor/mma.cu", problem.defines).get_function("layer_mma")
        kernel(1, 128, (x, -weights, out))
        return out

    with pytest.warns(UserWarning), pytest.raises(halolab.HalolabError, match="is wrong"):
        lab.time({"mine": lab.plan(run, LAYER)})

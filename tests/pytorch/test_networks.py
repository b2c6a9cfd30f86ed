"""The check of a whole network, and that compiling one runs none of it. All on the CPU."""

import sys
from types import SimpleNamespace

import pytest

from halolab import HalolabError
from halolab.measuring import networks
from halolab.measuring.network_work import INFERENCE, TRAINING, NetworkWork

torch = pytest.importorskip("torch")
BATCH = 6, 3, 11, 9


def small(depth):
    nn, layers = torch.nn, []
    for channels in [3] + [8] * (int(depth) - 1):
        layers += [nn.Conv2d(channels, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(8 * 11 * 9, 10))


@pytest.fixture(autouse=True)
def models(monkeypatch):
    """A network's name is its depth."""
    stand_in = SimpleNamespace(models=SimpleNamespace(get_model=small))
    monkeypatch.setitem(sys.modules, "torchvision", stand_in)


@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
@pytest.mark.parametrize(
    "fault", [lambda g: g.flip(3), lambda g: 0.7 * g, lambda g: g * float("nan")]
)
def test_one_wrong_gradient_among_many_is_found(precision, fault):
    work = NetworkWork("8", TRAINING, precision, BATCH)
    model, x = work.model_and_batch("cpu")
    before, expected = model[1].bias.clone(), work.reference(model, x)
    assert 0 < work.checked_error("It", work.results(model, x), expected) < 0.15
    assert torch.allclose(model[1].bias, before, atol=1e-6)
    model[9].weight.register_hook(fault)
    with pytest.raises(HalolabError, match="It is wrong: 9's gradient differs"):
        work.checked_error("It", work.results(model, x), expected)


def test_a_wrong_output_is_found():
    work = NetworkWork("3", INFERENCE, "tf32", BATCH)
    run = networks.NetworkRun(networks.EAGER, work, "cpu")
    assert 0 < run.checked_error() < 1e-5
    run.compile()[0].get_submodule("3").weight.data[2, 5] *= -1
    with pytest.raises(HalolabError, match="eager is wrong: the output differs"):
        run.checked_error()


@pytest.mark.slow
@pytest.mark.parametrize("work", [INFERENCE, TRAINING])
def test_all_is_compiled_before_any_of_it_runs(work, monkeypatch):
    from functorch.compile import make_boxed_func
    from torch._dynamo.backends.common import aot_autograd

    events = []

    def compiler(graph, inputs):
        events.append("compile")
        return make_boxed_func(lambda *given: (events.append("run"), graph(*given))[1])

    monkeypatch.setattr("torch._inductor.compile", aot_autograd(fw_compiler=compiler))
    run = networks.NetworkRun(networks.COMPILED, NetworkWork("2", work, "tf32", BATCH), "cpu")
    graphs = 2 if work == TRAINING else 1
    run.compile()
    assert events == ["compile"] * graphs
    assert run.checked_error() < 1e-4
    assert events == ["compile"] * graphs + ["run"] * graphs

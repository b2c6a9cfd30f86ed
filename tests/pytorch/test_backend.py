"""`torch.compile(model, backend="halolab")`. Inductor is slow to compile, so few cases use it."""

import copy
import os
import tomllib
from importlib.metadata import EntryPoint

import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import halolab
from halolab import HalolabError
from halolab.library import running
from halolab.pytorch import graphs, preparing
from paths import ROOT

POINTS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]
BACKEND = EntryPoint("halolab", POINTS["torch_dynamo_backends"]["halolab"], "").load()
both_ways = pytest.mark.parametrize("inductor", [False, True], ids=["as it is", "inductor"])


class Block(nn.Module):
    """A residual block with a projection, written in place as torchvision's are."""

    def __init__(self):
        super().__init__()
        self.first, self.side = (
            nn.Conv2d(4, 8, (3, 2), 2, (1, 0)),
            nn.Conv2d(4, 8, 1, 2, bias=False),
        )
        self.second = nn.Conv2d(8, 8, 3, padding=1, bias=False)
        self.norms = nn.ModuleList(nn.BatchNorm2d(8, affine=i != 1) for i in range(3))
        for tensor in self.norms.state_dict().values():
            if tensor.is_floating_point():
                tensor.uniform_(0.5, 2)

    def forward(self, x):
        out = self.norms[0](self.first(x)).relu_()
        out = self.norms[1](self.second(out))
        out += self.norms[2](self.side(x))
        return out.relu_()


@pytest.fixture(autouse=True)
def fresh():
    """Inductor's search for the processor's vector instructions would take half a minute."""
    torch.compiler.reset()
    with torch._inductor.config.patch({"compile_threads": 1, "cpp.vec_isa_ok": False}):
        yield


@pytest.fixture
def ran(monkeypatch):
    """The problems that reach the library. With this, no call takes a shortcut."""
    problems, runnable = [], running.runnable
    monkeypatch.setattr(running.shortcuts, "take", lambda *given: None)
    monkeypatch.setattr(running, "runnable", lambda p, on: problems.append(p) or runnable(p, on))
    return problems


@pytest.fixture
def announced(monkeypatch):
    problems = []
    preparing._prepare_once.cache_clear()
    monkeypatch.setattr(preparing, "_compile", lambda found, device: problems.extend(found))
    return problems


def compiled(model, inductor=False, dynamic=None, **options):
    options = {"inductor": inductor, **options}
    return torch.compile(model, backend=BACKEND, dynamic=dynamic, options=options)


def batch(device, images=2):
    return torch.randn(images, 4, 7, 6, device=device)


def allow_tf32(device, allowed=True):
    """The `device` fixture puts this back."""
    if device == "cuda":
        torch.backends.cudnn.allow_tf32 = allowed
    else:
        torch.backends.mkldnn.conv.fp32_precision = "tf32" if allowed else "ieee"


def assert_agrees(found, right, error=1e-5):
    assert found.shape == right.shape
    assert (found.double() - right).norm() <= error * right.norm() + 1e-4


def assert_right(fast, model, x, error=1e-5):
    right = copy.deepcopy(model).double()(x.double())
    assert_agrees(fast(x), right, error)


def epilogues(problems):
    return sorted((each.bias, each.residual, each.activation or "") for each in problems)


@pytest.mark.skipif(not os.environ.get("HALOLAB_REQUIRE_PYTORCH"), reason="needs a fresh install")
def test_it_is_found_by_name(device, ran):
    model = nn.Conv2d(4, 8, 1, 2, bias=False).to(device)
    assert_right(torch.compile(model, backend="halolab"), model, batch(device))
    assert len(ran) == 1


@both_ways
@torch.no_grad()
def test_a_block_is_three_calls_and_is_never_stale(device, inductor, ran):
    model, x = Block().to(device).eval(), batch(device)
    fast = compiled(model, inductor)
    assert_right(fast, model, x)
    assert epilogues(ran) == [(True, False, ""), (True, False, "relu"), (True, True, "relu")]
    model.load_state_dict(Block().state_dict())
    assert_right(fast, model, x)
    model.first.weight.data.mul_(-2)
    model.norms[1].running_var.data.add_(3)
    assert_right(fast, model, x)
    model.second.weight.data = torch.randn_like(model.second.weight)
    for parameter in model.parameters():
        parameter.grad = torch.randn_like(parameter)
    torch.optim.SGD(model.parameters(), 0.1).step()
    assert_right(fast, model, x)
    if not inductor:
        for is_training in True, False:
            assert_right(fast, model.train(is_training), x)


@pytest.mark.parametrize(
    ("inductor", "is_training", "tf32"),
    [(False, True, False), (False, False, False), (True, True, True)],
)
def test_training(device, inductor, is_training, tf32, ran, announced):
    allow_tf32(device, tf32)
    model, x = Block().to(device).train(is_training), batch(device).requires_grad_()
    twin, wide = copy.deepcopy(model).double(), x.detach().double().requires_grad_()
    out, right = compiled(model, inductor)(x), twin(wide)
    grad, error = torch.randn_like(out), 1e-2 if tf32 else 1e-5
    out.backward(grad)
    right.backward(grad.double())
    assert out.is_contiguous()
    assert_agrees(out, right, error)
    assert_agrees(x.grad, wide.grad, error)
    gradients = (torch.cat([p.grad.flatten() for p in m.parameters()]) for m in (model, twin))
    assert_agrees(*gradients, error)
    for buffer, due in zip(model.buffers(), twin.buffers(), strict=True):
        assert_agrees(buffer, due.double(), error)
    kinds = [each.input_names for each in ran]
    assert kinds.count(("grad", "filter")) == kinds.count(("input", "grad")) == 3
    assert set(announced) == set(ran)
    assert not tf32 or all(getattr(each, "layer", each).channels_last for each in ran)


@torch.no_grad()
def test_changing_sizes_in_channels_last_under_autocast(device, ran, announced):
    model = nn.Sequential(Block(), nn.MaxPool2d(2), nn.Flatten()).to(device).eval()
    fast = compiled(model, inductor=True, dynamic=True)
    for images in 2, 3:
        with torch.autocast(device, torch.bfloat16):
            assert_right(fast, model, batch(device, images), 2e-2)
    assert {(each.dtype, each.channels_last) for each in ran} == {("bfloat16", True)}
    assert epilogues(ran[:3]) == [(True, False, ""), (True, False, "relu"), (True, True, "relu")]
    assert set(announced) == set(ran)


@torch.no_grad()
def test_a_graph_from_inductors_cache_is_still_announced(device, ran, announced, monkeypatch):
    model, x = nn.Conv2d(4, 8, 1, 2, bias=False).to(device), batch(device)
    compiled(model, inductor=True)(x)
    torch.compiler.reset()
    preparing._prepare_once.cache_clear()
    announced.clear()
    monkeypatch.setattr(preparing, "announce", None)
    assert_right(compiled(model, inductor=True), model, x)
    assert set(announced) == set(ran)


@both_ways
@torch.no_grad()
def test_the_precision_is_pytorchs_at_each_call(device, inductor, ran):
    model, x = nn.Conv2d(4, 8, 1, 2, bias=False).to(device), batch(device)
    fast = compiled(model, inductor)
    allow_tf32(device)
    assert_right(fast, model, x, 2e-3)
    allow_tf32(device, False)
    assert_right(fast, model, x)
    assert [getattr(each, "precision", None) for each in ran] == ["tf32", None]


def shared(y, x, c):
    return y.relu(), y


def changed_later(y, x, c):
    out = (y + x).relu()
    x.mul_(2)
    return out, x


def changed_through_a_view(y, x, c):
    y[:, :2].zero_()
    return (y.relu(),)


def broken(y, x, c):
    torch._dynamo.graph_break()
    return (torch.conv2d(y.relu_(), c.expand(4, 4, 1, 1).contiguous()) + x,)


NOTHING, BIAS, RESIDUAL = (False, False, ""), (True, False, ""), (False, True, "")
TAILS = {
    "shared": (shared, [NOTHING]),
    "changed later": (changed_later, [(False, True, "relu")]),
    "changed through a view": (changed_through_a_view, [NOTHING]),
    "broken": (broken, [NOTHING, RESIDUAL]),
    "doubled": (lambda y, x, c: (y + y,), [NOTHING]),
    "weighted": (lambda y, x, c: (torch.add(y, x, alpha=2),), [NOTHING]),
    "subtracted": (lambda y, x, c: (y - x,), [NOTHING]),
    "subtracted from": (lambda y, x, c: (c - y,), [NOTHING]),
    "divided into": (lambda y, x, c: (c / (y + c + 9),), [BIAS]),
    "broadcast": (lambda y, x, c: (y + x[:1],), [NOTHING]),
    "along a row": (lambda y, x, c: (y * c.flatten(),), [NOTHING]),
    "wider": (lambda y, x, c: (y + x.double(),), [NOTHING]),
    "affine": (lambda y, x, c: (c * ((y - c) / c + c),), [BIAS]),
    "scaled late": (lambda y, x, c: ((x + y) * c,), [RESIDUAL]),
    "added late": (lambda y, x, c: (y.relu() + x,), [(False, False, "relu")]),
    "transposed": (lambda y, x, c: ((x.mT + y).mT.view(-1),), [NOTHING]),
}


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.parametrize("name", TAILS)
def test_only_what_is_safe_is_fused(device, name, ran):
    tail, fused = TAILS[name]

    def function(x, weights, c):
        return tail(torch.conv2d(x, weights), x, c)

    given = [torch.randn(each, device=device) for each in [(2, 4, 4, 4), (4, 4, 1, 1), (4, 1, 1)]]
    right = function(*(each.double() for each in given))
    for found, due in zip(compiled(function)(*given), right, strict=True):
        assert_agrees(found, due)
    assert epilogues(ran) == fused


def test_code_that_reads_strides_keeps_its_layout(device):
    def function(x, weights):
        return torch.conv2d(x, weights, stride=2).as_strided((5, 4), (7, 2))

    allow_tf32(device)
    given = batch(device), torch.randn(8, 4, 1, 1, device=device)
    right = function(*(each.double() for each in given))
    assert_agrees(compiled(function, inductor=True)(*given), right, 2e-3)


def test_results_that_are_views_have_pytorchs_strides(device):
    def function(x, weights):
        return torch.conv2d(x, weights, stride=2).split(3, dim=1)

    allow_tf32(device)
    given = batch(device), torch.randn(8, 4, 1, 1, device=device, requires_grad=True)
    right = function(*(each.double() for each in given))
    for found, due in zip(compiled(function, inductor=True)(*given), right, strict=True):
        assert_agrees(found, due, 2e-3)
        assert found.stride() == due.stride()


def test_a_branch_keeps_its_layout(device):
    def function(is_on, x, weights, other):
        return torch.cond(is_on, lambda: torch.conv2d(x, weights, stride=2), lambda: other.neg())

    allow_tf32(device)
    x, weights = batch(device), torch.randn(8, 4, 1, 1, device=device)
    right = torch.conv2d(x.double(), weights.double(), stride=2)
    given = torch.tensor(True, device=device), x, weights, right.float()
    assert_agrees(compiled(function, inductor=True)(*given), right, 2e-3)


@torch.no_grad()
def test_what_stays_with_pytorch_is_named(device, ran, capsys):
    layers = nn.Conv2d(4, 8, 1, 2), nn.ReLU(), nn.ConvTranspose2d(8, 2, 2), nn.Flatten(2)
    model = nn.Sequential(*layers, nn.Conv1d(2, 2, 3)).to(device)
    with pytest.warns(UserWarning, match="stays with PyTorch, because it is transposed"):
        assert_right(compiled(model), model, batch(device))
    assert len(ran) == 1
    compiled(model, explain=True)(batch(device))
    assert capsys.readouterr().out.splitlines() == [
        "0 (2, 4, 7, 6) * (8, 4, 1, 1): halolab + bias + ReLU",
        "2 (2, 8, 4, 3) * (8, 2, 2, 2): stays with PyTorch, because it is transposed",
        "4 (2, 2, 20) * (2, 2, 3): stays with PyTorch, because it is 1D",
    ]
    with pytest.warns(UserWarning, match="a tensor is empty"):
        assert compiled(layers[0])(batch(device, 0)).shape == (0, 8, 4, 3)


@torch.no_grad()
def test_with_no_compiler_it_does_without_inductor(device, ran, monkeypatch):
    for name in "CC", "CXX":
        monkeypatch.setenv(name, "no-such-compiler")
    monkeypatch.setattr(torch._inductor, "compile", None)
    model = Block().to(device).eval()
    assert_right(torch.compile(model, backend=BACKEND), model, batch(device))
    assert len(ran) == 3


def test_a_pass_of_the_users_is_not_dropped():
    with pytest.raises(Exception, match=f"{HalolabError.__name__}: .*post_grad_custom_post_pass"):
        compiled(torch.relu, inductor=True, post_grad_custom_pre_pass=print)(torch.ones(2))


@pytest.mark.gpu
@torch.no_grad()
def test_replays_of_a_cuda_graph_see_new_weights():
    model = Block().cuda().eval()
    fast = torch.compile(model, backend=BACKEND, mode="reduce-overhead")
    for _ in range(4):
        model.first.weight.data.normal_()
        assert_right(fast, model, batch("cuda"), 3e-3)


def test_a_size_that_was_symbolic_and_is_now_fixed_is_given_as_a_number():
    """Batch norm's backward pass fixes sizes in this way, and Inductor fails on a node for one."""
    real = batch("cpu")
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        x = mode.from_tensor(real, static_shapes=False)
        torch._check(x.shape[2] == 7)
        graph = torch.fx.Graph()
        given = graph.placeholder("x")
        given.meta["val"] = x
        images, _, rows, _ = graphs.sizes_before(graph.output(given), given)
    assert isinstance(x.shape[2], torch.SymInt)
    assert (type(images), type(rows), rows) == (torch.fx.Node, int, 7)


def test_a_traced_call_does_not_depend_on_which_modules_are_imported():
    """Dynamo would go through them all, and could fail by importing one meanwhile."""
    x = batch("cpu")
    explained = torch._dynamo.explain(lambda x: halolab.conv2d(x, x, padding="same"))(x)
    assert explained.graph_count == 1
    assert not [guard.name for guard in explained.out_guards if ".modules" in guard.name]

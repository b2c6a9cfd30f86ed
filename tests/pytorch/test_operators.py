"""`halolab.conv2d` with autograd, autocast and tracing."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import halolab
from halolab import HalolabError
from halolab.pytorch import dispatching, functional

GEOMETRY = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2), "groups": 2}
SHAPES = (2, 8, 7, 6), (6, 4, 3, 2), (6,), (2, 6, 4, 8)
ERRORS = {torch.float64: 1e-13, torch.float32: 1e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


def operands(device, dtype=torch.float32, last=False):
    made = [torch.randn(shape, device=device).to(dtype) for shape in SHAPES]
    if last:
        made = [t.to(memory_format=torch.channels_last) if t.dim() == 4 else t for t in made]
    return [each.requires_grad_() for each in made]


def ours(x, weights, bias=None, residual=None, activation="relu", **more):
    epilogue = {"bias": bias, "residual": residual, "activation": activation}
    return halolab.conv2d(x, weights, **GEOMETRY, **epilogue, **more)


def theirs(x, weights, bias, residual):
    return torch.conv2d(x, weights, bias, **GEOMETRY) + residual


def assert_agrees(found, right, error):
    assert found.shape == right.shape
    assert (found.double() - right).norm() <= error * right.norm()


def assert_right_with_gradients(out, given, error):
    """Rounding can take an output across zero, so the reference has our own ReLU's mask."""
    wide = [each.detach().double().requires_grad_() for each in given]
    right, grad = theirs(*wide), torch.randn_like(out)
    assert_agrees(out, right.relu(), error)
    expected = torch.autograd.grad(right, wide, grad.double() * (out > 0))
    found = torch.autograd.grad(out, given, grad)
    for each, gradient, due in zip(given, found, expected, strict=True):
        assert gradient.dtype == each.dtype
        assert_agrees(gradient, due, error)


@pytest.mark.parametrize(
    ("dtype", "precision", "last"),
    [
        (torch.float32, None, False),
        (torch.float32, None, True),
        (torch.float32, "tf32", True),
        (torch.float16, "float16", False),
        (torch.bfloat16, "bfloat16", True),
    ],
    ids=str,
)
def test_gradients_through_bias_residual_and_relu(device, dtype, precision, last):
    given = operands(device, dtype, last)
    out = ours(*given, precision=precision)
    assert (out.dtype, out.device) == (dtype, given[0].device)
    assert out.is_contiguous() != bool(last and precision)
    assert_right_with_gradients(out, given, max(ERRORS[dtype], 3e-3 if precision else 0))


def test_gradcheck_to_the_second_order(device):
    given = operands(device, torch.float64)
    assert torch.autograd.gradcheck(ours, given, fast_mode=True)
    assert torch.autograd.gradgradcheck(ours, given, fast_mode=True)


@pytest.mark.parametrize("name", ["conv2d", "input_gradient", "filter_gradient", "bias_gradient"])
def test_opcheck(device, name):
    x, weights, bias, grad = operands(device, last=True)
    form = "tf32", True
    arguments = {
        "conv2d": (x, weights, bias, grad, *GEOMETRY.values(), *form, True),
        "input_gradient": (grad, weights, x.shape, *GEOMETRY.values(), *form),
        "filter_gradient": (x, grad, weights.shape, *GEOMETRY.values(), *form, True),
        "bias_gradient": (grad, *form),
    }
    torch.library.opcheck(getattr(torch.ops.halolab, name).default, arguments[name])


def test_the_operators_defaults_and_a_change_in_place(device):
    x, weights = (torch.randn(1, 2, n, 3, device=device, requires_grad=True) for n in (4, 2))
    found = torch.autograd.grad(torch.ops.halolab.conv2d(x, weights).mul_(2).sum(), (x, weights))
    wide = x.double(), weights.double()
    right = torch.autograd.grad(2 * torch.conv2d(*wide).sum(), wide)
    for each, due in zip(found, right, strict=True):
        assert_agrees(each, due, 1e-5)


def test_autocast(device):
    given = operands(device, last=True)
    with torch.autocast(device, torch.bfloat16):
        out = ours(*given)
        direct = torch.ops.halolab.conv2d(*given, *GEOMETRY.values(), None, True, True)
        assert ours(*operands(device, torch.float64)).dtype == torch.float64
        with torch.no_grad():
            assert torch.equal(ours(*given), out)
    assert out.dtype == torch.bfloat16
    assert torch.equal(direct, out)
    assert_right_with_gradients(out, given, ERRORS[torch.bfloat16])


def test_without_a_gradient_the_dispatcher_is_left_out(device, monkeypatch):
    given = operands(device)
    with torch.no_grad():
        right = theirs(*(each.double() for each in given)).relu()
        epilogue = {"bias": given[2], "residual": given[3], "activation": "relu"}
        assert_agrees(functional.conv2d(*given[:2], **GEOMETRY, **epilogue), right, 1e-5)
        monkeypatch.setattr(dispatching, "convolve", None)
        out = ours(*given)
    assert isinstance(out, np.ndarray if device == "cpu" else torch.Tensor)
    assert_agrees(torch.as_tensor(out), right, 1e-5)


@pytest.mark.parametrize("needs_gradients", [False, True])
@pytest.mark.parametrize("images", [(), (0,)], ids=["unbatched", "empty"])
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_what_pytorchs_own_takes(device, images, needs_gradients):
    """With "same", this filter needs an odd number of columns of padding."""
    shapes = (*images, 2, 5, 4), (3, 2, 2, 4), (3,), (*images, 3, 5, 4)
    given = [torch.randn(each, device=device, requires_grad=needs_gradients) for each in shapes]
    wide, layer = [each.double() for each in given], {"padding": "same", "dilation": (2, 1)}
    out = functional.conv2d(*given[:2], **layer, bias=given[2], residual=given[3])
    right = torch.conv2d(*wide[:3], **layer) + wide[3]
    assert_agrees(out, right, 1e-5)
    if needs_gradients:
        grad = torch.randn_like(out)
        expected = torch.autograd.grad(right, wide, grad.double())
        for found, due in zip(torch.autograd.grad(out, given, grad), expected, strict=True):
            assert_agrees(found, due, 1e-5)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_one_image_and_an_even_filter_are_traced(device):
    x, weights = torch.randn(2, 5, 4), torch.randn(3, 2, 2, 3)
    layer = partial(functional.conv2d, padding="same")
    traced = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    right = torch.conv2d(x.double(), weights.double(), padding="same")
    assert_agrees(traced(x, weights), right, 1e-5)


def test_a_tangent_is_refused_and_not_lost(device):
    x, weights, *_ = (each.detach() for each in operands(device))
    with pytest.raises(HalolabError, match="x has a tangent"):
        torch.func.jvp(partial(ours, weights=weights), (x,), (x,))
    with forward_ad.dual_level(), pytest.raises(HalolabError, match="weights has a tangent"):
        ours(x, forward_ad.make_dual(weights, weights))


def test_a_view_that_is_negated_lazily(device):
    """Its one element is dense, and the call before it has left a shortcut."""
    number = torch.randn(1, 1, 1, 1, dtype=torch.complex64, device=device)
    for weights in number.imag, number.conj().imag:
        x = torch.randn(1, 1, 3, 2, device=device)
        assert_agrees(functional.conv2d(x, weights), x.double() * weights, 1e-6)


def test_vmap(device):
    x, weights, *_ = (each.detach() for each in operands(device))
    right = torch.conv2d(x.double(), weights.double(), **GEOMETRY).relu()
    assert_agrees(torch.vmap(partial(ours, weights=weights))(x), right, 1e-5)


def test_frozen_weights_give_a_tensor_too(device):
    x, weights = (torch.randn(1, 2, n, 3, device=device) for n in (4, 3))
    out = functional.conv2d(x, halolab.freeze(weights), padding="same")
    assert_agrees(out, torch.conv2d(x.double(), weights.double(), padding="same"), 1e-5)


def test_only_the_gradients_that_are_needed_are_made(device):
    x, weights, bias, residual = (each.detach() for each in operands(device))
    out = ours(x.requires_grad_(), weights.cpu().numpy(), bias, residual)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as seen:
        out.sum().backward()
    called = {event.name for event in seen.events() if event.name.startswith("halolab::")}
    assert called == {"halolab::input_gradient"}


@pytest.mark.parametrize("tracer", ["compile", "export", "jit", "real", "symbolic"])
def test_tracing_sees_the_operator(device, tracer):
    class Module(torch.nn.Module):
        def forward(self, x, weights, bias, residual):
            return ours(x, weights, bias, residual)

    example, given = (tuple(each.detach() for each in operands(device)) for _ in range(2))
    if tracer == "compile":
        traced = torch.compile(Module(), backend="aot_eager", fullgraph=True, dynamic=True)
    elif tracer == "jit":
        traced = torch.jit.trace(Module(), example, check_trace=False)
    elif tracer == "export":
        traced = torch.export.export(Module(), example).module()
    else:
        traced = make_fx(Module(), tracing_mode=tracer)(*example)
    assert_agrees(traced(*given), theirs(*(each.double() for each in given)).relu(), 1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "uint8", "int32"])
@pytest.mark.parametrize("precision", [None, "tf32", "float16", "bfloat16"])
def test_a_meta_tensor_has_the_type_that_the_quick_path_gives(dtype, precision):
    x = torch.empty(1, 2, 5, 4, dtype=getattr(torch, dtype), device="meta")
    call = partial(halolab.conv2d, x, x[:, :, :3, :1], padding="same", precision=precision)
    if precision and dtype in ("float64", "int32"):
        with pytest.raises(HalolabError, match=f"x holds {dtype}"):
            call()
        return
    due = halolab.library.functions.output_type(x, precision)
    assert (call().dtype, call().shape) == (getattr(torch, due), (1, 1, 5, 4))


@pytest.mark.parametrize("place", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"groups": 1}, "should have 4 channels"),
        ({"stride": 0}, "stride must be at least 1"),
        ({"stride": torch.ones(6)}, "takes the bias by name"),
        ({"bias": torch.ones(5)}, "one number for each filter"),
        ({"residual": torch.ones(6, 1, 1)}, "the output's shape"),
        ({"activation": "gelu"}, "activation must be"),
        ({"precision": "pytorch"}, "precision must be"),
        ({"devices": [0]}, "with `devices`"),
        ({"weights": torch.ones(3, 3)}, "x must be"),
        ({"weights": "edges"}, "weights must be"),
        ({"weights": torch.ones(SHAPES[1], dtype=torch.complex64)}, "real numbers"),
    ],
)
def test_bad_arguments_are_named(place, change, said):
    x, weights, *_ = operands(place)
    with pytest.raises(HalolabError, match=said):
        halolab.conv2d(x, **{"weights": weights} | GEOMETRY | change)


def test_pytorch_is_imported_only_by_those_who_use_it():
    code = """
import sys, halolab
assert "torch" not in sys.modules
import torch
x = torch.ones(1, 1, 2, 2)
assert torch.compile(halolab.conv2d, backend="eager", fullgraph=True)(x, x).item() == 4
"""
    subprocess.run([sys.executable, "-c", code], check=True)

"""What is asked of one of torchvision's networks, and what counts as the right answer."""

import copy
import math
from dataclasses import dataclass
from typing import Any

from halolab.base.errors import HalolabError
from halolab.problems.core import Problem, Shape

INFERENCE, TRAINING = "inference", "training"
FIRST_PASS, LATER_PASS = "first-pass", "later-pass"  # of inference, in a new process
# Relative errors against float64, of the output or of any one layer's gradients.
_MOST_ERROR = 5e-3
_MOST_GRADIENT_ERROR = {"tf32": 0.07, "bfloat16": 0.2}
_LIFT = 2.5  # standard deviations


@dataclass(frozen=True)
class NetworkWork(Problem):
    network: str
    work: str
    precision: str
    batch: Shape = (32, 3, 224, 224)

    def __post_init__(self) -> None:
        """Its fields are not sizes, so the base class cannot check them."""

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.batch,)

    @property
    def output_shape(self) -> Shape:
        return self.batch[0], 1000

    def model_and_batch(self, device: str) -> tuple[Any, Any]:
        """In float32, and the same every time. Batch norm has the statistics of activations."""
        import torch
        from torchvision import models

        torch.manual_seed(0)
        model = models.get_model(self.network)
        for norm in _batch_norms(model):
            norm.momentum = 0.9
            torch.nn.init.uniform_(norm.weight, 0.5, 1)
            torch.nn.init.normal_(norm.bias, std=0.1)
        model, x = model.to(device), torch.randn(self.batch).to(device)
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=False):
            model(x[:4])
        return model.train(self.work == TRAINING), x

    def passes(self, model: Any, x: Any) -> Any:
        """Forward, and in training backward too."""
        import torch

        if self.work != TRAINING:
            with torch.no_grad():
                return model(x)
        model.zero_grad()
        is_cast = self.precision == "bfloat16"
        with torch.autocast(x.device.type, torch.bfloat16, is_cast, cache_enabled=False):
            labels = torch.arange(len(x), device=x.device)
            torch.nn.functional.cross_entropy(model(x), labels).backward()
        return None

    def results(self, model: Any, x: Any) -> dict[str, Any]:
        """The output, or each layer's gradients, by what a message calls them.

        Rounding switches the ReLUs whose inputs are near zero, and that alone changes an untrained
        network's gradients beyond recognition. So batch norm's biases are lifted meanwhile.
        """
        import torch

        if self.work != TRAINING:
            return {"the output": self.passes(model, x).double()}
        _lift(model, _LIFT)
        self.passes(model, x)
        _lift(model, -_LIFT)
        layers = {
            name.removeprefix("_orig_mod."): [p.grad.flatten() for p in layer.parameters(False)]
            for name, layer in model.named_modules()
        }
        return {f"{name}'s gradient": torch.cat(g).double() for name, g in layers.items() if g}

    def reference(self, *inputs: Any) -> dict[str, Any]:
        import torch

        model, x = inputs
        with torch.backends.cudnn.flags(enabled=False):
            return self.results(copy.deepcopy(model).double(), x.double())

    def checked_error(self, who: str, results: dict[str, Any], expected: dict[str, Any]) -> float:
        """The largest of the results' relative errors."""
        errors = {
            name: float((results[name] - right).norm() / right.norm())
            for name, right in expected.items()
        }
        worst = max(errors, key=lambda name: (math.isnan(errors[name]), errors[name]))
        return self.accepted(who, worst, errors[worst])

    def accepted(self, who: str, what: str, error: float) -> float:
        most = _MOST_GRADIENT_ERROR[self.precision] if self.work == TRAINING else _MOST_ERROR
        if not error <= most:
            raise HalolabError(
                f"{who} is wrong: {what} differs from float64's by {error:.2g} of its length, and "
                f"rounding explains at most {most}."
            )
        return float(f"{error:.3g}")


def _batch_norms(model: Any) -> list[Any]:
    import torch

    return [each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)]


def _lift(model: Any, deviations: float) -> None:
    for norm in _batch_norms(model):
        norm.bias.data.add_(norm.weight.data, alpha=deviations)

"""The problem that a convolution solves in the network."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from halolab.problems.core import Problem, Shape
from halolab.problems.custom import Custom
from halolab.problems.layer import Layer


@dataclass(frozen=True)
class Activated(Problem):
    """A layer, then its bias and ReLU. Only the batch shrinks: a kernel may rely on the rest."""

    layer: Layer
    allowed_error: float | None = None

    def __post_init__(self) -> None:
        """The layer has checked its own sizes."""

    def __repr__(self) -> str:
        return f"{self.layer} with bias and ReLU"

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return *self.layer.input_shapes, (self.layer.K,)

    @property
    def input_names(self) -> tuple[str, ...]:
        return "input", "filter", "bias"

    @property
    def output_shape(self) -> Shape:
        return self.layer.output_shape

    @property
    def sizes(self) -> tuple[Any, ...]:
        return ()

    @property
    def terms(self) -> int:
        return self.layer.terms

    @property
    def extents(self) -> dict[str, int]:
        return {"N": self.layer.N}

    def resized(self, **extents: Any) -> "Activated":
        return Activated(self.layer.resized(**extents), self.allowed_error)

    def smaller(self) -> "Activated":
        return self.resized(N=1)

    def reference(self, *inputs: Any) -> Any:
        x, filters, bias = inputs
        return np.maximum(self.layer.reference(x, filters) + bias[:, None, None], 0)

    def tolerance(self, *inputs: Any) -> float:
        if self.allowed_error is None:
            return self.layer.tolerance(*inputs[:2])
        return Custom(self.layer, tolerance=self.allowed_error).tolerance(*inputs[:2])

"""A layer as tensor cores like it: its operands may be rounded, 16-bit, or channels-last."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.problems.core import Shape
from halolab.problems.layer import Layer
from halolab.simulator.values import Array

PRECISIONS = ("tf32", "float16")
_ROUNDING = 2.0**-11  # of both formats, which have 10 fraction bits


def check_precision(precision: object) -> None:
    if precision is not None and not (isinstance(precision, str) and precision in PRECISIONS):
        raise HalolabError(f'precision must be None, "tf32" or "float16", not {precision!r}.')


@dataclass(frozen=True, init=False, repr=False)
class TensorLayer(Layer):
    """Shapes are as the arrays lie in memory: channels-last x is (N, H, W, C), and so is the
    output, and channels-last weights are (K, R, S, C / groups). All arrays have one dtype.
    """

    precision: str | None  # the format that operands may be rounded to; sums are float32
    channels_last: bool
    weights_last: bool

    def __init__(
        self,
        *sizes: Any,
        precision: str | None = None,
        channels_last: bool = False,
        weights_last: bool | None = None,
        **settings: Any,
    ) -> None:
        check_precision(precision)
        vars(self).update(
            precision=precision,
            channels_last=bool(channels_last),
            weights_last=bool(channels_last if weights_last is None else weights_last),
        )
        super().__init__(*sizes, **settings)
        if self.dtype == "float16" and precision != "float16":
            raise HalolabError(f'float16 arrays need precision="float16", not {precision!r}.')

    @staticmethod
    def _checked_dtype(dtype: Any) -> str:
        for name in ("float32", "float16"):
            if np.dtype(name) == dtype:
                return name
        raise HalolabError(f"dtype must be float32 or float16, not {dtype}.")

    @classmethod
    def of(cls, layer: Layer, **settings: Any) -> "TensorLayer":
        """The same sizes, as in TensorLayer.of(layer, precision="tf32", channels_last=True)."""
        return cls(**vars(layer) | settings)

    @property
    def plain(self) -> Layer:
        """The same sizes in NCHW and float32."""
        sizes = {name: getattr(self, name) for name in Layer.__dataclass_fields__}
        sizes["dtype"] = "float32"
        return Layer(**sizes)

    def __repr__(self) -> str:
        text = f"Tensor{super().__repr__().removesuffix(')')}, precision={self.precision!r}"
        if self.channels_last:
            text += ", channels_last=True"
        if self.weights_last != self.channels_last:
            text += f", weights_last={self.weights_last}"
        return f"{text})"

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        x, weights, *bias = super().input_shapes
        return _stored(x, self.channels_last), _stored(weights, self.weights_last), *bias

    @property
    def output_shape(self) -> Shape:
        return _stored(super().output_shape, self.channels_last)

    @property
    def suits_winograd(self) -> bool:
        return False

    @property
    def c_type(self) -> str:
        return {"float32": "float", "float16": "__half"}[self.dtype]

    def as_planes(self, output: Array) -> Array:
        return output.transpose(0, 3, 1, 2) if self.channels_last else output

    def tolerance(self, *inputs: Any) -> float:
        """For data of both signs, whose rounding errors partly cancel."""
        x, weights, *bias = (float(abs(array).max()) for array in inputs)
        of_operands = 2 * _ROUNDING * ((1 + math.sqrt(self.terms)) * x * weights + sum(bias))
        return self.plain.tolerance(*inputs) + (of_operands if self.precision else 0)

    def reference(self, *inputs: Any) -> Any:
        x, weights, *bias = inputs
        weights = weights.transpose(0, 3, 1, 2) if self.weights_last else weights
        out = super().reference(self.as_planes(x), weights, *bias)
        return out.transpose(0, 2, 3, 1) if self.channels_last else out


def _stored(shape: Shape, channels_last: bool) -> Shape:
    first, channels, rows, cols = shape
    return (first, rows, cols, channels) if channels_last else shape

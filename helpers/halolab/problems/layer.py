"""An NCHW convolution layer, with PyTorch's meaning for every size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.problems.core import MAX_ELEMENTS, Pair, Problem, Shape, pair, precision, whole_number


@dataclass(frozen=True, init=False)
class Layer(Problem):
    """N images of C x H x W and K filters of (C / groups) x R x S give N x K x P x Q outputs."""

    N: int
    C: int
    K: int
    H: int
    W: int
    R: int
    S: int
    stride: Pair
    padding: Pair
    dilation: Pair
    groups: int
    dtype: str
    bias: bool  # whether there is a third input, with a number to add to each filter's outputs
    residual: bool  # whether there is a last input, of the output's shape, to add to it
    activation: str | None  # "relu", which is applied after both

    def __init__(
        self,
        N: int,
        C: int,
        K: int,
        H: int,
        W: int,
        R: int,
        S: int,
        stride: int | Pair = 1,
        padding: int | Pair = 0,
        dilation: int | Pair = 1,
        groups: int = 1,
        dtype: str = "float32",
        bias: bool = False,
        residual: bool = False,
        activation: str | None = None,
    ) -> None:
        if activation is not None and not (isinstance(activation, str) and activation == "relu"):
            raise HalolabError(f'activation must be None or "relu", not {activation!r}.')
        counts = {"N": N, "C": C, "K": K, "H": H, "W": W, "R": R, "S": S, "groups": groups}
        vars(self).update(
            {name: whole_number(name, value, 1) for name, value in counts.items()},
            stride=pair("stride", stride, 1),
            padding=pair("padding", padding, 0),
            dilation=pair("dilation", dilation, 1),
            dtype=self._checked_dtype(dtype),
            bias=bool(bias),
            residual=bool(residual),
            activation=activation,
        )
        if C % groups or K % groups:
            raise HalolabError(
                f"groups={groups} must divide both the {C} channels and {K} filters."
            )
        padded = H + 2 * self.padding[0], W + 2 * self.padding[1]
        if self.P < 1 or self.Q < 1:
            raise HalolabError(
                f"The filter spans {self.span[0]} x {self.span[1]} cells, more than the padded "
                f"{padded[0]} x {padded[1]} image. Add padding or use a smaller filter."
            )
        if max(*padded, *self.stride, *self.dilation) > MAX_ELEMENTS:
            raise HalolabError(f"A stride, dilation or padded side is over {MAX_ELEMENTS:,}.")
        self._check_size()

    _checked_dtype = staticmethod(precision)

    def __repr__(self) -> str:
        text = ", ".join(f"{name}={getattr(self, name)}" for name in "NCKHWRS")
        usual = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1, "dtype": "float32"}
        unfused = {"bias": False, "residual": False, "activation": None}
        for name, default in (usual | unfused).items():
            value = getattr(self, name)
            value = value[0] if isinstance(value, tuple) and value[0] == value[1] else value
            text += f", {name}={value!r}" if value != default else ""
        return f"Layer({text})"

    def with_batch(self, N: int) -> "Layer":
        return self.resized(N=N)

    @property
    def extents(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("NCKHW" if self.groups == 1 else "NHW")}

    def smaller(self) -> "Layer":
        groups = min(self.groups, 4)
        C, K = (min(n // self.groups, 16) * groups for n in (self.C, self.K))
        H, W = (span + 7 * step for span, step in zip(self.span, self.stride, strict=True))
        return self.resized(
            N=min(self.N, 2), C=C, K=K, H=min(self.H, H), W=min(self.W, W), groups=groups
        )

    @property
    def span(self) -> Pair:
        """The rows and columns that one window covers."""
        return (self.R - 1) * self.dilation[0] + 1, (self.S - 1) * self.dilation[1] + 1

    @property
    def is_pointwise(self) -> bool:
        """Whether each pixel's outputs come from the same pixel's inputs alone."""
        return (self.span, self.stride, self.padding) == ((1, 1), (1, 1), (0, 0))

    @property
    def P(self) -> int:
        return (self.H + 2 * self.padding[0] - self.span[0]) // self.stride[0] + 1

    @property
    def Q(self) -> int:
        return (self.W + 2 * self.padding[1] - self.span[1]) // self.stride[1] + 1

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        x, weights = (self.N, self.C, self.H, self.W), (self.K, self.group_channels, self.R, self.S)
        return x, weights, *[(self.K,)] * self.bias, *[self.output_shape] * self.residual

    @property
    def input_names(self) -> tuple[str, ...]:
        return "input", "filter", *["bias"] * self.bias, *["residual"] * self.residual

    def bias_and_residual(self, addends: Sequence[Any]) -> tuple[Any, Any]:
        """From the inputs that follow the weights. One that the layer lacks is None."""
        return addends[0] if self.bias else None, addends[-1] if self.residual else None

    @property
    def output_shape(self) -> Shape:
        return self.N, self.K, self.P, self.Q

    @property
    def terms(self) -> int:
        return math.prod(self.input_shapes[1][1:])

    @property
    def pixels(self) -> int:
        """Outputs of one filter, in all the images."""
        return self.N * self.P * self.Q

    @property
    def group_channels(self) -> int:
        return self.C // self.groups

    @property
    def group_filters(self) -> int:
        return self.K // self.groups

    @property
    def suits_winograd(self) -> bool:
        is_3_by_3 = self.R == self.S == 3 and self.stride == (1, 1)
        return is_3_by_3 and self.groups == 1 and self.dtype == "float32"

    @property
    def winograd_tiles(self) -> int:
        """Squares of 2 x 2 outputs, which lie a dilation apart."""
        down, across = self.dilation
        rows = math.ceil(self.P / (2 * down)) * down
        cols = math.ceil(self.Q / (2 * across)) * across
        return self.N * rows * cols

    @property
    def c_type(self) -> str:
        return {"float32": "float", "float64": "double"}[self.dtype]

    @property
    def defines(self) -> dict[str, str]:
        """What kernels/nchw/fixed_layer.cuh needs, to be compiled for this layer alone."""
        return self.array_defines | self.epilogue_defines

    @property
    def array_defines(self) -> dict[str, str]:
        return {"REAL": self.c_type, "SIZES": ", ".join(map(str, self.struct))}

    @property
    def epilogue_defines(self) -> dict[str, str]:
        wanted = {"BIAS": self.bias, "RESIDUAL": self.residual, "RELU": self.activation}
        return {f"WITH_{name}": "1" for name, is_wanted in wanted.items() if is_wanted}

    @property
    def struct(self) -> np.ndarray[Any, Any]:
        """The members of `struct Layer` in kernels/nchw/layer.cuh, to pass as an argument."""
        counts = [getattr(self, name) for name in "NCHWKRSPQ"]
        return np.array(
            [*counts, *self.stride, *self.padding, *self.dilation, self.groups], np.int32
        )

    @property
    def sizes(self) -> tuple[Any, ...]:
        return (self.struct,)

    def tolerance(self, *inputs: Any) -> float:
        added = sum(float(abs(array).max()) for array in inputs[2:])
        epsilon = float(np.finfo(self.dtype).eps)
        return super().tolerance(*inputs[:2]) + epsilon * self.terms * added

    def reference(self, *inputs: Any) -> Any:
        x, weights = inputs[:2]
        (top, left), (down, across), groups = self.padding, self.stride, self.groups
        x = np.pad(x, ((0, 0), (0, 0), (top, top), (left, left)))
        x = x.reshape(self.N, groups, -1, *x.shape[2:])
        weights = weights.astype(float).reshape(groups, self.K // groups, -1, self.R, self.S)
        total = np.zeros_like(x, float, shape=(self.N, groups, self.K // groups, self.P, self.Q))
        for c, r, s in np.ndindex(weights.shape[2:]):
            window = x[:, :, c, None, r * self.dilation[0] :: down, s * self.dilation[1] :: across]
            total += window[..., : self.P, : self.Q] * weights[:, :, c, r, s, None, None]
        total = total.reshape(self.N, self.K, self.P, self.Q)
        bias, residual = self.bias_and_residual(inputs[2:])
        if bias is not None:
            total += bias.astype(float)[:, None, None]
        if residual is not None:
            total += residual.astype(float)
        return np.maximum(total, 0) if self.activation else total


LAYERS = {
    "stem-1": Layer(1, 3, 64, 112, 112, 3, 3, stride=2),
    "stem-128": Layer(128, 3, 64, 112, 112, 3, 3, stride=2),
    "pointwise-1": Layer(1, 832, 128, 7, 7, 1, 1),
    "pointwise-128": Layer(128, 832, 128, 7, 7, 1, 1),
    "checksum": Layer(1, 3, 64, 1024, 1024, 3, 3, padding=1, dtype="float64"),
    "resnet-56": Layer(32, 64, 64, 56, 56, 3, 3, padding=1),
    "resnet-14": Layer(32, 256, 256, 14, 14, 3, 3, padding=1),
    "dilated": Layer(32, 64, 64, 56, 56, 3, 3, padding=2, dilation=2),
}

# Layers of well-known networks that no kernel was designed around.
OTHER_LAYERS = {
    "resnet-conv1": Layer(32, 3, 64, 224, 224, 7, 7, stride=2, padding=3),
    "resnet-28": Layer(32, 128, 128, 28, 28, 3, 3, padding=1),
    "resnet-7": Layer(32, 512, 512, 7, 7, 3, 3, padding=1),
    "resnet-down": Layer(32, 128, 256, 28, 28, 3, 3, stride=2, padding=1),
    "resnet-expand": Layer(32, 64, 256, 56, 56, 1, 1),
    "resnet-reduce": Layer(32, 1024, 256, 14, 14, 1, 1),
    "resnet-28-single": Layer(1, 128, 128, 28, 28, 3, 3, padding=1),
    "vgg-first": Layer(16, 3, 64, 224, 224, 3, 3, padding=1),
    "vgg-112": Layer(16, 128, 128, 112, 112, 3, 3, padding=1),
    "vgg-56": Layer(16, 256, 256, 56, 56, 3, 3, padding=1),
    "vgg-28": Layer(16, 512, 512, 28, 28, 3, 3, padding=1),
    "lenet-1": Layer(256, 1, 6, 32, 32, 5, 5),
    "lenet-2": Layer(256, 6, 16, 14, 14, 5, 5),
    "mobilenet-112": Layer(32, 32, 32, 112, 112, 3, 3, padding=1, groups=32),
    "mobilenet-down": Layer(32, 128, 128, 56, 56, 3, 3, stride=2, padding=1, groups=128),
    "mobilenet-14": Layer(32, 512, 512, 14, 14, 3, 3, padding=1, groups=512),
}

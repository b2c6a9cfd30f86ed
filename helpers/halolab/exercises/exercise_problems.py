"""Problems that only the exercises pose."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from halolab.problems.core import Image, Shape
from halolab.problems.layer import Layer
from halolab.simulator.values import Array


@dataclass(frozen=True)
class ClampedPhoto(Image):
    """Interleaved red, green and blue; a ghost cell repeats the nearest pixel."""

    is_plain = False

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return self.output_shape, (2 * self.radius + 1,) * 2

    @property
    def output_shape(self) -> Shape:
        return self.height, self.width, 3

    def reference(self, *inputs: Any) -> Any:
        photo, weights = inputs[0].astype(float), inputs[1][..., None]
        return scipy.ndimage.correlate(photo, weights, mode="nearest")

    def as_planes(self, output: Array) -> Array:
        return output.transpose(2, 0, 1)


class SimpleLayer(Layer):
    """A layer with a square filter whose sizes are passed as plain ints."""

    @property
    def sizes(self) -> tuple[int, ...]:
        return (
            self.N,
            self.C,
            self.H,
            self.W,
            self.K,
            self.R,
            self.P,
            self.Q,
            self.stride[0],
            self.padding[0],
        )

    @property
    def forward(self) -> Layer:
        return Layer(
            self.N, self.C, self.K, self.H, self.W, self.R, self.S, self.stride, self.padding
        )


class ChannelsLast(SimpleLayer):
    """Input (N, H, W, C), filter (R, S, C, K), output (N, P, Q, K)."""

    is_plain = False

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.N, self.H, self.W, self.C), (self.R, self.S, self.C, self.K)

    @property
    def output_shape(self) -> Shape:
        return self.N, self.P, self.Q, self.K

    def reference(self, *inputs: Any) -> Any:
        x, weights = inputs[0].transpose(0, 3, 1, 2), inputs[1].transpose(3, 2, 0, 1)
        return self.forward.reference(x, weights).transpose(0, 2, 3, 1)

    def as_planes(self, output: Array) -> Array:
        return output.transpose(0, 3, 1, 2)


class InputGradient(SimpleLayer):
    """From the gradient of a layer's output to the gradient of its input."""

    is_plain = False

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return self.forward.output_shape, self.forward.input_shapes[1]

    @property
    def output_shape(self) -> Shape:
        return self.forward.input_shapes[0]

    @property
    def terms(self) -> int:
        return self.K * self.R * self.S

    def reference(self, *inputs: Any) -> Any:
        gradient, weights = (array.astype(float) for array in inputs)
        step, pad = self.stride[0], self.padding[0]
        total = np.zeros((self.N, self.C, self.H + 2 * pad, self.W + 2 * pad))
        for r, s in np.ndindex(self.R, self.S):
            reached = total[:, :, r::step, s::step][:, :, : self.P, : self.Q]
            reached += np.einsum("nkpq,kc->ncpq", gradient, weights[:, :, r, s])
        return total[:, :, pad : pad + self.H, pad : pad + self.W]

"""The launch functions in kernels/network/launches.py, and a training step made of them."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from halolab.compiling import finding
from halolab.plans.launch_files import functions_in
from halolab.simulator.values import Array
from halolab.training import weights

Convolve = Callable[[Array, Array, Array], Array]  # of input, filters and biases, with the ReLU


def launches() -> Any:
    """From the student's course folder if it has them, as they are now."""
    return SimpleNamespace(**functions_in(finding.find("network/launches.py")))


@dataclass
class Step:
    """What one step reads and changes. All are NumPy arrays, or all are CuPy's."""

    images: Array
    labels: Array
    picks: Array  # the images of this batch
    rate: Array
    weights: Array
    velocity: Array

    @classmethod
    def fresh(cls, xp: Any, images: Array, labels: Array, flat: Array, batch: int) -> Self:
        """At rest on a copy of the weights, with the first images as its batch."""
        return cls(
            xp.asarray(images),
            xp.asarray(labels),
            xp.arange(batch, dtype=np.int32),
            xp.zeros(1, np.float32),
            xp.array(flat),
            xp.zeros(flat.size, np.float32),
        )

    def find_scores(self, convolve: Convolve | None = None) -> Array:
        run = launches()
        x, _ = run.take_batch(self.images, self.labels, self.picks)
        return run.forward(x, weights.named(self.weights), convolve or run.convolve).scores

    def find_gradient(self, convolve: Convolve | None = None) -> tuple[Array, Array]:
        """Each image's loss, and the gradient of their mean."""
        run, w = launches(), weights.named(self.weights)
        gradient = np.full_like(self.weights, np.nan)
        x, labels = run.take_batch(self.images, self.labels, self.picks)
        kept = run.forward(x, w, convolve or run.convolve)
        losses, d_scores = run.loss(kept.scores, labels)
        run.backward(d_scores, kept, w, weights.named(gradient))
        return losses, gradient

    def take(self, convolve: Convolve | None = None) -> Array:
        """Change the weights, and return the losses from before."""
        losses, gradient = self.find_gradient(convolve)
        launches().update(self.weights, self.velocity, gradient, self.rate, weights.MOMENTUM)
        return losses

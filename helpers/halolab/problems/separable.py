"""A 2D filter that is given as one row of weights, to be applied in both directions."""

from dataclasses import dataclass
from typing import Any

from halolab.problems.core import Problem, Shape, correlate_reference


@dataclass(frozen=True)
class Separable(Problem):
    """The 2D filter is np.outer(weights, weights). Its arithmetic is counted as two 1D passes."""

    height: int
    width: int
    radius: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.height, self.width), (2 * self.radius + 1,)

    @property
    def terms(self) -> int:
        return 2 * (2 * self.radius + 1)

    def reference(self, *inputs: Any) -> Any:
        x, weights = inputs
        along_rows = correlate_reference(x, weights[None, :])
        return correlate_reference(along_rows, weights[:, None])

    def tolerance(self, *inputs: Any) -> float:
        """The second pass scales the first one's errors by the weights."""
        return super().tolerance(*inputs) * float(abs(inputs[1]).sum())

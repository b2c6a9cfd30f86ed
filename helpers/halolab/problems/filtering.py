"""One channel and a filter of any shape."""

from dataclasses import dataclass
from typing import Any

from halolab.problems.core import Problem, Shape, correlate_reference


@dataclass(frozen=True)
class Filtering(Problem):
    """An image and a filter of R rows and S columns, whose centre is at (R // 2, S // 2)."""

    height: int
    width: int
    R: int
    S: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return self.output_shape, (self.R, self.S)

    @property
    def output_shape(self) -> Shape:
        return self.height, self.width

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.height, self.width

    def reference(self, *inputs: Any) -> Any:
        return correlate_reference(*inputs)


@dataclass(frozen=True)
class SignalFiltering(Problem):
    """`n` samples and a filter of any length, whose centre is at taps // 2."""

    n: int
    taps: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.n,), (self.taps,)

    @property
    def output_shape(self) -> Shape:
        return (self.n,)

    @property
    def sizes(self) -> tuple[int, ...]:
        return 1, self.n

    def reference(self, *inputs: Any) -> Any:
        return correlate_reference(*inputs)

"""One channel and a filter of any shape."""

from dataclasses import dataclass

from halolab.problems.core import Correlation, Shape


@dataclass(frozen=True)
class Filtering(Correlation):
    """An image and a filter of R rows and S columns."""

    height: int
    width: int
    R: int
    S: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.height, self.width), (self.R, self.S)


@dataclass(frozen=True)
class SignalFiltering(Correlation):
    """`n` samples and a filter of any length."""

    n: int
    taps: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.n,), (self.taps,)

    @property
    def sizes(self) -> tuple[int, ...]:
        return 1, self.n

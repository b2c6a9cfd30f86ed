"""What a kernel is asked to compute: the shapes, and the right answer in float64."""

import math
import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from halolab.base.errors import HalolabError
from halolab.simulator.values import Array

Shape = tuple[int, ...]
Pair = tuple[int, int]
MAX_ELEMENTS = 2**31 - 2**20  # kernels index with int, and a grid may overshoot a little
_WORTH_SCIPY = 10**8  # products. SciPy sums them faster, but takes longer to import than halolab


def whole_number(name: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise HalolabError(f"{name} must be a whole number, not {value!r}.") from None
    if number < least:
        raise HalolabError(f"{name} must be at least {least}, not {number}.")
    return number


def pair(name: str, value: Any, least: int) -> Pair:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    values = list(value) if isinstance(value, tuple | list) else [value]
    if len(values) not in (1, 2):
        raise HalolabError(f"{name} must be a number or a (rows, columns) pair, not {value!r}.")
    return whole_number(name, values[0], least), whole_number(name, values[-1], least)


def refuse_masked(name: str, value: Any) -> None:
    """Converting to a plain array drops a mask, also that of an array in a list."""
    if isinstance(value, list | tuple):
        for item in value:
            refuse_masked(name, item)
    elif isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise HalolabError(
            f"{name} has masked values, and a kernel knows nothing of masks. Say what they should "
            "count as, for example with .filled(0)."
        )


def shrunk(size: int, unit: int) -> int:
    """From one unit to two, and as ragged as the size was for any tile that divides the unit."""
    return min(size, unit + size % unit)


def precision(dtype: Any) -> str:
    try:
        name = np.dtype(dtype).name
    except (TypeError, ValueError, SyntaxError):  # NumPy parses some names as Python
        name = repr(dtype)
    if name not in ("float32", "float64"):
        raise HalolabError(f"dtype must be float32 or float64, not {name}.")
    return name


class Problem(ABC):
    dtype = "float32"
    is_plain = True  # rows and columns come last, and ghost cells are zero
    _SMALL: ClassVar = {"n": 8192, "height": 128, "width": 256}

    @property
    @abstractmethod
    def input_shapes(self) -> tuple[Shape, ...]:
        """Of the input and, if there is one, the filter."""

    @property
    def output_shape(self) -> Shape:
        return self.input_shapes[0]

    @property
    def sizes(self) -> tuple[Any, ...]:
        """The arguments that follow the arrays in a kernel's parameter list."""
        return self.input_shapes[0]

    @abstractmethod
    def reference(self, *inputs: Any) -> Any:
        """The right answer in float64, from NumPy or CuPy arrays."""

    @property
    def input_names(self) -> tuple[str, ...]:
        return ("input", "filter")[: len(self.input_shapes)]

    @property
    def input_types(self) -> tuple[str, ...]:
        return (self.dtype,) * len(self.input_shapes)

    @property
    def terms(self) -> int:
        """Products in one output's sum."""
        return math.prod(self.input_shapes[1]) if len(self.input_shapes) > 1 else 0

    @property
    def outputs(self) -> int:
        return math.prod(self.output_shape)

    @property
    def flops(self) -> int:
        return 2 * self.terms * self.outputs

    @property
    def bytes(self) -> int:
        """The least traffic there can be: every array read or written once."""
        elements = self.outputs + sum(map(math.prod, self.input_shapes))
        return elements * np.dtype(self.dtype).itemsize

    @property
    def extents(self) -> dict[str, int]:
        """The sizes that can be made smaller without changing what a kernel must do."""
        return {name: size for name, size in vars(self).items() if name in self._SMALL}

    def resized(self, **extents: Any) -> Self:
        return type(self)(**vars(self) | extents)

    def smaller(self) -> "Problem":
        """The same kind of problem at a size that is quick to simulate."""
        return self.resized(
            **{name: shrunk(n, self._SMALL[name]) for name, n in self.extents.items()}
        )

    def as_planes(self, output: Array) -> Array:
        """An output with its rows and columns as the last two axes."""
        return output

    def zeros(self) -> list[Array]:
        """Inputs that take no memory until they are written to."""
        return list(map(np.zeros, self.input_shapes, self.input_types))

    def random_inputs(self, seed: int = 0) -> list[Array]:
        rng = np.random.default_rng(seed)
        drawn_as = np.promote_types(self.dtype, np.float32)  # NumPy cannot draw float16
        drawn = (rng.standard_normal(shape, drawn_as) for shape in self.input_shapes)
        return [values.astype(self.dtype, copy=False) for values in drawn]

    def tolerance(self, *inputs: Any) -> float:
        """The largest error that rounding explains; far below the size of a typical term."""
        largest_term = math.prod(float(abs(array).max()) for array in inputs)
        return 4 * float(np.finfo(self.dtype).eps) * self.terms * largest_term

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "dtype":
                whole_number(name, value, 0 if name == "radius" else 1)
        self._check_size()

    def _check_size(self) -> None:
        largest = max(map(math.prod, (*self.input_shapes, self.output_shape)))
        if largest > MAX_ELEMENTS:
            raise HalolabError(
                f"An array would have {largest:,} elements. The kernels index with 32-bit "
                f"integers, so the limit is {MAX_ELEMENTS:,}: split the work into several calls."
            )


def correlate_reference(x: Any, weights: Any) -> Any:
    """Same size, zero ghost cells, filter not flipped."""
    if isinstance(x, np.ndarray):
        weights = np.asarray(weights)
    if isinstance(x, np.ndarray) and x.size * weights.size > _WORTH_SCIPY:
        from scipy import ndimage

        return ndimage.correlate(x.astype(float), weights.astype(float), mode="constant")
    total = np.zeros_like(x, float)
    padded = np.pad(x, [(taps // 2, taps // 2) for taps in weights.shape])
    for tap in np.ndindex(weights.shape):
        window = tuple(slice(start, start + n) for start, n in zip(tap, x.shape, strict=True))
        total += padded[window] * weights[tap].astype(float).reshape(1)
    return total


class Correlation(Problem):
    """An input and a filter with as many axes, whose centre is at each length // 2."""

    def reference(self, *inputs: Any) -> Any:
        return correlate_reference(*inputs)


@dataclass(frozen=True)
class Copy(Problem):
    n: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return ((self.n,),)

    def reference(self, *inputs: Any) -> Any:
        return inputs[0].astype(float)


@dataclass(frozen=True)
class Arithmetic(Problem):
    """What 1d/arithmetic.cu computes: 16 sums that start at 0 to 15 and gain x * w 256 times."""

    n: int
    dtype: str = "float32"

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.n,), (1,)

    @property
    def terms(self) -> int:
        return 16 * 256

    def reference(self, *inputs: Any) -> Any:
        return self.terms * inputs[0].astype(float) * inputs[1] + sum(range(16))

    def tolerance(self, *inputs: Any) -> float:
        # Adding one value again and again rounds the same way each time, so errors do not cancel.
        return 32 * super().tolerance(*inputs) + self.terms * 16 * float(np.finfo(self.dtype).eps)


@dataclass(frozen=True)
class Signal(Correlation):
    """`n` samples and a filter of 2 * radius + 1 taps."""

    n: int
    radius: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.n,), (2 * self.radius + 1,)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.n, self.radius


@dataclass(frozen=True)
class Image(Correlation):
    """One channel and a square filter of side 2 * radius + 1."""

    height: int
    width: int
    radius: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.height, self.width), (2 * self.radius + 1,) * 2

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.height, self.width, self.radius


@dataclass(frozen=True)
class Volume(Correlation):
    """One channel and a cubic filter of side 2 * radius + 1."""

    _SMALL: ClassVar = {"depth": 16, "height": 32, "width": 32}

    depth: int
    height: int
    width: int
    radius: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.depth, self.height, self.width), (2 * self.radius + 1,) * 3


@dataclass(frozen=True)
class RowFilter(Problem):
    """A 1D filter along each row, with the result transposed."""

    height: int
    width: int
    radius: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.height, self.width), (2 * self.radius + 1,)

    @property
    def output_shape(self) -> Shape:
        return self.width, self.height

    def reference(self, *inputs: Any) -> Any:
        return correlate_reference(inputs[0], inputs[1][None, :]).T


@dataclass(frozen=True)
class Transpose(Problem):
    height: int
    width: int

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return ((self.height, self.width),)

    @property
    def output_shape(self) -> Shape:
        return self.width, self.height

    def reference(self, *inputs: Any) -> Any:
        return inputs[0].T.astype(float)

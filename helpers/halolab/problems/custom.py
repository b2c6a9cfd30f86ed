"""A problem whose right answer the learner supplies."""

import inspect
import math
import weakref
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.problems.comparing import share_of_largest
from halolab.problems.core import Problem, Shape, shrunk, whole_number
from halolab.runtime.arguments import to_numpy
from halolab.simulator.values import Array

_SMALL_SIDES = {1: 8192, 2: 128, 3: 32}  # by the number of axes; 16 for more


class Custom(Problem):
    """`reference(*inputs)` gives the right output. It gets floats as float64.

    `like` is a problem whose inputs these are like, or a list with a shape or an example of each
    input. An output may be wrong by `tolerance` times the largest right one, or times 1 if that is
    more. With a problem and no reference, only the tolerance changes.
    """

    is_plain = False

    def __init__(
        self,
        like: Problem | Sequence[Any],
        reference: Callable[..., Any] | None = None,
        tolerance: float | None = None,
        output_shape: Sequence[int] | None = None,
        flops: int | None = None,
    ) -> None:
        self.like = like if isinstance(like, Problem) else None
        if not callable(reference) and (reference is not None or self.like is None):
            raise HalolabError(
                "reference must be a function of the inputs that returns the output."
            )
        if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= tolerance < 1):
            raise HalolabError(
                f"tolerance is a fraction of the largest output, below 1, not {tolerance!r}."
            )
        self._reference, self._tolerance = reference, tolerance
        self._shapes, self._types = _inputs_of(like)
        self.dtype = self._types[0]
        if reference is not None:
            _check_parameters(reference, self.input_names)
        usual_shape = self.like.output_shape if self.like else self._shapes[0]
        self._output_shape = usual_shape if output_shape is None else _shape(output_shape)
        usual_flops = self.like.flops if self.like else 0
        self._flops = usual_flops if flops is None else whole_number("flops", flops, 0)
        self._largest: tuple[list[weakref.ref[Any]], float] | None = None  # of the latest inputs
        self._check_size()

    def __repr__(self) -> str:
        own = "reference" if self._reference else "tolerance"
        if self.like:
            return f"{self.like} with your {own}"
        inputs = (
            f"{kind}{list(shape)}" for shape, kind in zip(self._shapes, self._types, strict=True)
        )
        return f"Custom({', '.join(inputs)})"

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return self._shapes

    @property
    def input_types(self) -> tuple[str, ...]:
        return self._types

    @property
    def input_names(self) -> tuple[str, ...]:
        return (
            self.like.input_names
            if self.like
            else tuple(f"input{i + 1}" for i in range(len(self._shapes)))
        )

    @property
    def output_shape(self) -> Shape:
        return self._output_shape

    @property
    def sizes(self) -> tuple[Any, ...]:
        return self.like.sizes if self.like else ()

    @property
    def terms(self) -> int:
        return self.like.terms if self.like else 0

    @property
    def flops(self) -> int:
        return self._flops

    @property
    def bytes(self) -> int:
        arrays = zip((*self._shapes, self._output_shape), (*self._types, self.dtype), strict=True)
        return sum(math.prod(shape) * np.dtype(kind).itemsize for shape, kind in arrays)

    def random_inputs(self, seed: int = 0) -> list[Array]:
        rng = np.random.default_rng(seed)
        return [random_array(rng, *each) for each in zip(self._shapes, self._types, strict=True)]

    def reference(self, *inputs: Any) -> Array:
        expected = self._ask(inputs)
        if expected.shape != self.output_shape:
            raise HalolabError(
                f"On {self} the reference returned shape {expected.shape}, not "
                f"{self.output_shape}. If that is meant, use lab.Custom(..., output_shape=)."
            )
        self._largest = list(map(weakref.ref, inputs)), float(np.abs(expected).max())
        return expected

    def _ask(self, inputs: Sequence[Any]) -> Array:
        arrays = [to_numpy(array) for array in inputs]
        if self._reference is None:
            assert self.like
            return np.asarray(self.like.reference(*arrays))
        result = self._reference(
            *(a.astype(float if a.dtype.kind == "f" else a.dtype) for a in arrays)
        )
        expected = None if isinstance(result, tuple) else to_numpy(result)
        if expected is None or expected.dtype.kind not in "biuf":
            raise HalolabError(f"The reference returned a {type(result).__name__}, not an array.")
        if not np.isfinite(expected).all():
            raise HalolabError(
                f"On {self} the reference has a NaN or an infinity, which nothing can match."
            )
        return expected.astype(float)

    def tolerance(self, *inputs: Any) -> float:
        if self._largest is None or any(
            seen() is not array for seen, array in zip(self._largest[0], inputs, strict=True)
        ):
            self.reference(*inputs)
        assert self._largest
        return share_of_largest(self._largest[1], self.dtype, self._tolerance)

    @property
    def extents(self) -> dict[str, int]:
        """Without a problem to name them, each side is named by the first place that has it."""
        if self.like:
            return self.like.extents
        names: dict[int, str] = {}
        for array, shape in enumerate(self._shapes):
            for axis, side in enumerate(shape):
                names.setdefault(side, f"input {array}, axis {axis}")
        return {name: side for side, name in names.items()}

    def resized(self, **extents: Any) -> "Custom":
        """Sides that were equal stay equal, as a matrix product needs."""
        if self.like:
            return self._on(self.like.resized(**extents))
        sides = {self.extents[name]: side for name, side in extents.items()}
        shapes = [tuple(sides.get(side, side) for side in shape) for shape in self._shapes]
        return self._on(list(map(np.zeros, shapes, self._types)))

    def smaller(self) -> "Custom":
        if self.like:
            return self._on(self.like.smaller())
        unit = _SMALL_SIDES.get(max(map(len, self._shapes)), 16)
        return self.resized(**{name: shrunk(side, unit) for name, side in self.extents.items()})

    def _on(self, like: Problem | list[Array]) -> "Custom":
        """The same reference on other inputs. Only it knows the output's shape there."""
        draft = Custom(like, self._reference, self._tolerance)
        shape = draft._ask(draft.random_inputs()).shape
        return Custom(like, self._reference, self._tolerance, shape)


def _check_parameters(reference: Callable[..., Any], names: Sequence[str]) -> None:
    try:
        inspect.signature(reference).bind(*names)
    except ValueError:  # a built-in function may not tell
        return
    except TypeError:
        raise HalolabError(f"reference must be a function of ({', '.join(names)}).") from None


def _shape(given: Any) -> Shape:
    sides = given if isinstance(given, Sequence) else [given]
    return tuple(whole_number("A side", side, 1) for side in sides)


def _inputs_of(like: Problem | Sequence[Any]) -> tuple[tuple[Shape, ...], tuple[str, ...]]:
    if isinstance(like, Problem):
        return like.input_shapes, like.input_types
    if not isinstance(like, list | tuple) or not like or all(isinstance(n, int) for n in like):
        raise HalolabError(
            "Give a problem, or a list with a shape or an example of each input, such as "
            f"[(512, 512), (5, 5)], not {like!r}."
        )
    shapes = tuple(_shape(getattr(each, "shape", each)) for each in like)
    types = tuple(np.dtype(getattr(each, "dtype", "float32")) for each in like)
    if strays := [kind for kind in types if kind.kind not in "iuf"]:
        raise HalolabError(f"An input must hold floats or integers, not {strays[0]}.")
    return shapes, tuple(kind.name for kind in types)


def random_array(rng: np.random.Generator, shape: Shape, dtype: str) -> Array:
    """Integers are as in a photograph: from 0 to 255, or as much of that as fits."""
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape, np.float32).astype(dtype, copy=False)
    return rng.integers(0, min(255, np.iinfo(dtype).max), shape, np.dtype(dtype), endpoint=True)

"""Problems that a specification describes itself: by its shapes, reference or number format."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.checking import fields
from halolab.problems.comparing import USUAL_SHARES, share_of_largest
from halolab.problems.core import Problem, Shape
from halolab.problems.custom import random_array
from halolab.runtime.arguments import to_numpy
from halolab.simulator.values import Array

FILTER = "filter"
OUTPUT_TYPES = tuple(USUAL_SHARES)
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


@dataclass(frozen=True)
class CaseArrays:
    """The arrays of one case, and the sizes that follow them in the kernel's parameters."""

    title: str
    inputs: Mapping[str, Shape]
    output: Shape
    sizes: tuple[Any, ...]
    multiply_adds: int
    names: object  # has the sizes as attributes

    @classmethod
    def of(cls, problem: Problem) -> "CaseArrays":
        inputs = dict(zip(problem.input_names, problem.input_shapes, strict=True))
        output, sizes = problem.output_shape, problem.sizes
        return cls(repr(problem), inputs, output, sizes, problem.flops // 2, problem)


@dataclass(frozen=True)
class Rules:
    """What all the cases of one specification share."""

    file: Path
    dtype: str
    output_dtype: str
    tolerance: float | None
    mistakes: tuple[tuple[str, Callable[..., Any]], ...] = ()  # advice, and the output it is for


class OwnProblem(Problem):
    is_plain = False

    def __init__(
        self,
        layout: CaseArrays,
        answer: Callable[..., Any],
        rules: Rules,
        stand_in: Problem | None = None,
    ) -> None:
        self._layout, self._answer, self._rules, self._stand_in = layout, answer, rules, stand_in
        self.dtype, self.output_dtype = rules.dtype, rules.output_dtype
        self._check_size()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._layout.names, name):
            raise AttributeError(f"{self._layout.title} has no size called {name}.")
        return getattr(self._layout.names, name)

    def __repr__(self) -> str:
        return self._layout.title + ("" if self.dtype == "float32" else f" in {self.dtype}")

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(self._layout.inputs)

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return tuple(self._layout.inputs.values())

    @property
    def output_shape(self) -> Shape:
        return self._layout.output

    @property
    def sizes(self) -> tuple[Any, ...]:
        return self._layout.sizes

    @property
    def terms(self) -> int:
        if isinstance(self._layout.names, Problem):
            return self._layout.names.terms
        return math.prod(self._layout.inputs.get(FILTER, (0,)))

    @property
    def flops(self) -> int:
        return 2 * self._layout.multiply_adds

    @property
    def bytes(self) -> int:
        inputs = sum(map(math.prod, self.input_shapes)) * np.dtype(self.dtype).itemsize
        return inputs + self.outputs * np.dtype(self.output_dtype).itemsize

    @property
    def extents(self) -> dict[str, int]:
        return {}  # only the specification knows which sizes go together

    def smaller(self) -> Problem:
        return self._stand_in or self

    def random_inputs(self, seed: int = 0) -> list[Array]:
        rng = np.random.default_rng(seed)
        return [random_array(rng, shape, self.dtype) for shape in self.input_shapes]

    def reference(self, *inputs: Any) -> Array:
        return self._output_of("reference", self._answer, inputs)

    def mistaken_outputs(self, *inputs: Any) -> dict[str, Array]:
        """What each foreseen mistake gives, by its advice."""
        return {
            advice: self._output_of("mistakes", answer, inputs)
            for advice, answer in self._rules.mistakes
        }

    def _output_of(self, field: str, answer: Callable[..., Any], inputs: Sequence[Any]) -> Array:
        arrays = [to_numpy(array).astype(float) for array in inputs]
        with fields.blaming(self._rules.file, field, self):
            result = answer(*arrays, **self._sizes_asked_by(answer, len(arrays)))
            is_array = isinstance(result, np.ndarray) and result.dtype.kind in "biuf"
            if not is_array:
                raise HalolabError(f"It returned {type(result).__name__}, not an array of numbers.")
            if result.shape != self.output_shape:
                raise HalolabError(
                    f"It returned the shape {result.shape}, and the output has {self.output_shape}."
                )
            if not np.isfinite(result).all():
                raise HalolabError("It returned a NaN or an infinity, which nothing can match.")
        return result.astype(float)

    def _sizes_asked_by(self, answer: Callable[..., Any], inputs: int) -> dict[str, Any]:
        """Its parameters after the inputs, such as a stride, which no array's shape gives."""
        try:
            later = list(inspect.signature(answer).parameters.values())[inputs:]
        except (TypeError, ValueError):  # some of NumPy's functions have no signature
            return {}
        named = (each for each in later if each.kind in _BY_NAME and each.default is each.empty)
        sizes = self._layout.names
        return {each.name: getattr(sizes, each.name) for each in named if hasattr(sizes, each.name)}

    def tolerance(self, *inputs: Any) -> float:
        return share_of_largest(self.reference(*inputs), self.output_dtype, self._rules.tolerance)

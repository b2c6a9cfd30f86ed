"""Problems that a specification describes itself: by its shapes, reference or number format."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from halolab.base.errors import HalolabError
from halolab.checking import fields
from halolab.checking.traffic import KnownArray
from halolab.problems import stand_ins
from halolab.problems.comparing import USUAL_SHARES, share_of_largest
from halolab.problems.core import Problem, Shape
from halolab.problems.custom import random_array
from halolab.runtime.arguments import to_numpy
from halolab.simulator.values import Array

FILTER = "filter"
FLOAT_TYPES = tuple(USUAL_SHARES)
_GARBAGE = 0xA5  # in each byte of an integer output, which has no NaN
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class _Section(NamedTuple):
    name: str
    shape: Shape
    is_low: bool = False  # the low 32 bits of 64-bit integers, which a float64 would round away


@dataclass(frozen=True)
class CaseArrays:
    """The arrays of one case, and the scalars that follow them in the parameters.

    An array that is changed in place is both an input and an output. Several outputs are compared
    as one, joined end to end.
    """

    title: str
    inputs: Mapping[str, Shape]
    outputs: Mapping[str, Shape]
    types: Mapping[str, str]  # of each array
    sizes: tuple[Any, ...]
    multiply_adds: int
    names: object  # has the sizes as attributes
    data: Callable[..., Any] | None = None  # from a generator of random numbers, to some inputs

    def blank(self, inputs: Sequence[Array], is_zero: bool = False) -> dict[str, Array]:
        """Every array, as an answer finds it. Zeros take no memory."""
        arrays = dict(zip(self.inputs, inputs, strict=True))
        for name in (name for name in self.outputs if name not in arrays):
            arrays[name] = out = np.zeros(self.outputs[name], self.types[name])
            if not is_zero and out.dtype.kind == "f":
                out.fill(np.nan)
            elif not is_zero:
                out.view(np.uint8).fill(_GARBAGE)
        return arrays

    def known(self, arrays: Mapping[str, Array]) -> list[KnownArray]:
        return [KnownArray(n, a, n in self.inputs, n in self.outputs) for n, a in arrays.items()]

    @property
    def sections(self) -> list[_Section]:
        whole = [_Section(*output) for output in self.outputs.items()]
        wide = (each for each in whole if self.types[each.name] in ("int64", "uint64"))
        return [*whole, *(each._replace(is_low=True) for each in wide)]

    @property
    def joined_shape(self) -> Shape:
        shapes = [section.shape for section in self.sections]
        return shapes[0] if len(shapes) == 1 else (sum(map(math.prod, shapes)),)

    def joined(self, arrays: Mapping[str, Array]) -> Array:
        parts = [
            arrays[name].astype(np.uint32) if is_low else arrays[name]
            for name, _, is_low in self.sections
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=None, dtype=float)

    @property
    def is_named(self) -> bool:
        """Whether an output must be called by the specification's name for it."""
        return [section.name for section in self.sections] != ["out"]

    def by_element(self, marked: Array) -> Array:
        """Marks on the joined outputs, with one for both parts of a 64-bit integer."""
        ends = np.cumsum([math.prod(section.shape) for section in self.sections])
        marks: dict[str, Array] = {}
        for section, part in zip(self.sections, np.split(marked.ravel(), ends), strict=False):
            marks[section.name] = marks.get(section.name, False) | part
        return np.concatenate(list(marks.values()))

    def place(self, position: int) -> str:
        """What an element of the joined outputs is called."""
        for name, shape, is_low in self.sections:
            if position < math.prod(shape):
                index = list(map(int, np.unravel_index(position, shape)))
                return f"{'the low half of ' * is_low}{name}{index}"
            position -= math.prod(shape)
        raise IndexError(position)


def arrays_of(problem: Problem) -> CaseArrays:
    if isinstance(problem, OwnProblem):
        return problem.layout
    inputs = dict(zip(problem.input_names, problem.input_shapes, strict=True))
    types = dict(zip(inputs, problem.input_types, strict=True))
    types["out"] = getattr(problem, "output_dtype", "float32")
    outputs, products = {"out": problem.output_shape}, problem.flops // 2
    return CaseArrays(repr(problem), inputs, outputs, types, problem.sizes, products, problem)


def as_plain(problem: Problem) -> Problem:
    """Without a specification's wrapping, if that changes nothing of what is computed."""
    return (problem.plain if isinstance(problem, OwnProblem) else None) or problem


@dataclass(frozen=True)
class Rules:
    """What all the cases of one specification share."""

    file: Path
    dtype: str
    output_dtype: str
    tolerance: float | Mapping[str, float] | None
    mistakes: tuple[tuple[str, Callable[..., Any]], ...] = ()  # advice, and the output it is for
    keeps_integers: bool = False  # else the reference gets them as floats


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

    @property
    def layout(self) -> CaseArrays:
        return self._layout

    @property
    def plain(self) -> Problem | None:
        """The problem that it was given as, if it has the same arrays and the same right answer."""
        given = self._layout.names
        if not isinstance(given, Problem) or self._answer != given.reference:
            return None
        return given if arrays_of(given).types == self._layout.types else None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # a copy that is being made has no layout yet
            raise AttributeError(name)
        if not hasattr(self._layout.names, name):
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
        return self._layout.joined_shape

    @property
    def input_types(self) -> tuple[str, ...]:
        return tuple(self._layout.types[name] for name in self._layout.inputs)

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
        arrays = (*self.layout.inputs.items(), *self.layout.outputs.items())
        return sum(
            math.prod(shape) * np.dtype(self.layout.types[n]).itemsize for n, shape in arrays
        )

    @property
    def extents(self) -> dict[str, int]:
        return {}  # only the specification knows which sizes go together

    def smaller(self) -> Problem:
        return self._stand_in or self

    def random_inputs(self, seed: int = 0) -> list[Array]:
        rng, layout = np.random.default_rng(seed), self.layout
        with fields.blaming(self._rules.file, "data", self):
            given = self.call(layout.data, rng) if layout.data else {}
            is_named = isinstance(given, Mapping) and set(given) <= set(layout.inputs)
            fields.require(is_named, f"a dict of arrays among {', '.join(layout.inputs)}", given)
            if layout.data and stand_ins.is_quick(self):
                again = self.call(layout.data, np.random.default_rng(seed))
                if any(
                    np.asarray(given[n]).tobytes() != np.asarray(again[n]).tobytes() for n in given
                ):
                    raise HalolabError(
                        "It gives other data each time. Draw only from the generator that it is "
                        "given, and not from np.random."
                    )
            return [
                _as_type(name, given[name], shape, layout.types[name])
                if name in given
                else random_array(rng, shape, layout.types[name])
                for name, shape in layout.inputs.items()
            ]

    def reference(self, *inputs: Any) -> Array:
        return self.layout.joined(self.results(*inputs)).astype(float)

    def results(self, *inputs: Any) -> dict[str, Array]:
        """The right outputs, by name."""
        return self._outputs_of("reference", self._answer, inputs)

    def mistaken_outputs(self, *inputs: Any) -> dict[str, Array]:
        """What each foreseen mistake gives, by its advice."""
        return {
            advice: self.layout.joined(self._outputs_of("mistakes", answer, inputs))
            for advice, answer in self._rules.mistakes
        }

    def _outputs_of(
        self, field: str, answer: Callable[..., Any], inputs: Sequence[Any]
    ) -> dict[str, Array]:
        outputs = self.layout.outputs
        with fields.blaming(self._rules.file, field, self):
            result = self.call(answer, *(self._widened(to_numpy(array)) for array in inputs))
            if not isinstance(result, Mapping):
                result = {next(iter(outputs)): result}
            if set(result) != set(outputs):
                raise HalolabError(f"It must return a dict with {', '.join(outputs)}.")
            return {name: self._checked(name, result[name]) for name in outputs}

    def _widened(self, array: Array) -> Array:
        """So that a reference neither overflows nor rounds."""
        if array.dtype.kind == "f" or not self._rules.keeps_integers:
            return array.astype(float)
        return array.astype(np.uint64 if array.dtype == np.uint64 else np.int64)

    def _checked(self, name: str, result: Any) -> Array:
        shape, dtype = self.layout.outputs[name], self.layout.types[name]
        if isinstance(result, Real) and math.prod(shape) == 1:
            result = np.full(shape, result)
        if not (isinstance(result, np.ndarray) and result.dtype.kind in "biuf"):
            raise HalolabError(f"It returned {type(result).__name__}, not an array of numbers.")
        if result.shape != shape:
            raise HalolabError(f"It returned the shape {result.shape}, and the output has {shape}.")
        if not np.isfinite(result).all():
            raise HalolabError("It returned a NaN or an infinity, which nothing can match.")
        if dtype not in FLOAT_TYPES or self._share(name) == 0:
            return _as_type(name, result, shape, dtype)
        return result.astype(float)

    def call(self, function: Callable[..., Any], *first: Any) -> Any:
        """One of the specification's functions, with any sizes that it asks for by name."""
        return function(*first, **self._sizes_asked_by(function, len(first)))

    def _sizes_asked_by(self, answer: Callable[..., Any], inputs: int) -> dict[str, Any]:
        """Its parameters after the inputs, such as a stride, which no array's shape gives."""
        try:
            later = list(inspect.signature(answer).parameters.values())[inputs:]
        except (TypeError, ValueError):  # some of NumPy's functions have no signature
            return {}
        named = (each for each in later if each.kind in _BY_NAME and each.default is each.empty)
        sizes = self._layout.names
        return {each.name: getattr(sizes, each.name) for each in named if hasattr(sizes, each.name)}

    def _share(self, name: str) -> float | None:
        """One number is for the floats, if there are any. Integers are exact without one."""
        given, types = self._rules.tolerance, self.layout.types
        if isinstance(given, Mapping):
            given = given.get(name)
        elif types[name] not in FLOAT_TYPES:
            given = 0 if any(types[n] in FLOAT_TYPES for n in self.layout.outputs) else given
        return given if types[name] in FLOAT_TYPES else given or 0

    def tolerance(self, *inputs: Any) -> Any:
        """With several outputs, one for each of their elements."""
        right, sections, each = self.results(*inputs), self.layout.sections, list[float]()
        for name, _, is_low in sections:
            allowed = share_of_largest(right[name], self.layout.types[name], self._share(name))
            each.append(math.inf if is_low and allowed else allowed)
        return (
            each[0] if len(each) == 1 else np.repeat(each, [math.prod(s.shape) for s in sections])
        )


def _as_type(name: str, values: Any, shape: Shape, dtype: str) -> Array:
    given = np.asarray(values)
    if given.shape != shape:
        raise HalolabError(f"{name} has the shape {given.shape}, and must have {shape}.")
    with np.errstate(invalid="ignore"):
        array = given.astype(dtype, order="C")
    if array.dtype.kind != "f" and (array != given).any():
        raise HalolabError(f"{name} is {dtype}, which cannot hold {given[array != given][0]}.")
    return array

"""Refuse the wrong kind of argument to a `draw` function, going by its annotations."""

import inspect
import os
from collections.abc import Callable, Mapping
from functools import wraps
from numbers import Integral
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from halolab.base.errors import HalolabError
from halolab.runtime.arguments import to_numpy
from halolab.simulator.values import Array

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_CAPTIONS = ("title", "unit", "x", "y")  # Matplotlib prints whatever these are
_DESCRIPTIONS = {
    "Comparison": "the result of lab.time(...)",
    "Estimate": "the result of estimate()",
    "Layer": "a lab.Layer",
    "Occupancy": "the result of occupancy()",
    "PathLike": "a path",
    "Plan": "a plan from lab.plan(...)",
    "Profile": "the result of profile()",
    "Report": "the result of halolab.check(...)",
    "Trace": "the result of trace()",
    "int": "a whole number",
    "str": "text",
}


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    signature, hints = inspect.signature(function), get_type_hints(function)

    @wraps(function)
    def checking(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for name, value in signature.bind_partial(*args, **kwargs).arguments.items():
            is_caption = name in _CAPTIONS and hints[name] is str
            # Lesson 07 counts registers, and under clang finds none.
            has_no_counts = function.__name__ == "counts" and isinstance(value, dict) and not value
            if not (is_caption or has_no_counts or _fits(value, hints[name])):
                raise HalolabError(
                    f"draw.{function.__name__} needs {_describe(hints[name])} for `{name}`, and "
                    f"was given {kind_of(value)}."
                )
        return function(*args, **kwargs)

    return checking


def _fits(value: object, hint: Any) -> bool:
    origin = get_origin(hint) or hint
    if origin in (Union, UnionType):
        return any(_fits(value, each) for each in get_args(hint))
    if origin is Mapping:
        items = list(value.values()) if isinstance(value, Mapping) else []
        return bool(items) and all(_fits(item, get_args(hint)[1]) for item in items)
    if origin is int:
        return isinstance(value, Integral)
    if origin in (Any, np.ndarray) or not isinstance(origin, type):
        return True  # data is left to `numbers`, since lists and CuPy arrays will do
    return isinstance(value, origin)


def _describe(hint: Any) -> str:
    origin = get_origin(hint) or hint
    if origin in (Union, UnionType):
        kinds = [each for each in get_args(hint) if each is not NoneType]
        if os.PathLike[str] in kinds:
            kinds.remove(str)
        return ", or ".join(map(_describe, kinds))
    if origin is Mapping:
        return f"a dict from labels to {_describe(get_args(hint)[1])}"
    if origin in (Any, np.ndarray):
        return "numbers"
    return _DESCRIPTIONS.get(origin.__name__, f"a {origin.__name__}")


def kind_of(value: object) -> str:
    if isinstance(value, Mapping):
        held = dict.fromkeys(type(item).__name__ for item in value.values())
        return f"a dict of {' and '.join(held)}" if held else "an empty dict"
    names = (kind.__name__ for kind in type(value).__mro__)
    described = next((_DESCRIPTIONS[name] for name in names if name in _DESCRIPTIONS), None)
    return described or f"an object of type {type(value).__name__}"


def numbers(what: str, value: Any, *dimensions: int) -> Array:
    """`value` as an array, which must have one of these numbers of axes."""
    try:
        array = value if np.ma.isMaskedArray(value) else to_numpy(value)
    except ValueError:  # rows of unequal length
        raise HalolabError(f"The rows of {what} differ in length.") from None
    if array.dtype.kind not in "biuf":
        raise HalolabError(f"draw needs real numbers for {what}, and was given {kind_of(value)}.")
    if array.ndim not in dimensions or not array.size:
        wanted = " or ".join(f"{n}D values" if n else "one number" for n in dimensions)
        raise HalolabError(f"draw needs {wanted} for {what}, and its shape is {array.shape}.")
    return array

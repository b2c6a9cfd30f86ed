"""A launch function, `run(x, weights)`, launches kernels and returns the output.

If it has a parameter called `problem`, it is given that too. Its other parameters are its options.
"""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from halolab.base.errors import HalolabError
from halolab.problems.core import MAX_ELEMENTS, Problem, Shape
from halolab.runtime import routing
from halolab.simulator.values import Array

Run = Callable[..., Any]
AnyRun = TypeVar("AnyRun", bound=Run)


class Promise(NamedTuple):
    """What a course kernel's launch function says about itself."""

    problem: type[Problem]
    defaults: dict[str, Any]  # of its options
    may_be_zero: Sequence[str]


def solves(
    kind: type[Problem], may_be_zero: Sequence[str] = (), more_options: Any = None
) -> Callable[[AnyRun], AnyRun]:
    """Say which problems a function is for, and that it takes CuPy arrays as well as NumPy's.

    `more_options` is a dataclass whose fields are options too.
    """

    def mark(run: AnyRun) -> AnyRun:
        parameters = inspect.signature(run).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        if more_options:
            defaults = dataclasses.asdict(more_options()) | defaults
        vars(run)["promise"] = Promise(kind, defaults, may_be_zero)
        return run

    return mark


def promise_of(run: Run) -> Promise | None:
    promise = getattr(run, "promise", None)
    return promise if isinstance(promise, Promise) else None


def bind(run: Run, problem: Problem, options: Mapping[str, Any]) -> Run:
    """`run` as a function of the problem's inputs alone."""
    names = problem.input_names
    try:
        signature = inspect.signature(run)
        keywords = {"problem": problem, **options} if _wants_problem(signature, names) else options
        signature.bind(*names, **keywords)
    except (TypeError, ValueError) as error:
        why = f" ({error})" if options and callable(run) else ""
        raise HalolabError(
            f"run must be a function of ({', '.join([*names, *options])}) that returns the "
            f"output{why}."
        ) from None
    return partial(run, **keywords) if keywords else run


def _wants_problem(signature: inspect.Signature, inputs: Sequence[str]) -> bool:
    return (
        "problem" in signature.parameters.keys() - signature.bind_partial(*inputs).arguments.keys()
    )


def cover(length: int, piece: int) -> int:
    """How many pieces it takes to cover a length."""
    return -(-length // piece)


def blank(like: Array, shape: Shape | None = None, dtype: Any = None) -> Array:
    """An output of the same kind as an input. It is NaN, so that what is never written shows."""
    if routing.current().rehearsal:  # nothing will read it, and an empty array takes no memory
        return np.empty_like(like, dtype, shape=shape)
    return np.full_like(like, np.nan, dtype, shape=shape)


def scratch(name: str, like: Array, length: int, dtype: Any = None) -> Array:
    """An array that one launch leaves for the next."""
    if length > MAX_ELEMENTS:
        raise HalolabError(
            f"The {name} array would have {length:,} elements, over {MAX_ELEMENTS:,}."
        )
    if noted := routing.current().rehearsal:
        noted.scratch[name] = cover(length * np.dtype(dtype or like.dtype).itemsize, like.itemsize)
    return blank(like, (length,), dtype)

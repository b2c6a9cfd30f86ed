"""Whether an output is right. Every comparison with a tolerance goes through `agrees`."""

from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.problems.core import Problem
from halolab.runtime.arguments import is_cupy, to_numpy
from halolab.simulator.values import Array

USUAL_SHARES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-12}


def agrees(found: Any, right: Any, tolerance: float) -> Array:
    """Which elements are within the tolerance, of NumPy's or CuPy's arrays. NaN never is."""
    with np.errstate(invalid="ignore"):
        error = np.atleast_1d(found - right)
        close: Array = np.abs(error, out=error) <= tolerance
    return close


def share_of_largest(right: Any, dtype: str, share: float | None = None) -> float:
    """A tolerance where rounding cannot be bounded: a share of the largest output, or of 1."""
    if share is None:
        share = USUAL_SHARES.get(dtype, USUAL_SHARES["float32"])
    return share * max(1, float(np.abs(right).max()))


def require_match(
    name: str, problem: Problem, inputs: Any, output: Any, expected: Any = None, slack: float = 1
) -> None:
    """Raise unless every output is within rounding of the reference."""
    if (shape := getattr(output, "shape", None)) != problem.output_shape:
        what = f"a {type(output).__name__}" if shape is None else f"an array of shape {shape}"
        raise HalolabError(
            f"The launch function of {name} returned {what}. On {problem} it must return the "
            f"output, of shape {problem.output_shape}."
        )
    expected = problem.reference(*inputs) if expected is None else expected
    output = np.asarray(output, like=expected) if is_cupy(expected) else to_numpy(output)
    wrong = ~agrees(output, expected, slack * problem.tolerance(*inputs))
    if count := int(wrong.sum()):
        first = tuple(map(int, np.unravel_index(int(wrong.argmax()), wrong.shape)))
        raise HalolabError(
            f"{name} is wrong on {problem}: {count:,} of {wrong.size:,} outputs differ from the "
            f"float64 reference, the first at {first}."
        )

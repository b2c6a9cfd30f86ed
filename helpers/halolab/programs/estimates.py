"""Estimated times for launches that a program repeats, where each estimate takes a while."""

from halolab.estimating import Estimate, estimate_launch
from halolab.runtime.launch import Launch

_MOST_VARIANTS = 8


class Estimates:
    """For one kernel. Launches of one shape with the same numbers as arguments share an estimate.

    Once a shape has had eight different sets of numbers, further ones take the latest estimate.
    """

    def __init__(self) -> None:
        self._by_shape: dict[object, dict[object, Estimate]] = {}

    def of(self, launch: Launch) -> Estimate:
        sizes = tuple(array.value.nbytes for array in launch.arrays)
        variants = self._by_shape.setdefault(
            (launch.grid, launch.block, launch.shared_mem, sizes), {}
        )
        pairs = zip(launch.entry.parameters, launch.arguments, strict=True)
        numbers = tuple(value for parameter, value in pairs if not parameter.is_pointer)
        if numbers not in variants:
            if len(variants) == _MOST_VARIANTS:
                return next(reversed(variants.values()))
            variants[numbers] = estimate_launch(launch)
        return variants[numbers]

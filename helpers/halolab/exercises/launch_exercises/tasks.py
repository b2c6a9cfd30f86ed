"""What each launch exercise is tried on, and what a right launch then passes to the kernel."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from halolab.problems.core import Image, Signal
from halolab.simulator.values import Array

# The first size is ragged for every usual block, and long enough that a swap of x and y shows.
_LENGTHS_AND_RADII = ((2100, 4), (2048, 1), (1, 2), (77, 40), (66_949, 1), (300, 293))
_SIDES = ((45, 200), (200, 45), (64, 64), (1, 1), (2, 1171), (1171, 2))
_LAPLACIAN = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]])


@dataclass(frozen=True, kw_only=True)
class LaunchCase:
    description: str
    given: tuple[Array | float, ...]  # to the learner's function, after the module
    arguments: dict[str, Array | float]  # what the kernel must get, by name, apart from `out`
    expected: Array
    tolerance: float
    constants: dict[str, Array] = field(default_factory=dict)
    halo: int | None = None  # the radius, if the kernel's tile is in dynamic shared memory
    outputs_a_thread: int = 1  # along x


def tiled_signals() -> Iterator[LaunchCase]:
    for n, radius in _LENGTHS_AND_RADII:
        signal = Signal(n, radius)
        x, weights = signal.random_inputs()
        yield LaunchCase(
            description=f"a signal of length {n:,} and a filter of radius {radius}",
            given=(x, weights),
            arguments={"in": x, "filter": weights, "n": n, "radius": radius},
            expected=signal.reference(x, weights),
            tolerance=signal.tolerance(x, weights),
            halo=radius,
            outputs_a_thread=2,
        )


def sharpened_images() -> Iterator[LaunchCase]:
    for (height, width), amount in zip(_SIDES, (0.5, 1.25, 0.75, 2.5, 0.25, 1.5), strict=True):
        image = Image(height, width, 1)
        x, _ = image.random_inputs()
        weights = amount * _LAPLACIAN + np.pad([[1]], 1)
        yield LaunchCase(
            description=f"an image of height {height} and width {width}",
            given=(x, amount),
            arguments={"in": x, "height": height, "width": width, "amount": amount},
            expected=image.reference(x, weights),
            tolerance=image.tolerance(x, weights),
        )


def filtered_images() -> Iterator[LaunchCase]:
    for (height, width), radius in zip(_SIDES, (2, 1, 3, 4, 1, 2), strict=True):
        image = Image(height, width, radius)
        x, weights = image.random_inputs()
        yield LaunchCase(
            description=f"an image of height {height} and width {width}, with radius {radius}",
            given=(x, weights.astype(np.float64)),
            arguments={"in": x, "height": height, "width": width, "radius": radius},
            expected=image.reference(x, weights),
            tolerance=image.tolerance(x, weights),
            constants={"c_weights": weights},
        )

"""Shapes chosen to expose mistakes: around tile sizes, in several blocks, and far from square."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from halolab.base.errors import HalolabError
from halolab.problems.core import Image, Problem, Signal, Volume, whole_number
from halolab.problems.layer import Layer

MAX_FILTER_SIZE = 65

LENGTHS = (1, 2, *(tile + d for tile in (32, 64, 128, 256, 512, 1024) for d in (-1, 0, 1)))
SIDES = (
    *((1, 1), (2, 3), (3, 2), (1, 35), (35, 1)),
    *((t + a, t + b) for t in (8, 16, 32) for a, b in ((-1, 1), (0, 0), (1, -1))),
    (65, 63),
)
THIN_SIDES = ((5, 277), (277, 5))
_VOLUMES = (
    *((1, 1, 1), (2, 3, 4), (7, 8, 9), (8, 8, 8), (9, 7, 8), (8, 9, 7), (11, 19, 21)),
    *((35, 3, 2), (2, 35, 3), (3, 2, 35)),
)
_LAYERS = (  # N, C, K, and the output's rows and columns
    (1, 1, 1, 1, 1),
    (1, 2, 1, 2, 3),
    (2, 1, 3, 3, 2),
    (3, 5, 2, 7, 9),
    (1, 2, 9, 8, 8),
    (1, 9, 2, 15, 17),
    (2, 2, 1, 16, 16),
    (2, 3, 2, 17, 15),
    (1, 2, 2, 33, 31),
)
_LARGE_LAYER = (3, 3, 4, 21, 37)


def filter_sizes(given: int | Iterable[int]) -> list[int]:
    given = given.tolist() if isinstance(given, np.ndarray) else given
    sizes = sorted(
        {
            whole_number("A filter size", n, 1)
            for n in (given if isinstance(given, Iterable) else [given])
        }
    )
    if not sizes or sizes[-1] > MAX_FILTER_SIZE:
        raise HalolabError(
            f"filter_sizes needs at least one size, and none over {MAX_FILTER_SIZE}."
        )
    return sizes


def _radii(sizes: Sequence[int]) -> list[int]:
    if even := [size for size in sizes if size % 2 == 0]:
        raise HalolabError(f"A filter size is 2 * radius + 1, so {even[0]} is not one.")
    return [size // 2 for size in sizes]


def signals(sizes: Sequence[int]) -> list[Problem]:
    radii = _radii(sizes)
    small = [Signal(n, radius) for n, radius in zip(LENGTHS, cycle(radii))]
    return [*small, *(Signal(2500, radius) for radius in radii)]


def images(sizes: Sequence[int]) -> list[Problem]:
    radii = _radii(sizes)
    small = [Image(*sides, radius) for sides, radius in zip(SIDES, cycle(radii))]
    return [*small, *(Image(*sides, r) for sides in ((69, 45), (45, 70)) for r in radii)]


def volumes(sizes: Sequence[int]) -> list[Problem]:
    radii = _radii(sizes)
    every = (Volume(*sides, r) for sides, r in zip(_VOLUMES, cycle(radii)))
    return list(dict.fromkeys([*every, *(Volume(11, 19, 21, radius) for radius in radii)]))


def layer(
    shape: Sequence[int],
    size: int,
    spare: bool = False,
    same: bool = False,
    kind: type[Layer] = Layer,
    **options: Any,
) -> Layer:
    """A layer with the given N, C, K, P and Q. With `same`, it is padded by half its filter.

    Its last window ends at the last cell of the padding. With `spare`, it stops short of that by
    as much as the stride allows.
    """
    N, C, K, *sides = shape
    roomy = Layer(1, 1, 1, 10_000, 10_000, size, size, **options)
    padding = tuple(span // 2 for span in roomy.span) if same else roomy.padding
    H, W = (
        max(1, (n - 1) * step + span - 2 * pad + (step - 1 if spare else 0))
        for n, step, span, pad in zip(sides, roomy.stride, roomy.span, padding, strict=True)
    )
    settings: dict[str, Any] = options | {"padding": padding}
    return kind(N, C, K, H, W, size, size, **settings)


def layers(sizes: Sequence[int], **options: Any) -> list[Problem]:
    """The options are those of `layer`."""
    shapes = [*zip(_LAYERS, cycle(sizes)), *((_LARGE_LAYER, size) for size in sizes)]
    every = (layer(*each, spare, **options) for each in shapes for spare in (False, True))
    return list(dict.fromkeys(every))  # at stride 1 the two are the same


def thin_images(size: int) -> list[Problem]:
    return [Image(*sides, size // 2) for sides in THIN_SIDES]


def strided_layers(kind: type[Layer]) -> list[Problem]:
    """For a kernel that takes any stride and padding."""

    def case(shape: Sequence[int], size: int, stride: int, padding: int, spare: bool) -> Problem:
        return layer(shape, size, spare, kind=kind, stride=stride, padding=padding)

    return [
        *layers([1, 3], kind=kind)[::2],
        # Shape, filter, stride, padding, and whether the last window stops short of the edge.
        case((1, 1, 1, 1, 1), 3, 1, 1, False),
        case((2, 3, 2, 5, 7), 3, 1, 1, False),
        case((1, 2, 1, 2, 3), 3, 2, 1, True),
        case((3, 2, 2, 7, 4), 3, 2, 1, False),
        case((2, 2, 3, 4, 7), 2, 2, 0, True),
        case((2, 1, 2, 5, 6), 5, 3, 2, False),
        case((2, 2, 1, 6, 5), 2, 3, 2, True),
        case((3, 3, 4, 21, 37), 3, 2, 1, False),
        case((1, 1, 2, 2, 277), 3, 1, 1, False),
        case((1, 2, 1, 277, 2), 3, 1, 1, False),
        case((261, 1, 2, 1, 2), 2, 1, 0, False),
        case((2, 67, 3, 2, 3), 1, 1, 0, False),
        case((2, 3, 67, 3, 2), 1, 1, 0, False),
    ]

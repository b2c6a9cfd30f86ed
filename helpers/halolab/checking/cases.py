"""Shapes chosen to expose mistakes: around tile sizes, in several blocks, and far from square."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from halolab.convolution.layer import Layer
from halolab.convolution.problems import Image, Problem, Signal, whole_number
from halolab.errors import HalolabError

MAX_FILTER_SIZE = 65

_LENGTHS = (1, 2, *(tile + d for tile in (32, 64, 128, 256, 512, 1024) for d in (-1, 0, 1)))
_SIDES = (
    *((1, 1), (2, 3), (3, 2), (1, 35), (35, 1)),
    *((t + a, t + b) for t in (8, 16, 32) for a, b in ((-1, 1), (0, 0), (1, -1))),
    (65, 63),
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
    small = [Signal(n, radius) for n, radius in zip(_LENGTHS, cycle(radii))]
    return [*small, *(Signal(2500, radius) for radius in radii)]


def images(sizes: Sequence[int]) -> list[Problem]:
    radii = _radii(sizes)
    small = [Image(*sides, radius) for sides, radius in zip(_SIDES, cycle(radii))]
    return [*small, *(Image(*sides, r) for sides in ((69, 45), (45, 70)) for r in radii)]


def layers(
    sizes: Sequence[int], same: bool = False, kind: type[Layer] = Layer, **options: Any
) -> list[Problem]:
    """With `same`, each case is padded by half its filter."""

    def case(N: int, C: int, K: int, P: int, Q: int, size: int) -> Layer:
        roomy = Layer(1, 1, 1, 10_000, 10_000, size, size, **options)
        padding = tuple(span // 2 for span in roomy.span) if same else roomy.padding
        H, W = (
            max(1, (n - 1) * step + span - 2 * pad + (step > 1))
            for n, step, span, pad in zip((P, Q), roomy.stride, roomy.span, padding, strict=True)
        )
        settings: dict[str, Any] = options | {"padding": padding}
        return kind(N, C, K, H, W, size, size, **settings)

    small = [case(*shape, size) for shape, size in zip(_LAYERS, cycle(sizes))]
    return [*small, *(case(2, 3, 4, 21, 37, size) for size in sizes)]

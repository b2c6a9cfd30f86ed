"""The kernel exercises: how each is launched, what it is tried on, and its budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from halolab.checking import cases
from halolab.checking.exercise_problems import (
    ChannelsLast,
    ClampedPhoto,
    InputGradient,
    SimpleLayer,
    Volume,
)
from halolab.convolution.catalog import cover
from halolab.convolution.problems import Image, Problem, Signal, Transpose
from halolab.runtime.profile import Profile

Geometry = tuple[tuple[int, ...], tuple[int, ...]]


class Budget(NamedTuple):
    what: str
    limit: float
    measure: Callable[[Profile, Any], float]
    advice: str


@dataclass(frozen=True)
class Exercise:
    function: str
    problems: Sequence[Problem]
    geometry: Callable[[Any], Geometry]
    counted_on: Problem
    budgets: Sequence[Budget]
    untouched: str  # the start of the skeleton's fingerprint
    sizes: int | None = None  # how many of the problem's sizes the kernel takes; default all
    stretch: bool = False


def _ratio(a: int, b: int) -> float:
    return a / b if b else 0


def _input_loads(limit: float, advice: str) -> Budget:
    return Budget(
        "loads from the input per output",
        limit,
        lambda c, p: next(iter(c.loads.values())) / p.outputs,
        advice,
    )


_ONE_STORE = Budget(
    "global stores per output",
    1,
    lambda c, p: c.global_store_bytes / 4 / p.outputs,
    "Keep the sum in a local variable and store it once.",
)
_COALESCED_STORES = Budget(
    "sectors per global store request",
    5,
    lambda c, p: _ratio(c.global_store_sectors, c.global_store_requests),
    "Neighbouring lanes should write neighbouring outputs.",
)
_COALESCED_LOADS = Budget(
    "sectors per global load request",
    5,
    lambda c, p: _ratio(c.global_load_sectors, c.global_load_requests),
    "Neighbouring lanes should read neighbouring or equal addresses.",
)
_IN_REGISTERS = Budget(
    "local-memory requests",
    0,
    lambda c, p: c.local_load_requests + c.local_store_requests,
    "An array stays in registers only if every index is a constant after unrolling.",
)
_NO_CONFLICTS = Budget(
    "wavefronts per shared request",
    1,
    lambda c, p: _ratio(
        c.shared_load_wavefronts + c.shared_store_wavefronts,
        c.shared_load_requests + c.shared_store_requests,
    ),
    "The pitch must change where cells are, in the indices as well as in the declaration.",
)
_USE_THE_TILE = "Load each cell of the tile once, and compute from shared memory."


def _flat(p: Problem) -> Geometry:
    return (cover(p.outputs, 256),), (256,)


def _tiles(p: Image | Transpose, across: int = 16, down: int = 16) -> tuple[int, int]:
    return cover(p.width, across), cover(p.height, down)


def _layers(kind: type[SimpleLayer]) -> list[Problem]:
    return [
        *cases.layers([1, 3], kind=kind)[::2],
        *cases.layers([3], kind=kind, stride=2, padding=1)[1::2],
    ]


_POINTWISE = [
    SimpleLayer(n, c, k, h, w, 1, 1)
    for n, c, k, h, w in (
        (1, 1, 1, 1, 1),
        (1, 16, 16, 4, 4),
        (2, 15, 17, 3, 5),
        (3, 17, 15, 7, 5),
        (2, 40, 35, 6, 7),
    )
]

EXERCISES = {
    "01_convolve": Exercise(
        "convolve", cases.signals([1, 3, 7]), _flat, Signal(4096, 3), [_ONE_STORE], "05137b600e"
    ),
    "02_tile": Exercise(
        "convolve",
        cases.signals([9]),
        _flat,
        Signal(4096, 4),
        [_input_loads(1.1, _USE_THE_TILE)],
        "35a6e68524",
        1,
    ),
    "03_tile": Exercise(
        "convolve",
        cases.images([5]),
        lambda p: (_tiles(p), (16, 16)),
        Image(96, 96, 2),
        [_input_loads(1.6, _USE_THE_TILE)],
        "81251d7a99",
        2,
    ),
    "03_photo": Exercise(
        "convolve",
        [
            ClampedPhoto(h, w, 2)
            for h, w in ((1, 1), (2, 3), (15, 17), (16, 16), (17, 15), (37, 45))
        ],
        lambda p: (_tiles(p), (16, 16)),
        ClampedPhoto(96, 96, 2),
        [_input_loads(1.6, _USE_THE_TILE)],
        "81251d7a99",
        2,
        stretch=True,
    ),
    "04_constant": Exercise(
        "convolve",
        cases.images([5]),
        lambda p: (_tiles(p), (16, 16)),
        Image(96, 96, 2),
        [
            Budget(
                "loads of the filter from global memory",
                0,
                lambda c, p: list(c.loads.values())[1],
                "Read the weights from c_filter.",
            ),
            Budget(
                "constant-memory replays",
                0,
                lambda c, p: c.constant_load_replays,
                "All lanes of a warp must read the same weight at the same time.",
            ),
        ],
        "33adaa0bcf",
        2,
    ),
    "04_volume": Exercise(
        "convolve",
        [
            Volume(*sides, 1)
            for sides in ((1, 1, 1), (2, 3, 4), (7, 8, 9), (8, 8, 8), (9, 7, 8), (11, 19, 21))
        ],
        lambda p: ((*_tiles(p, 8, 8), cover(p.depth, 8)), (8, 8, 8)),
        Volume(24, 24, 24, 1),
        [_input_loads(2, _USE_THE_TILE)],
        "0ce8f7c47e",
        stretch=True,
    ),
    "05_coalesce": Exercise(
        "layer",
        _layers(SimpleLayer),
        _flat,
        SimpleLayer(32, 2, 2, 10, 34, 3, 3),
        [_COALESCED_STORES, _COALESCED_LOADS],
        "2d9247b080",
    ),
    "05_backward": Exercise(
        "layer_backward",
        _layers(InputGradient),
        _flat,
        InputGradient(2, 2, 3, 32, 32, 3, 3, 1, 1),
        [
            _ONE_STORE,
            Budget(
                "atomic requests",
                0,
                lambda c, p: c.atomic_requests,
                "Gather: one thread for each input cell.",
            ),
        ],
        "50c92ba9c1",
        stretch=True,
    ),
    "06_reorder": Exercise(
        "layer",
        _layers(SimpleLayer),
        _flat,
        SimpleLayer(1, 128, 2, 16, 16, 3, 3, 1, 1),
        [
            Budget(
                "instructions per multiply-add",
                11,
                lambda c, p: c.thread_instructions / (p.flops / 2),
                "Put the longest loop innermost, and the bounds test outside it.",
            )
        ],
        "c7f45f9ad2",
    ),
    "06_nhwc": Exercise(
        "layer",
        _layers(ChannelsLast),
        _flat,
        ChannelsLast(2, 8, 32, 8, 8, 3, 3, 1, 1),
        [_COALESCED_STORES, _COALESCED_LOADS],
        "a4120a89ac",
        stretch=True,
    ),
    "07_registers": Exercise(
        "convolve",
        cases.images([3]),
        lambda p: (_tiles(p, 32, 32), (32, 8)),
        Image(96, 96, 1),
        [
            _input_loads(
                4.5, "Load each of the six input rows once, and add it to every sum that needs it."
            ),
            _IN_REGISTERS,
            _ONE_STORE,
            Budget(
                "shared-memory requests",
                0,
                lambda c, p: c.shared_load_requests,
                "This one is for registers alone.",
            ),
        ],
        "84949e507f",
        2,
    ),
    "08_pad": Exercise(
        "transpose",
        [Transpose(*sides) for sides in ((1, 1), (31, 33), (32, 32), (33, 31), (45, 70), (70, 45))],
        lambda p: (_tiles(p, 32, 32), (32, 32)),
        Transpose(64, 64),
        [_NO_CONFLICTS, _COALESCED_STORES, _COALESCED_LOADS],
        "056121f482",
    ),
    "10_pointwise": Exercise(
        "layer",
        _POINTWISE,
        lambda p: ((cover(p.H * p.W, 16), cover(p.K, 16), p.N), (16, 16)),
        SimpleLayer(1, 64, 32, 8, 8, 1, 1),
        [
            Budget(
                "global loads per multiply-add",
                0.125,
                lambda c, p: sum(c.loads.values()) / (p.flops / 2),
                "Pass both matrices through shared memory, 16 x 16 at a time.",
            )
        ],
        "0fbccc3aba",
        5,
    ),
}

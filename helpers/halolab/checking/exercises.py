"""The kernel exercises: how each is launched, what it is tried on, and its budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from halolab.checking import budgets, cases
from halolab.checking.budgets import Budget
from halolab.checking.exercise_problems import (
    ChannelsLast,
    ClampedPhoto,
    InputGradient,
    SimpleLayer,
)
from halolab.checking.harness import Task
from halolab.convolution.launch_functions import cover
from halolab.convolution.problems import Image, Problem, Signal, Transpose, Volume


@dataclass(frozen=True, kw_only=True)
class Exercise(Task):
    counted_on: Problem
    timed_on: Problem
    budgets: Sequence[Budget]
    untouched: str  # the start of the skeleton's fingerprint
    stretch: bool = False


def flat(p: Problem) -> tuple[int]:
    return (cover(p.outputs, 256),)


def tiles(p: Image | Transpose | Volume, side: int = 16) -> tuple[int, int]:
    return cover(p.width, side), cover(p.height, side)


def _images(size: int) -> list[Problem]:
    return [*cases.images([size]), Image(5, 277, size // 2), Image(277, 5, size // 2)]


def _layers(kind: type[SimpleLayer]) -> list[Problem]:
    def layer(shape: Sequence[int], size: int, stride: int, padding: int, spare: bool) -> Problem:
        return cases.layer(shape, size, spare, kind=kind, stride=stride, padding=padding)

    return [
        *cases.layers([1, 3], kind=kind)[::2],
        # Shape, filter, stride, padding, and whether the last window stops short of the edge.
        layer((1, 1, 1, 1, 1), 3, 1, 1, False),
        layer((2, 3, 2, 5, 7), 3, 1, 1, False),
        layer((1, 2, 1, 2, 3), 3, 2, 1, True),
        layer((3, 2, 2, 7, 4), 3, 2, 1, False),
        layer((2, 2, 3, 4, 7), 2, 2, 0, True),
        layer((2, 1, 2, 5, 6), 5, 3, 2, False),
        layer((2, 2, 1, 6, 5), 2, 3, 2, True),
        layer((3, 3, 4, 21, 37), 3, 2, 1, False),
        layer((1, 1, 2, 2, 277), 3, 1, 1, False),
        layer((1, 2, 1, 277, 2), 3, 1, 1, False),
        layer((261, 1, 2, 1, 2), 2, 1, 0, False),
        layer((2, 67, 3, 2, 3), 1, 1, 0, False),
        layer((2, 3, 67, 3, 2), 1, 1, 0, False),
    ]


_PHOTOS = ((1, 1), (2, 3), (15, 17), (16, 16), (17, 15), (37, 45), (45, 37), (3, 139), (139, 3))
_MATRICES = ((1, 1), (31, 33), (32, 32), (33, 31), (45, 70), (70, 45), (3, 277), (277, 3))
_POINTWISE = (  # N, C, K, H, W
    (1, 1, 1, 1, 1),
    (1, 16, 16, 4, 4),
    (2, 15, 17, 3, 5),
    (3, 17, 15, 7, 5),
    (2, 40, 35, 6, 7),
    (1, 133, 3, 2, 3),
    (1, 3, 133, 3, 2),
    (35, 2, 3, 1, 2),
    (1, 2, 3, 13, 23),
)
_TILED = (budgets.THROUGH_THE_TILE, budgets.SHARED_OUT, budgets.LOADED_TOGETHER)
_COALESCED = (
    budgets.COALESCED_STORES,
    budgets.COALESCED_LOADS,
    budgets.FEW_STORE_SECTORS,
    budgets.FEW_LOAD_SECTORS,
)
# A filter in constant memory makes no global load, but can be read just as badly.
_COALESCED_LAYER = (*_COALESCED, budgets.NO_REPLAYS._replace(always_shown=False))

EXERCISES = {
    "01_convolve": Exercise(
        function="convolve",
        problems=[*cases.signals([1, 3, 7]), Signal(5, 9), Signal(300, 17)],
        grid=flat,
        block=(256,),
        counted_on=Signal(4096, 3),
        timed_on=Signal(2**24, 3),
        budgets=[budgets.ONE_STORE, budgets.SHARED_OUT],
        untouched="05137b600e",
    ),
    "02_tile": Exercise(
        function="convolve",
        problems=[*cases.signals([9]), *(Signal(n, 4) for n in (258, 259, 260, 261))],
        grid=flat,
        block=(256,),
        sizes=1,
        assumed={"TILE": 256, "RADIUS": 4},
        counted_on=Signal(4096, 4),
        timed_on=Signal(2**24, 4),
        budgets=[budgets.tile_loads(1.1), *_TILED],
        untouched="35a6e68524",
    ),
    "03_tile": Exercise(
        function="convolve",
        problems=_images(5),
        grid=tiles,
        block=(16, 16),
        sizes=2,
        assumed={"TILE": 16, "RADIUS": 2},
        counted_on=Image(96, 96, 2),
        timed_on=Image(4096, 4096, 2),
        budgets=[budgets.tile_loads(1.6), *_TILED],
        untouched="81251d7a99",
    ),
    "03_photo": Exercise(
        function="convolve",
        problems=[ClampedPhoto(*sides, 2) for sides in _PHOTOS],
        grid=tiles,
        block=(16, 16),
        sizes=2,
        assumed={"TILE": 16, "RADIUS": 2},
        counted_on=ClampedPhoto(96, 96, 2),
        timed_on=ClampedPhoto(2048, 2048, 2),
        budgets=[budgets.tile_loads(1.6), *_TILED],
        untouched="81251d7a99",
        stretch=True,
    ),
    "04_constant": Exercise(
        function="convolve",
        problems=_images(5),
        grid=tiles,
        block=(16, 16),
        sizes=2,
        assumed={"TILE": 16, "RADIUS": 2},
        counted_on=Image(96, 96, 2),
        timed_on=Image(4096, 4096, 2),
        budgets=[
            budgets.NO_GLOBAL_FILTER,
            budgets.NO_REPLAYS,
            budgets.NO_FILTER_COPY,
            budgets.WHOLE_WARP_READS,
            budgets.SHARED_OUT,
        ],
        untouched="33adaa0bcf",
    ),
    "04_volume": Exercise(
        function="convolve",
        problems=cases.volumes([3]),
        grid=lambda p: (*tiles(p, 8), cover(p.depth, 8)),
        block=(8, 8, 8),
        assumed={"TILE": 8},
        counted_on=Volume(24, 24, 24, 1),
        timed_on=Volume(256, 256, 256, 1),
        budgets=[budgets.tile_loads(2), *_TILED],
        untouched="0ce8f7c47e",
        stretch=True,
    ),
    "05_coalesce": Exercise(
        function="layer",
        problems=_layers(SimpleLayer),
        grid=flat,
        block=(256,),
        counted_on=SimpleLayer(32, 2, 2, 10, 34, 3, 3),
        timed_on=SimpleLayer(32, 16, 16, 66, 66, 3, 3),
        budgets=_COALESCED_LAYER,
        untouched="2d9247b080",
    ),
    "05_backward": Exercise(
        function="layer_backward",
        problems=_layers(InputGradient),
        grid=flat,
        block=(256,),
        counted_on=InputGradient(2, 2, 3, 32, 32, 3, 3, 1, 1),
        timed_on=InputGradient(32, 16, 16, 64, 64, 3, 3, 1, 1),
        budgets=[budgets.ONE_STORE, budgets.NO_ATOMICS, budgets.SHARED_OUT],
        untouched="50c92ba9c1",
        stretch=True,
    ),
    "06_reorder": Exercise(
        function="layer",
        problems=_layers(SimpleLayer),
        grid=flat,
        block=(256,),
        counted_on=SimpleLayer(1, 128, 2, 16, 16, 3, 3, 1, 1),
        timed_on=SimpleLayer(8, 128, 64, 32, 32, 3, 3, 1, 1),
        budgets=[budgets.FEW_INSTRUCTIONS],
        untouched="c7f45f9ad2",
    ),
    "06_nhwc": Exercise(
        function="layer",
        problems=_layers(ChannelsLast),
        grid=flat,
        block=(256,),
        counted_on=ChannelsLast(2, 8, 32, 8, 8, 3, 3, 1, 1),
        timed_on=ChannelsLast(32, 16, 32, 32, 32, 3, 3, 1, 1),
        budgets=_COALESCED_LAYER,
        untouched="a4120a89ac",
        stretch=True,
    ),
    "07_registers": Exercise(
        function="convolve",
        problems=_images(3),
        grid=lambda p: tiles(p, 32),
        block=(32, 8),
        sizes=2,
        assumed={"ROWS": 4},
        counted_on=Image(96, 96, 1),
        timed_on=Image(4096, 4096, 1),
        budgets=[
            budgets.WINDOW_LOADS,
            budgets.NO_LOCAL_MEMORY,
            budgets.ONE_STORE,
            budgets.NO_SHARED_MEMORY,
            budgets.SHARED_OUT,
        ],
        untouched="84949e507f",
    ),
    "08_pad": Exercise(
        function="transpose",
        problems=[Transpose(*sides) for sides in _MATRICES],
        grid=lambda p: tiles(p, 32),
        block=(32, 32),
        counted_on=Transpose(64, 64),
        timed_on=Transpose(4096, 4096),
        budgets=[
            budgets.NO_CONFLICTS,
            *_COALESCED,
            budgets.FEW_WAVEFRONTS,
            budgets.THROUGH_THE_TILE,
        ],
        untouched="056121f482",
    ),
    "10_pointwise": Exercise(
        function="layer",
        problems=[SimpleLayer(*sizes, 1, 1) for sizes in _POINTWISE],
        grid=lambda p: (cover(p.H * p.W, 16), cover(p.K, 16), p.N),
        block=(16, 16),
        sizes=5,
        assumed={"TILE": 16},
        counted_on=SimpleLayer(1, 64, 32, 8, 8, 1, 1),
        timed_on=SimpleLayer(32, 256, 128, 28, 28, 1, 1),
        budgets=[budgets.OPERAND_LOADS, *_TILED],
        untouched="0fbccc3aba",
    ),
}

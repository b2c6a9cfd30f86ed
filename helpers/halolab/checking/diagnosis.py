"""Recognise the usual mistakes from a wrong output: by what it equals, or by where it is wrong."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from halolab.checking.trial import Trial
from halolab.convolution.layer import Layer
from halolab.convolution.problems import Image, Signal
from halolab.simulator.values import Array


class Diagnosis(NamedTuple):
    pattern: str
    advice: str


def diagnose(trial: Trial) -> Diagnosis | None:
    if trial.output is None or not trial.wrong.any():
        return None
    checks = [_unwritten(trial)]
    if isinstance(trial.problem, Signal | Image | Layer) and trial.problem.is_plain:
        checks = [_first_only(trial), *checks, _other_answers(trial), _places(trial)]
    return next(itertools.chain(*checks), None)


def _spatial(trial: Trial) -> tuple[int, ...]:
    return (-1,) if trial.expected.ndim == 1 else (-2, -1)


def _reach(trial: Trial) -> int:
    """How many outputs from an edge or seam can feel it."""
    problem = trial.problem
    return max(1, (max(problem.span) if isinstance(problem, Layer) else len(trial.inputs[1])) // 2)


def _unwritten(trial: Trial) -> Iterator[Diagnosis]:
    assert trial.output is not None
    wrong = trial.wrong
    empty = (trial.output == 0) | np.isnan(trial.output)
    missing = empty if trial.written is None else ~trial.written
    if (wrong & missing).any() and not (wrong & ~missing).any():
        cause = "Round the grid up, check that grid.x goes with the width, and look at the test before the store."
        yield Diagnosis(
            "never-written",
            f"{int(wrong.sum()):,} of {wrong.size:,} outputs were never written. {cause}",
        )
    elif not trial.output.any():
        yield Diagnosis(
            "all-zero",
            "Every output is zero. If the filter is in constant memory, call set_constant before the launch.",
        )


def _first_only(trial: Trial) -> Iterator[Diagnosis]:
    if not isinstance(layer := trial.problem, Layer):
        return
    wrong, (x, weights) = trial.wrong, trial.inputs
    if layer.N > 1 and not wrong[0].any() and wrong[1:].mean() > 0.9:
        yield Diagnosis(
            "first-image-only",
            "Only the first image is right. Check the offsets n * C * H * W and n * K * P * Q.",
        )
    if layer.K > 1 and not wrong[:, 0].any() and wrong[:, 1:].mean() > 0.9:
        yield Diagnosis(
            "first-channel-only",
            "Only the first output channel is right. Check the offsets k * C * R * S and k * P * Q.",
        )
    for c, which in ((0, "first"), (layer.C - 1, "last")) if layer.C > 1 else ():
        alone = x * (np.arange(layer.C) == c)[:, None, None]
        if trial.agrees_with(layer.reference(alone, weights)).all():
            cause = (
                "Loop over all C channels"
                if c == 0
                else "Set the sum to zero once, before the channel loop"
            )
            yield Diagnosis(
                f"{which}-channel-only", f"Only the {which} input channel is in the sum. {cause}."
            )


def _other_answers(trial: Trial) -> Iterator[Diagnosis]:
    """The output is right, at least away from the edges, for some other problem."""
    problem, (x, weights), axes, reach = trial.problem, trial.inputs, _spatial(trial), _reach(trial)

    def equals(values: Array, margin: int = 0) -> bool:
        inner = trial.agrees_with(values)[(..., *[slice(margin, -margin or None)] * len(axes))]
        return inner.size > 3 and bool(inner.all())

    names = {
        (-1,): "left to right" if len(axes) > 1 else "",
        (-2,): "top to bottom",
        (-2, -1): "on both axes",
    }
    for flip in (f for f in names if set(f) <= set(axes)):
        if equals(problem.reference(x, np.flip(weights, flip))):
            how = f" {names[flip]}".rstrip()
            yield Diagnosis(
                "flipped-filter",
                f"The filter is flipped{how}. Here it is used as it stands: the first weight meets the first input of the window.",
            )
    if len(axes) == 2 and equals(problem.reference(x, weights.swapaxes(-1, -2))):
        yield Diagnosis(
            "transposed-filter", "The filter is transposed: its row and column indices are swapped."
        )
    for size in sorted({1, reach}):
        for shift in itertools.product((0, -size, size), repeat=len(axes)):
            moved = np.roll(x, shift, axes)
            if any(shift) and equals(problem.reference(moved, weights), reach + size):
                words = [("down", "up"), ("right", "left")][-len(axes) :]
                way = " and ".join(
                    pair[step < 0] for step, pair in zip(shift, words, strict=True) if step
                )
                yield Diagnosis(
                    "shifted",
                    f"The output is shifted {way} by {size}. Subtract the radius, or the padding, exactly once.",
                )
    if isinstance(problem, Image):
        across = Image(problem.width, problem.height, problem.radius)
        rows, cols = np.indices(x.shape)
        stepped_by_height = np.append(x, np.zeros(problem.height**2))[rows * problem.height + cols]
        swapped = across.reference(x.reshape(across.output_shape), weights).reshape(x.shape)
        if equals(swapped) or equals(problem.reference(stepped_by_height, weights)):
            yield Diagnosis(
                "swapped-sides",
                "Height and width are swapped. A row is `width` long: the index is row * width + col.",
            )


def _places(trial: Trial) -> Iterator[Diagnosis]:
    """The errors keep to the edges of the image or of its tiles."""
    axes, reach = _spatial(trial), _reach(trial)
    wrong = trial.wrong.reshape(-1, *trial.wrong.shape[axes[0] :]).any(axis=0)
    places = np.nonzero(wrong)
    at_edge = np.any(
        [(i < reach) | (i >= n - reach) for i, n in zip(places, wrong.shape, strict=True)], axis=0
    )
    if at_edge.all():
        if min(wrong.shape) > 2 * reach:
            yield Diagnosis(
                "edges",
                "Only outputs near the edges are wrong. Ghost cells must count as zero: test each coordinate on its own, as a signed int, at both ends.",
            )
        return
    inner = [i[~at_edge] for i in places]
    tiles = range(min(max(wrong.shape) - 1, 1024), 2 * reach + 1, -1)

    def near_seam(indices: Array, tile: int) -> Array:
        near: Array = ((indices + reach) % tile < 2 * reach) & (indices >= reach)
        return near

    if len(axes) == 2:
        fits = [next((t for t in tiles if near_seam(i, t).all()), None) for i in inner]
        if all(fits) and ndimage.label(wrong)[1] > 1:
            yield Diagnosis(
                "tile-corners",
                "Only outputs at the corners of tiles are wrong. The four corners of the halo are not loaded, or are loaded from the wrong place.",
            )
    for tile in tiles:
        for shape in ((tile,),) if len(axes) == 1 else ((tile, tile), (8, tile), (16, tile)):
            near = np.any([near_seam(i, t) for i, t in zip(inner, shape, strict=True)], axis=0)
            if near.all() and min(shape) > 2 * reach + 1:
                yield Diagnosis(
                    "tile-seams",
                    f"Only outputs next to the seams between tiles are wrong, every {tile} cells. Check how the halo is loaded.",
                )

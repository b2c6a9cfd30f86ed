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
    # Where the sanitizer has named the cause, advice about ghost cells would only mislead.
    explained = any(finding.kind == "uninitialized-shared" for finding in trial.findings)
    if isinstance(trial.problem, Signal | Image | Layer) and trial.problem.is_plain:
        checks = [_first_only(trial), *checks, _other_answers(trial), _places(trial)]
    found = itertools.chain(*checks)
    return next((each for each in found if not (explained and each.pattern == "edges")), None)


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
        cause = (
            "Round the grid up, check that grid.x goes with the width, and look at the test "
            "before the store."
        )
        yield Diagnosis(
            "never-written",
            f"{int(wrong.sum()):,} of {wrong.size:,} outputs were never written. {cause}",
        )
    elif not trial.output.any():
        yield Diagnosis(
            "all-zero",
            "Every output is zero. If the filter is in constant memory, call set_constant before "
            "the launch.",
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
            "Only the first output channel is right. Check the offsets k * C * R * S and k * P * "
            "Q.",
        )
    same_input, same_weights = (a[:, [0] * layer.C] for a in (x, weights))
    for name, inputs in {"input": (same_input, weights), "filter": (x, same_weights)}.items():
        if layer.C > 1 and trial.agrees_with(layer.reference(*inputs)).all():
            yield Diagnosis(
                "first-channel-only",
                f"Only the first channel of the {name} is ever read. Its index leaves out c.",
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
                f"The filter is flipped{how}. Here it is used as it stands: the first weight "
                "meets the first input of the window.",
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
                    f"The output is shifted {way} by {size}. Subtract the radius, or the padding, "
                    "exactly once.",
                )
    if isinstance(problem, Image):
        across = Image(problem.width, problem.height, problem.radius)
        rows, cols = np.indices(x.shape)
        stepped_by_height = np.append(x, np.zeros(problem.height**2))[rows * problem.height + cols]
        swapped = across.reference(x.reshape(across.output_shape), weights).reshape(x.shape)
        if trial.agrees_with(swapped).mean() > 0.5 or equals(
            problem.reference(stepped_by_height, weights)
        ):
            yield Diagnosis(
                "swapped-sides",
                "Height and width are swapped. A row is `width` long: the index is row * width + "
                "col.",
            )


def _places(trial: Trial) -> Iterator[Diagnosis]:
    """The errors keep to the edges of the image or of its tiles."""
    axes, reach = _spatial(trial), _reach(trial)
    wrong = trial.wrong.reshape(-1, *trial.wrong.shape[axes[0] :]).any(axis=0)
    places = np.nonzero(wrong)
    # One deeper than the reach: `> 0` for `>= 0` also loses the first real cell.
    depth = np.min(
        [np.minimum(i, n - 1 - i) for i, n in zip(places, wrong.shape, strict=True)], axis=0
    )
    if (depth <= reach).all():
        if min(wrong.shape) > 2 * reach + 2:
            yield Diagnosis(
                "edges",
                "Only outputs near the edges are wrong. Ghost cells must count as zero: test each "
                "coordinate on its own, as a signed int, with >= 0 and < size.",
            )
        return
    # For each axis and tile size, which errors lie by a seam. Size 0 stands for no seams.
    seams: list[dict[int, Array]] = []
    for indices, length in zip((i[depth > reach] for i in places), wrong.shape, strict=True):
        sizes = range(2 * reach + 2, min(length, 1025))
        seams.append({0: indices < 0} | {t: ((indices + reach) % t < 2 * reach) for t in sizes})
    if (
        len(axes) == 2
        and all(any(near.all() for near in axis.values()) for axis in seams)
        and ndimage.label(wrong)[1] > 1
    ):
        yield Diagnosis(
            "tile-corners",
            "Only outputs at the corners of tiles are wrong. The four corners of the halo are not "
            "loaded, or are loaded from the wrong place.",
        )

    def seam_count(tile: tuple[int, ...]) -> tuple[int, int]:
        """Of the tiles that fit, believe the one with fewest seams and the roundest size."""
        return sum((n - 1) // t for t, n in zip(tile, wrong.shape, strict=True) if t), sum(
            t.bit_count() for t in tile
        )

    for tile in sorted(itertools.product(*seams), key=seam_count):
        if np.any([axis[t] for axis, t in zip(seams, tile, strict=True)], axis=0).all():
            units = ("rows", "columns") if len(axes) == 2 else ("cells",)
            where = " and ".join(
                f"every {t} {unit}" for t, unit in zip(tile, units, strict=True) if t
            )
            yield Diagnosis(
                "tile-seams",
                f"Only outputs next to the seams between tiles are wrong, {where}. Check how the "
                "halo is loaded.",
            )

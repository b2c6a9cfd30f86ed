"""Errors that keep to the edges of the image, or to those of its tiles."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from halolab.checking.diagnosis.terms import Diagnosis, reach, spatial_axes
from halolab.checking.trial import Trial
from halolab.simulator.values import Array

# With one of these, where the errors fall says more about the order of threads than about indices.
_TIMING_FAULTS = {"race", "divergent-barrier"}


def find(trial: Trial) -> Iterator[Diagnosis]:
    kinds = {finding.kind for finding in trial.findings}
    if kinds & _TIMING_FAULTS or (trial.written is not None and not trial.written.all()):
        return
    if "uninitialized-shared" not in kinds:  # that finding names the cause better
        yield from _edges(trial)
    if reach(trial):
        yield from _seams(trial)


def _edges(trial: Trial) -> Iterator[Diagnosis]:
    problem = trial.problem
    real_cells = problem.reference(*map(np.ones_like, trial.inputs))
    meets_ghosts = real_cells < problem.terms
    if meets_ghosts.mean() < 0.5 and not (trial.wrong & ~meets_ghosts).any():
        yield Diagnosis(
            "edges",
            "Only outputs whose window reaches past an edge are wrong. Ghost cells must count as "
            "zero, and every real cell of such a window must still count.",
        )


def _seams(trial: Trial) -> Iterator[Diagnosis]:
    wrong = trial.wrong.reshape(-1, *trial.wrong.shape[spatial_axes(trial)[0] :]).any(axis=0)
    places = np.nonzero(wrong)
    tiles = [_tiles(trial, *axis) for axis in zip(places, wrong.shape, strict=True)]
    if len(tiles) == 2 and all(any(near.all() for near in axis.values()) for axis in tiles):
        yield Diagnosis(
            "tile-corners",
            "Only outputs at the corners of tiles are wrong. Cells in the corners of the halo are "
            "not loaded, or are loaded from the wrong place.",
        )
    units = ("rows", "columns") if len(tiles) == 2 else ("cells",)
    choices = itertools.product(*([0, *axis] for axis in tiles))  # 0: no seams along that axis
    for tile in sorted(filter(any, choices), key=np.count_nonzero):
        near = [axis[size] for axis, size in zip(tiles, tile, strict=True) if size]
        if np.any(near, axis=0).all():
            where = " and ".join(
                f"every {size} {unit}" for size, unit in zip(tile, units, strict=True) if size
            )
            yield Diagnosis(
                "tile-seams",
                f"Only outputs next to the seams between tiles are wrong, {where}. Check how the "
                "halo is loaded.",
            )


def _tiles(trial: Trial, indices: Array, length: int) -> dict[int, Array]:
    """Tile sizes that the errors bear out, likeliest first, each with the errors by its seams."""
    radius = reach(trial)
    errors = np.bincount(indices, minlength=length)
    sides = {side for call in trial.calls for side in call.block}
    found = {}
    for size in range(2 * radius + 2, length - radius):
        seams = range(size, length - radius, size)
        # One seam alone could be anything, unless it is where a block ends.
        if (len(seams) > 1 or size in sides) and _fits_launch(trial, size, length):
            by_seam = [errors[seam - radius : seam + radius].sum() for seam in seams]
            if min(by_seam) > 0:
                found[size] = (indices + radius) % size < 2 * radius
    order = sorted(found, key=lambda size: (size not in sides, size.bit_count(), -size))
    return {size: found[size] for size in order}


def _fits_launch(trial: Trial, size: int, length: int) -> bool:
    """Whether some axis of a grid has that many tiles, or they repeat too often for chance."""
    count = math.ceil(length / size)
    return count > 4 or not trial.calls or any(count in call.grid for call in trial.calls)

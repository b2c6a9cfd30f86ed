"""Work out from a trace which cells of an array a block used, and how."""

from dataclasses import dataclass

import numpy as np

from halolab.runtime.trace import Trace
from halolab.simulator.trace import Event
from halolab.simulator.values import Array

UNUSED, INTERIOR, HALO, GHOST, READ = range(5)  # READ: where there is no telling halo from interior


@dataclass(frozen=True)
class Footprint:
    """A rectangle of one plane of the array, which may reach past its edges."""

    array: str
    corner: tuple[int, int]  # the row and column of the first cell
    role: Array
    loader: Array  # the first thread that loaded each cell; -1 for none
    loads: Array  # from global memory
    shared_reads: Array  # of the cell's copy in shared memory


def elements(event: Event, item_size: int) -> tuple[Array, Array]:
    """Every element that an event touches, and the thread that touches it."""
    threads, each = np.flatnonzero(event.offsets >= 0), max(1, event.width // item_size)
    return (event.offsets[threads, None] // item_size + np.arange(each)).ravel(), np.repeat(
        threads, each
    )


def _shared_reads(trace: Trace, array: str) -> Array:
    """The element behind each shared read: stores are matched to loads by thread and value."""
    item = trace.item_sizes[array]
    loads: list[Event] = []
    origins: dict[str, Array] = {}
    reads = [np.zeros(0, int)]
    for event in trace.events:
        if (event.space, event.kind, event.array) == ("global", "load", array):
            loads = [*loads[-63:], event]
        elif event.space == "shared":
            origin = origins.setdefault(event.array, np.full(-(-event.array_bytes // item), -1))
            cells, threads = elements(event, item)
            if event.kind == "load":
                reads.append(origin[cells])
                continue
            source = np.full(len(event.offsets), -1)
            for load in loads:
                source = np.where(
                    (load.offsets >= 0) & (load.bits == event.bits), load.offsets // item, source
                )
            within = cells - event.offsets[threads] // item
            origin[cells] = np.where(source[threads] >= 0, source[threads] + within, -1)
    every = np.concatenate(reads)
    return every[every >= 0]


def footprint(trace: Trace, array: str | None = None) -> Footprint:
    array = array or next(iter(trace.shapes))
    events = trace.select("global", "load", array)
    height, width = (1, *trace.shapes[array])[-2:]
    cells, threads = map(
        np.concatenate, zip(*(elements(e, trace.item_sizes[array]) for e in events), strict=True)
    )
    plane = cells[0] // (height * width)

    def in_plane(indices: Array) -> Array:
        return np.array(
            np.divmod(indices[indices // (height * width) == plane] % (height * width), width)
        )

    threads, loaded = threads[cells // (height * width) == plane], in_plane(cells)
    # The interior is where the block's own outputs are, if the output is laid out like the input.
    stores = [
        elements(e, trace.item_sizes[e.array])[0] % (height * width)
        for e in trace.events
        if e.kind != "load" and (1, *trace.shapes.get(e.array, ()))[-2:] == (height, width)
    ]
    own = np.array(np.divmod(np.concatenate(stores), width)) if stores else loaded
    reach = np.maximum(0, np.maximum(own.min(1) - loaded.min(1), loaded.max(1) - own.max(1)))
    first, shape = own.min(1) - reach, tuple(np.ptp(own, axis=1) + 2 * reach + 1)

    def tally(places: Array) -> Array:
        total = np.zeros(shape, int)
        np.add.at(total, tuple(places - first[:, None]), 1)
        return total

    rows, cols = np.indices(shape) + first[:, None, None]
    outside, loads = (rows < 0) | (rows >= height) | (cols < 0) | (cols >= width), tally(loaded)
    role = np.select(
        [outside, loads == 0, tally(own) > 0], [GHOST, UNUSED, INTERIOR if stores else READ], HALO
    )
    loader = np.full(shape, -1)
    loader[tuple(loaded[:, ::-1] - first[:, None])] = threads[::-1]
    shared = tally(in_plane(_shared_reads(trace, array)))
    return Footprint(array, (int(first[0]), int(first[1])), role, loader, loads, shared)

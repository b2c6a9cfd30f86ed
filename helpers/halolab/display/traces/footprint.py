"""Work out from a trace which cells of an array a block used, and how."""

from dataclasses import dataclass

import numpy as np

from halolab.base.errors import HalolabError
from halolab.runtime.trace import Trace
from halolab.simulator.tracer import Event
from halolab.simulator.values import Array

UNUSED, INTERIOR, HALO, GHOST, READ = range(5)  # READ: where there is no telling halo from interior
_MOST_COLOURS = 4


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
    """The element of a global array behind each read of shared memory."""
    item = trace.item_sizes[array]
    tiles: dict[str, Array] = {}  # for each byte of a tile, the element that starts there
    reads = [np.zeros(0, int)]
    for event in (event for event in trace.events if event.space == "shared"):
        tile = tiles.setdefault(event.array, np.full(event.array_bytes, -1))
        covered, _ = elements(event, 1)
        if event.kind == "load":
            reads.append(tile[covered])
            continue
        tile[covered] = -1
        if (sources := event.sources.get(array)) is not None:
            active, unit = event.offsets >= 0, event.width // sources.shape[1]
            for i, source in enumerate(sources[active].T):
                for within in range(0, unit, item) if _is_copy(trace, array, unit) else (0,):
                    element = np.where(source >= 0, (source + within) // item, -1)
                    tile[event.offsets[active] + i * unit + within] = element
    every = np.concatenate(reads)
    return every[every >= 0]


def _is_copy(trace: Trace, array: str, unit: int) -> bool:
    """Whether a stored value may hold several elements, rather than one in a wider type."""
    return any(e.array == array and e.width >= unit for e in trace.events if e.kind == "load")


def _main_input(trace: Trace) -> str:
    """Of the array arguments that the block loads from, the first that it does not write."""
    loaded, written = (
        {e.array for e in trace.events if e.space == "global" and (e.kind == "load") == wanted}
        for wanted in (True, False)
    )
    inputs = [name for name in trace.shapes if name in loaded - written]
    inputs = inputs or [name for name in trace.shapes if name in loaded]
    if not inputs:
        raise HalolabError(
            f"Block {trace.block_index} of {trace.kernel} loads from none of its array arguments, "
            "so it has no tile to draw. Trace another block with block_index=."
        )
    return inputs[0]


def has_colours_last(shape: tuple[int, ...]) -> bool:
    """Whether this is the shape of a colour image, as Matplotlib and Pillow take one."""
    return len(shape) >= 3 and shape[-1] <= _MOST_COLOURS < shape[-2]


def _places(shape: tuple[int, ...], indices: Array) -> tuple[Array, Array]:
    """The plane of each element, and its row and column. Each colour of an image is a plane."""
    height, width, colours = _sides(shape)
    pixels, colour = np.divmod(indices, colours)
    image, within = np.divmod(pixels, height * width)
    return image * colours + colour, np.array(np.divmod(within, width))


def _sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[-3:] if has_colours_last(shape) else (1, 1, *shape, 1)[-3:]


def footprint(trace: Trace, array: str | None = None) -> Footprint:
    array = array or _main_input(trace)
    if array not in trace.shapes:
        raise HalolabError(f"array= must be one of {', '.join(trace.shapes)}, not {array!r}.")
    events = trace.select("global", "load", array)
    height, width, _ = _sides(trace.shapes[array])
    cells, threads = map(
        np.concatenate, zip(*(elements(e, trace.item_sizes[array]) for e in events), strict=True)
    )
    plane_of_cell, _ = _places(trace.shapes[array], cells)
    planes = np.unique(plane_of_cell)
    plane = planes[len(planes) // 2]  # in a volume, the first and the last are halo

    def in_plane(indices: Array) -> Array:
        plane_of_each, places = _places(trace.shapes[array], indices)
        return places[:, plane_of_each == plane]

    threads, loaded = threads[plane_of_cell == plane], in_plane(cells)
    # The interior is where the block's own outputs are, if the output is laid out like the input.
    stores = [
        _places(trace.shapes[e.array], elements(e, trace.item_sizes[e.array])[0])[1]
        for e in trace.events
        if e.kind != "load"
        and e.array in trace.shapes
        and _sides(trace.shapes[e.array])[:2] == (height, width)
    ]
    own = np.concatenate(stores, axis=1) if stores else loaded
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

"""Pictures of single requests and single threads, drawn from a trace."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from halolab.base.errors import HalolabError
from halolab.display.picture import BLUE, CYCLE, ORANGE, PALE, SKY, canvas, drawing, key_below
from halolab.runtime.trace import Trace
from halolab.simulator.counters import BANKS, SECTOR_BYTES, wavefronts
from halolab.simulator.tracer import Event
from halolab.simulator.values import WARP, Array, by_warp

Traces = Trace | Mapping[str, Trace]
_WORDS = SECTOR_BYTES // 4


def _labelled(traces: Traces) -> Mapping[str, Trace]:
    return {traces.kernel: traces} if isinstance(traces, Trace) else traces


def fullest_request(events: list[Event]) -> tuple[Event, Array]:
    """The first request with the most active lanes: its event, and each lane's byte offset."""
    warps = [by_warp(event.offsets[None], len(event.offsets), -1)[0] for event in events]
    active = np.array([(lanes >= 0).sum(axis=1) for lanes in warps])
    which, warp = np.unravel_index(active.argmax(), active.shape)
    return events[which], warps[which][warp]


def _words(offsets: Array, width: int) -> dict[int, list[int]]:
    """The lanes that want each 4-byte word."""
    wanted: dict[int, list[int]] = {}
    for lane in np.flatnonzero(offsets >= 0):
        for word in range(offsets[lane] // 4, (offsets[lane] + width + 3) // 4):
            wanted.setdefault(word, []).append(int(lane))
    return wanted


def _stack(
    axes: Any,
    cells: dict[tuple[int, int], list[int]],
    state: Array,
    colours: list[str],
    size: float,
) -> None:
    axes.pcolormesh(
        np.arange(state.shape[1] + 1) - 0.5,
        np.arange(len(state) + 1) + 0.5,
        np.ma.masked_less(state, 0),
        cmap=ListedColormap(colours),
        vmin=0,
        vmax=len(colours) - 1,
        edgecolors="white",
        linewidth=0.8,
    )
    for (row, column), lanes in cells.items() if size else ():
        axes.text(
            column,
            row + 1,
            f"{lanes[0]}{'+' * (len(lanes) > 1)}",
            ha="center",
            va="center",
            fontsize=size,
        )


@drawing
def coalescing(
    traces: Traces, kind: str = "load", array: str | None = None, line: int | None = None
) -> Figure:
    """One warp's global request: the sectors that it moves, and who wants each word."""
    traces = _labelled(traces)
    title = f"A warp's {kind} moves whole sectors, wanted or not"
    figure, panels = canvas(title, 1.2 + 2.2 * len(traces), len(traces), sharex=True)
    widest = 8
    for axes, (label, trace) in zip(panels, traces.items(), strict=True):
        event, offsets = fullest_request(trace.select("global", kind, array, line))
        wanted = _words(offsets, event.width)
        sectors = sorted({word // _WORDS for word in wanted})
        cells = {
            (word % _WORDS, sectors.index(word // _WORDS)): lanes for word, lanes in wanted.items()
        }
        state = np.full((_WORDS, WARP), -1)
        state[:, : len(sectors)] = 0
        state[tuple(zip(*cells, strict=True))] = 1
        _stack(axes, cells, state, [PALE, SKY], 11)
        used, moved = len(set(offsets[offsets >= 0])) * event.width, len(sectors) * SECTOR_BYTES
        axes.set_title(
            f"{label}: {len(sectors)} sector{'s' * (len(sectors) > 1)} of {event.array}[], {used} "
            f"of {moved} bytes wanted",
            loc="left",
        )
        axes.set(ylim=(_WORDS + 0.5, 0.5), xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        widest = max(widest, len(sectors))
    panels[0].set_xlim(-0.5, widest - 0.5)
    key = {"4 bytes, with the lane that wants them": SKY, "wasted": PALE}
    return key_below(figure, key | {"a column is a sector": "white"})


@drawing
def banks(
    traces: Traces, kind: str = "load", array: str | None = None, line: int | None = None
) -> Figure:
    """One warp's shared request, with the words that its lanes want stacked on their banks."""
    traces = _labelled(traces)
    figure, panels = canvas(
        "A bank serves one word at a time", 5.2, columns=len(traces), sharey=True
    )
    tallest = 4
    for axes, (label, trace) in zip(panels, traces.items(), strict=True):
        event, offsets = fullest_request(trace.select("shared", kind, array, line))
        addresses = np.where(offsets >= 0, offsets + event.base, -1)
        heights, cells = [0] * BANKS, {}
        for word, lanes in _words(addresses, event.width).items():
            cells[heights[word % BANKS], word % BANKS] = lanes
            heights[word % BANKS] += 1
        state = np.zeros((max(heights), BANKS), int) - 1
        for row, bank in cells:
            state[row, bank] = min(row, 1)
        _stack(
            axes, cells, state, [SKY, ORANGE], 10 if len(traces) == 1 and len(state) <= 16 else 0
        )
        axes.vlines(
            range(BANKS),
            0.5,
            WARP + 0.5,
            color="#F1F1F1",
            linewidth=200 / BANKS / len(traces) * 2,
            zorder=0,
        )
        passes = int(wavefronts(addresses[None], event.width, kind == "load")[0])
        axes.set(
            title=f"{label}: {passes} wavefront{'s' * (passes > 1)}",
            xlabel="bank",
            xticks=[0, 8, 16, 24, 31],
            xlim=(-1.5, BANKS),
        )
        tallest = max(tallest, *heights)
    panels[0].set(
        ylabel="words wanted from the bank",
        ylim=(0.5, tallest + 0.5),
        yticks=sorted({1, *range(max(1, tallest // 4), tallest + 1, max(1, tallest // 4))}),
    )
    return key_below(figure, {"a lane's word, served first": SKY, "must wait": ORANGE})


@drawing
def constant_reads(traces: Traces) -> Figure:
    """One warp's request to constant memory: the element that each lane asks for."""
    traces = _labelled(traces)
    figure, panels = canvas(
        "Constant memory serves one address at a time", 3.9, columns=len(traces), sharey=True
    )
    for axes, (label, trace) in zip(panels, traces.items(), strict=True):
        event, offsets = fullest_request(trace.select("const", "load"))
        lanes = np.flatnonzero(offsets >= 0)
        axes.plot(lanes, offsets[lanes] // event.width, "o", color=BLUE, markersize=5)
        turns = len(set(offsets[lanes]))
        axes.set(
            title=f"{label}: {turns} turn{'s' * (turns > 1)}",
            xlabel="lane",
            xticks=[0, 8, 16, 24, 31],
        )
        axes.grid(axis="y")
    panels[0].set_ylabel(f"index in {event.array}[]")
    panels[0].locator_params(axis="y", integer=True, min_n_ticks=1)
    return figure


@drawing
def addresses(traces: Traces, thread: int = 0, array: str | None = None) -> Figure:
    """The elements of an array (by default the first) that one thread loads, in order."""
    traces = _labelled(traces)
    figure, panels = canvas(
        "The order in which one thread walks through memory", 4, columns=len(traces), sharey=True
    )
    for axes, (label, trace), colour in zip(
        panels, traces.items(), itertools.cycle(CYCLE), strict=False
    ):
        name = array or next(iter(trace.shapes))
        events = trace.select("global", "load", name)
        if not 0 <= thread < len(events[0].offsets):
            raise HalolabError(
                f"thread must be from 0 to {len(events[0].offsets) - 1}, not {thread}."
            )
        walk = [
            e.offsets[thread] // trace.item_sizes[name] for e in events if e.offsets[thread] >= 0
        ]
        axes.plot(walk, "-o", color=colour, linewidth=1, markersize=4)
        axes.set(title=label, xlabel="load number")
        axes.grid(axis="y")
    panels[0].set_ylabel(f"index in {name}[]")
    return figure

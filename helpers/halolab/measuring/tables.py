"""The benchmark's rows as Markdown, which also reads well in a terminal."""

import statistics
from collections.abc import Iterator
from typing import Any, NamedTuple

from halolab.measuring.workloads import (
    FLOAT32_LAYERS,
    GRADIENTS,
    NETWORKS,
    STARTS,
    SUITES,
    WORKLOADS,
)

Row = dict[str, Any]
Cells = list[list[str]]

_COLUMNS = {
    "ours_us": "halolab",
    "cudnn_us": "cuDNN",
    "cudnn_tf32_us": "cuDNN TF32*",
    "cupyx_us": "cupyx",
    "floor_us": "lower bound",
}
_FOOTNOTE = (
    "*TF32 is lower precision, with 10 fraction bits for float32's 23. It is PyTorch's default."
)


class _Match(NamedTuple):
    """halolab against cuDNN at one precision."""

    suffix: str  # of both sides' fields
    heading: str
    ours: str
    theirs: str

    def gain(self, row: Row) -> float | None:
        ours, theirs = row.get(f"ours{self.suffix}_us"), row.get(f"cudnn{self.suffix}_us")
        return theirs / ours if ours and theirs else None

    def gains(self, rows: list[Row]) -> dict[str, float]:
        return {row["name"]: gain for row in rows if (gain := self.gain(row))}


_FULL = _Match("", "float32", "Default", "TF32 off, better layout")
_ROUNDED = (
    _Match("_tf32_nchw", "TF32 NCHW", '"tf32", NCHW', "TF32, NCHW (PyTorch's default)"),
    _Match("_tf32", "TF32", '"tf32", better layout', "TF32, better layout"),
    _Match("_float16", "float16", '"float16", better layout', "float16, better layout"),
)


def markdown(rows: list[Row]) -> str:
    sources = dict.fromkeys(row["source"] for row in rows)
    parts = [f"Microseconds on {rows[0]['gpu']}, {', or '.join(sources)}."]
    parts += _summary([row for row in rows if row["name"] in FLOAT32_LAYERS])
    for suite, members in SUITES.items():
        parts += _suite(suite, [row for row in rows if row["name"] in members])
    if any("cudnn_tf32_us" in row for row in rows):
        parts.append(_FOOTNOTE)
    parts += _rounded([row for row in rows if "ours_tf32_us" in row])
    parts += _errors([row for row in rows if "ours_error" in row and row["name"] in WORKLOADS])
    for group, tables in (GRADIENTS, _gradients), (NETWORKS, _networks), (STARTS, _starts):
        if timed := [row for row in rows if row["name"] in group and row["ours_us"]]:
            parts += tables(timed)
    return "\n\n".join(parts)


def _summary(layers: list[Row]) -> Iterator[str]:
    cells = [["halolab", "cuDNN", "layers", "geometric mean", "worst", "on"]]
    for match in (_FULL, *_ROUNDED):
        if len(gains := match.gains(layers)) > 1:
            cells.append([match.ours, match.theirs, *_mean_and_worst(gains)])
    if len(cells) > 1:
        yield "How many times as fast as cuDNN halolab is, on the float32 layers except the cliffs:"
        yield _aligned(cells, text_columns={0, 1, 5})


def _suite(name: str, rows: list[Row]) -> Iterator[str]:
    if not rows:
        return
    shown = [key for key in _COLUMNS if any(key in row for row in rows)]
    gains = _FULL.gains(rows)
    columns = [[name, *(row["name"] for row in rows)]]
    columns += [[_COLUMNS[key], *(_time(row.get(key)) for row in rows)] for key in shown]
    if gains:
        columns.append(["vs cuDNN", *(_gain(gains.get(row["name"])) for row in rows)])
    columns.append(["kernel", *(row["kernel"] or "-" for row in rows)])
    cells = [list(line) for line in zip(*columns, strict=True)]
    yield _aligned(cells, text_columns={0, len(columns) - 1})
    if len(gains) > 1:
        yield f"Geometric mean against cuDNN: {_gain(statistics.geometric_mean(gains.values()))}."


def _rounded(rows: list[Row]) -> Iterator[str]:
    if not rows:
        return
    cells = [["layer", *(word for m in _ROUNDED for word in (m.heading, "cuDNN", "gain"))]]
    for row in rows:
        cells.append([row["name"]])
        for match in _ROUNDED:
            times = (_time(row.get(f"{side}{match.suffix}_us")) for side in ("ours", "cudnn"))
            cells[-1] += [*times, _gain(match.gain(row))]
    yield "halolab with a `precision`, and beside it cuDNN at the same one:"
    yield _aligned(cells, text_columns={0})


def _errors(rows: list[Row]) -> Iterator[str]:
    fields = [
        (f"{side}{match.suffix}_error", heading)
        for match in (_FULL, *_ROUNDED)
        for side, heading in (("ours", match.heading), ("cudnn", "cuDNN"))
    ]
    columns = [*fields, ("cupyx_error", "cupyx")]
    shown = {key: heading for key, heading in columns if any(key in row for row in rows)}
    if not shown:
        return
    cells = [["error", *shown.values()]]
    for row in rows:
        cells.append([row["name"], *(_error(row.get(key)) for key in shown)])
    yield "Relative error against float64: halolab's at each precision, and beside it cuDNN's."
    yield _aligned(cells, text_columns={0})


def _gradients(rows: list[Row]) -> Iterator[str]:
    cells = [["gradient", "halolab", "cuDNN", "gain", "halolab's error", "cuDNN's error"]]
    for row in rows:
        times = (_time(row.get(f"{side}_us")) for side in ("ours", "cudnn"))
        errors = (_error(row.get(f"{side}_error")) for side in ("ours", "cudnn"))
        cells.append([row["name"], *times, _gain(_FULL.gain(row)), *errors])
    yield "The layers' gradients, in TF32 and NCHW:"
    yield _aligned(cells, text_columns={0})
    cells = [["gradients", "count", "geometric mean", "worst", "on"]]
    for kind, ending in ("input", "input-gradient"), ("filter", "filter-gradient"), ("both", ""):
        if len(gains := _FULL.gains([row for row in rows if row["name"].endswith(ending)])) > 1:
            cells.append([kind, *_mean_and_worst(gains)])
    if len(cells) > 1:
        yield _aligned(cells, text_columns={0, 4})


def _networks(rows: list[Row]) -> Iterator[str]:
    sides = {"ours": "halolab", "eager": "eager", "compiled": "torch.compile"}
    times = [["network", *sides.values(), "vs eager", "vs torch.compile"]]
    errors = [["error", *sides.values()]]
    for row in rows:
        ours, *theirs = every = [row.get(f"{side}_us") for side in sides]
        gains = (_gain(us and ours and us / ours) for us in theirs)
        times.append([row["name"], *map(_time, every), *gains])
        errors.append([row["name"], *(_error(row.get(f"{side}_error")) for side in sides)])
    yield "Whole networks, on 32 images of 224 x 224: a pass of inference, or a training step."
    yield _aligned(times, text_columns={0})
    yield "Relative error against float64: of the output, or of the worst layer's gradients."
    yield _aligned(errors, text_columns={0})


def _starts(rows: list[Row]) -> Iterator[str]:
    cells = [["seconds", "halolab", "torch.compile"]]
    for row in rows:
        times = (row.get(f"{side}_us") for side in ("ours", "compiled"))
        cells.append([row["name"], *(_time(us and us / 1e6) for us in times)])
    yield "Until the first result: with nothing cached, and in a later process."
    yield _aligned(cells, text_columns={0})


def _mean_and_worst(gains: dict[str, float]) -> list[str]:
    worst = min(gains, key=gains.__getitem__)
    mean = statistics.geometric_mean(gains.values())
    return [str(len(gains)), _gain(mean), _gain(gains[worst]), worst]


def _error(error: float | None) -> str:
    return "-" if error is None else f"{error:.1e}"


def _time(us: float | None) -> str:
    return f"{us:,.1f}" if us else "-"


def _gain(gain: float | None) -> str:
    return f"{gain:.2f}x" if gain else "-"


def _aligned(cells: Cells, text_columns: set[int]) -> str:
    """The first line is the heading. Text is set to the left, and numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def padded(text: str, column: int) -> str:
        return text.ljust(widths[column]) if column in text_columns else text.rjust(widths[column])

    lines = [cells[0], ["-" * width for width in widths], *cells[1:]]
    return "\n".join(f"| {' | '.join(map(padded, line, range(len(line))))} |" for line in lines)

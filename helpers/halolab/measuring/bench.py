"""The benchmark: halolab against cuDNN, cupyx and the roofline."""

import math
import statistics
from typing import Any

from halolab.convolution.layer import LAYERS, OTHER_LAYERS, Layer
from halolab.convolution.problems import Image, Signal
from halolab.errors import HalolabError
from halolab.measuring import own, peers
from halolab.measuring.comparison import Comparison, compare
from halolab.measuring.peers import Peer

OURS, CUDNN, TF32, CUPYX = (
    "halolab",
    "cuDNN",
    "cuDNN, TF32 (lower precision)",
    "cupyx.scipy.ndimage",
)
_JSON_NAMES = {OURS: "ours", CUDNN: "cudnn", TF32: "cudnn_tf32", CUPYX: "cupyx"}

SUITES: dict[str, dict[str, Any]] = {
    "eight layers": LAYERS,
    "other layers": OTHER_LAYERS,
    "one channel": {
        **{f"1d-{2 * r + 1}": Signal(2**26, r) for r in (2, 7, 16)},
        **{f"2d-{2 * r + 1}x{2 * r + 1}": Image(8192, 8192, r) for r in range(1, 8)},
    },
}
WORKLOADS: dict[str, Layer | Signal | Image] = {
    name: p for suite in SUITES.values() for name, p in suite.items()
}


def race(names: list[str] | None = None, recorded: bool = False) -> Comparison:
    if unknown := [name for name in names or () if name not in WORKLOADS]:
        raise HalolabError(
            f"There is no workload {unknown[0]!r}. There are: {', '.join(WORKLOADS)}."
        )
    work = {name: WORKLOADS[name] for name in names or WORKLOADS}
    contestants: dict[str, dict[str, Peer]] = {
        OURS: {name: own.tuned(p) for name, p in work.items()},
        CUDNN: {name: peers.cudnn(p) for name, p in work.items()},
        TF32: {
            name: peers.cudnn(p, tf32=True)
            for name, p in work.items()
            if isinstance(p, Layer) and p.dtype == "float32"
        },
        CUPYX: {name: peers.cupyx(p) for name, p in work.items() if not isinstance(p, Layer)},
    }
    return compare({label: row for label, row in contestants.items() if row}, recorded)


def rows(results: Comparison) -> list[dict[str, Any]]:
    table = []
    for name, ours in results.series[OURS].items():
        gpu, _, how = ours.origin.rpartition(", ")
        row: dict[str, Any] = {"name": name, "gpu": gpu, "source": how, "ours_us": None}
        for label, series in results.series.items():
            if name in series and (entry := series[name].entry):
                row[f"{_JSON_NAMES[label]}_us"] = entry.median_us
                row[f"{_JSON_NAMES[label]}_range_us"] = [entry.fastest_us, entry.slowest_us]
        floor = results.ceilings.floor_us(WORKLOADS[name], winograd=True)
        if not math.isnan(floor):
            row["floor_us"] = round(floor, 2)
        if ours.entry:
            row["kernel"] = ours.entry.what.partition(": ")[2]
        table.append(row)
    return table


def table(results: Comparison) -> str:
    """Markdown, which also reads well in a terminal."""
    every = rows(results)
    columns = {
        "ours_us": "halolab",
        "cudnn_us": "cuDNN",
        "cudnn_tf32_us": "cuDNN TF32*",
        "cupyx_us": "cupyx",
        "floor_us": "floor",
    }
    lines = [f"Microseconds on {every[0]['gpu']}, {every[0]['source']}."]
    for suite, members in SUITES.items():
        if not (chosen := [row for row in every if row["name"] in members]):
            continue
        shown = [key for key in columns if key == "ours_us" or any(key in row for row in chosen)]
        gains = {
            r["name"]: r["cudnn_us"] / r["ours_us"]
            for r in chosen
            if r["ours_us"] and "cudnn_us" in r
        }
        cells = [[suite, *(columns[key] for key in shown), *["vs cuDNN"] * bool(gains), "kernel"]]
        for row in chosen:
            times = [f"{row[key]:,.1f}" if row.get(key) else "-" for key in shown]
            gain = [f"{gains[row['name']]:.2f}x" if row["name"] in gains else "-"] * bool(gains)
            cells.append([row["name"], *times, *gain, row.get("kernel", "-").split()[0]])
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines.append("")
        for first, *numbers, last in cells:
            middle = (text.rjust(width) for text, width in zip(numbers, widths[1:], strict=False))
            lines.append(
                f"| {' | '.join([first.ljust(widths[0]), *middle, last.ljust(widths[-1])])} |"
            )
        if len(gains) > 1:
            lines += [
                "",
                f"Geometric mean against cuDNN: {statistics.geometric_mean(gains.values()):.2f}x.",
            ]
    if any("cudnn_tf32_us" in row for row in every):
        lines += [
            "",
            "*TF32 is lower precision, with 10 fraction bits for float32's 23. It is PyTorch's "
            "default.",
        ]
    return "\n".join(lines)


def omissions(results: Comparison) -> list[str]:
    notes = []
    if not any(timing.entry for timing in results.series[CUDNN].values()):
        notes.append(f"The cuDNN column is missing. {peers.NO_PYTORCH}")
    if stale := [name for name, timing in results.series[OURS].items() if not timing.entry]:
        notes.append(
            f"The recording has no time for today's kernels on {', '.join(stale)}. Run `halolab "
            "record` on a GPU."
        )
    return notes

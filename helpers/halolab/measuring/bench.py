"""The benchmark: halolab against cuDNN, cupyx and the roofline."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from halolab.base.errors import HalolabError
from halolab.measuring import own, peers, tables
from halolab.measuring.comparison import Comparison, compare
from halolab.measuring.peers import Peer
from halolab.measuring.workloads import CLIFFS, WORKLOADS, Workload
from halolab.problems.layer import Layer

OURS, CUDNN, TF32, CUPYX = (
    "halolab",
    "cuDNN",
    "cuDNN, TF32 (lower precision)",
    "cupyx.scipy.ndimage",
)


def _is_float32_layer(problem: Workload) -> bool:
    return isinstance(problem, Layer) and problem.dtype == "float32"


def _is_not_a_wide_filter(problem: Workload) -> bool:
    """On a filter among the cliffs, cuDNN's autotuner alone takes seconds."""
    return isinstance(problem, Layer) or problem not in CLIFFS.values()


class _Entrant(NamedTuple):
    field: str  # how its fields in the JSON begin
    peer: Callable[[Any], Peer]
    takes: Callable[[Workload], bool] = _is_float32_layer


_ALWAYS = {
    OURS: _Entrant("ours", own.tuned, lambda problem: True),
    CUDNN: _Entrant("cudnn", peers.cudnn, _is_not_a_wide_filter),
    TF32: _Entrant("cudnn_tf32", partial(peers.cudnn, precision="tf32")),
    CUPYX: _Entrant("cupyx", peers.cupyx, lambda problem: not isinstance(problem, Layer)),
}
_ROUNDED = {
    "halolab, TF32": _Entrant("ours_tf32", partial(own.tuned, precision="tf32")),
    "cuDNN, TF32, NCHW": _Entrant(
        "cudnn_tf32_nchw", partial(peers.cudnn, precision="tf32", layout="nchw")
    ),
    "halolab, TF32, NCHW": _Entrant(
        "ours_tf32_nchw", partial(own.tuned, precision="tf32", layout="nchw")
    ),
    "cuDNN, float16": _Entrant("cudnn_float16", partial(peers.cudnn, precision="float16")),
    "halolab, float16": _Entrant("ours_float16", partial(own.tuned, precision="float16")),
}
_ENTRANTS = _ALWAYS | _ROUNDED


def contestants(
    names: list[str], full: bool = True, ours: bool = True, theirs: bool = True
) -> dict[str, dict[str, Peer]]:
    """By label, then by workload."""
    work = {name: WORKLOADS[name] for name in names}
    every = {
        label: {name: entrant.peer(p) for name, p in work.items() if entrant.takes(p)}
        for label, entrant in (_ENTRANTS if full else _ALWAYS).items()
        if (ours if label.startswith(OURS) else theirs)
    }
    return {label: row for label, row in every.items() if row}


def race(names: list[str] | None = None, recorded: bool = False, full: bool = True) -> Comparison:
    """`full` adds the cliffs and both sides' other precisions, as far as there are times."""
    if unknown := [name for name in names or () if name not in WORKLOADS]:
        raise HalolabError(
            f"There is no workload {unknown[0]!r}. There are: {', '.join(WORKLOADS)}."
        )
    chosen = names or [name for name in WORKLOADS if full or name not in CLIFFS]
    results = compare(contestants(chosen, full), recorded)

    def is_expected(label: str, name: str) -> bool:
        return label in _ALWAYS and (name not in CLIFFS or names is not None)

    series = {
        label: {name: t for name, t in row.items() if t.entry or is_expected(label, name)}
        for label, row in results.series.items()
    }
    return replace(results, series={label: row for label, row in series.items() if row})


def for_a_figure(results: Comparison) -> Comparison:
    """Nine bars for each workload could not be read. These show PyTorch's default too."""
    shown = OURS, CUDNN, "halolab, TF32", TF32, CUPYX
    return replace(results, series={s: results.series[s] for s in shown if s in results.series})


def rows(results: Comparison) -> list[dict[str, Any]]:
    table = []
    for name, ours in results.series[OURS].items():
        row: dict[str, Any] = {"name": name, "gpu": ours.processor, "source": ours.source}
        row["ours_us"] = None
        for label, series in results.series.items():
            if name in series and (entry := series[name].entry):
                field = _ENTRANTS[label].field
                row[f"{field}_us"] = entry.median_us
                row[f"{field}_range_us"] = [entry.fastest_us, entry.slowest_us]
                if entry.error is not None:
                    row[f"{field}_error"] = entry.error
        floor = results.ceilings.floor_us(WORKLOADS[name], winograd=True)
        if not math.isnan(floor):
            row["floor_us"] = round(floor, 2)
        if ours.entry:
            row["kernel"] = f"{ours.entry.kernel} {ours.entry.settings}".strip()
        table.append(row)
    return table


def table(results: Comparison) -> str:
    """It has room for a kernel's file, but not for its settings."""
    files = {name: t.entry.kernel for name, t in results.series[OURS].items() if t.entry}
    return tables.markdown([row | {"kernel": files.get(row["name"])} for row in rows(results)])


def omissions(results: Comparison) -> list[str]:
    notes = []
    if CUDNN in results.series and not any(t.entry for t in results.series[CUDNN].values()):
        notes.append(f"The cuDNN column is missing. {peers.NO_PYTORCH}")
    earlier = (name for row in results.series.values() for name, t in row.items() if t.is_outdated)
    if outdated := dict.fromkeys(earlier):
        notes.append(
            f"halolab's times for {', '.join(outdated)} were recorded with earlier kernels. Run "
            "`halolab record --missing` on a GPU."
        )
    if absent := [name for name, timing in results.series[OURS].items() if not timing.entry]:
        notes.append(
            f"The recording has no time for today's kernels on {', '.join(absent)}. Run `halolab "
            "record` on a GPU."
        )
    return notes

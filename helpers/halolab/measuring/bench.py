"""The benchmark: halolab against cuDNN, cupyx, PyTorch and the roofline."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from halolab.base.errors import HalolabError
from halolab.measuring import networks, own, peers, tables, workloads
from halolab.measuring.comparison import Comparison, compare
from halolab.measuring.network_work import NetworkWork
from halolab.measuring.networks import COMPILED, EAGER
from halolab.measuring.peers import Peer
from halolab.measuring.workloads import CLIFFS, EVERY, NETWORKS, WORKLOADS
from halolab.problems.core import Problem
from halolab.problems.gradients import Gradient
from halolab.problems.layer import Layer
from halolab.runtime import backend

OURS, CUDNN, TF32, CUPYX = (
    "halolab",
    "cuDNN",
    "cuDNN, TF32 (lower precision)",
    "cupyx.scipy.ndimage",
)


def _is_float32_layer(problem: Problem) -> bool:
    return isinstance(problem, Layer) and problem.dtype == "float32"


def _is_one_channel(problem: Problem) -> bool:
    return not isinstance(problem, Layer | Gradient | NetworkWork)


def _suits_cudnn(problem: Problem) -> bool:
    """On a filter among the cliffs, cuDNN's autotuner alone takes seconds."""
    is_wide = _is_one_channel(problem) and problem in CLIFFS.values()
    return not (is_wide or isinstance(problem, NetworkWork))


def _ours(problem: Any) -> Peer:
    if isinstance(problem, NetworkWork):
        return networks.contestant(OURS, problem)
    return own.gradient(problem) if isinstance(problem, Gradient) else own.tuned(problem)


def _cudnns(problem: Any) -> Peer:
    return peers.cudnn_gradient(problem) if isinstance(problem, Gradient) else peers.cudnn(problem)


class _Entrant(NamedTuple):
    field: str  # how its fields in the JSON begin
    peer: Callable[[Any], Peer]
    takes: Callable[[Problem], bool] = _is_float32_layer


_ALWAYS = {
    OURS: _Entrant("ours", _ours, lambda problem: True),
    CUDNN: _Entrant("cudnn", _cudnns, _suits_cudnn),
    TF32: _Entrant("cudnn_tf32", partial(peers.cudnn, precision="tf32")),
    CUPYX: _Entrant("cupyx", peers.cupyx, _is_one_channel),
    EAGER: _Entrant("eager", partial(networks.contestant, EAGER), lambda p: p in NETWORKS.values()),
    COMPILED: _Entrant(
        "compiled", partial(networks.contestant, COMPILED), lambda p: isinstance(p, NetworkWork)
    ),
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
    work = {name: EVERY[name] for name in names}
    every = {
        label: {name: entrant.peer(p) for name, p in work.items() if entrant.takes(p)}
        for label, entrant in (_ENTRANTS if full else _ALWAYS).items()
        if (ours if label.startswith(OURS) else theirs)
    }
    return {label: row for label, row in every.items() if row}


def race(names: list[str] | None = None, recorded: bool = False, full: bool = True) -> Comparison:
    """Of workloads and groups, by default the forward ones.

    `full` adds the cliffs and both sides' other precisions, as far as there are times.
    """
    chosen = workloads.named(names or (name for name in WORKLOADS if full or name not in CLIFFS))
    is_live = not recorded and backend.choose() == "gpu"
    has_networks = any(isinstance(EVERY[name], NetworkWork) for name in chosen)
    if is_live and has_networks and (lack := networks.lack()):
        raise HalolabError(f"The networks cannot be timed here: {lack}.")
    results = compare(contestants(chosen, full), recorded)

    def is_expected(label: str, name: str) -> bool:
        return label in _ALWAYS and (name not in CLIFFS or name in (names or ()))

    series = {
        label: {name: t for name, t in row.items() if t.entry or is_expected(label, name)}
        for label, row in results.series.items()
    }
    return replace(results, series={label: row for label, row in series.items() if row})


def for_a_figure(results: Comparison) -> Comparison:
    """The forward workloads. Nine bars for each could not be read; these have PyTorch's default."""
    series = {
        label: {name: t for name, t in results.series.get(label, {}).items() if name in WORKLOADS}
        for label in (OURS, CUDNN, "halolab, TF32", TF32, CUPYX)
    }
    return replace(results, series={label: row for label, row in series.items() if row})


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
        floor = results.ceilings.floor_us(EVERY[name], winograd=True)
        if name in WORKLOADS and not math.isnan(floor):
            row["floor_us"] = round(floor, 2)
        if ours.entry and ours.entry.kernel:
            row["kernel"] = f"{ours.entry.kernel} {ours.entry.settings}".strip()
        table.append(row)
    return table


def table(results: Comparison) -> str:
    """It has room for a kernel's file, but not for its settings."""
    files = {name: t.entry.kernel for name, t in results.series[OURS].items() if t.entry}
    return tables.markdown([row | {"kernel": files.get(row["name"])} for row in rows(results)])


def omissions(results: Comparison) -> list[str]:
    notes = []
    cudnns = [t for n, t in results.series.get(CUDNN, {}).items() if results.series[OURS][n].entry]
    if cudnns and not any(t.entry for t in cudnns):
        notes.append(f"The cuDNN column is missing. {peers.NO_PYTORCH}")
    earlier = (name for row in results.series.values() for name, t in row.items() if t.is_outdated)
    if outdated := workloads.briefly(earlier):
        notes.append(
            f"halolab's times for {outdated} were recorded with earlier kernels. Run "
            "`halolab record --missing` on a GPU."
        )
    if absent := workloads.briefly(n for n, t in results.series[OURS].items() if not t.entry):
        notes.append(
            f"The recording has no time for today's kernels on {absent}. Run `halolab record` on "
            "a GPU."
        )
    return notes

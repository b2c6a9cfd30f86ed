"""Fit the prices to stored times, and compare them with the shipped ones. It needs no GPU.

    python -m tools.prices.fit [tools/prices/times.json]

Prices only put one layer's tilings in order, so an error that all of those share does not count.
The fit starts from the shipped prices, and keeps near them where the times say little.
"""

import json
import statistics
import sys
from collections import defaultdict
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np
from scipy import optimize, stats

from halolab.library.tensor_cores.costs import Prices, cycles
from halolab.library.tensor_cores.tiling import TensorTiling, TiledTensorLayer
from tools.prices import cases

TIMES = Path(__file__).with_name("times.json")
_PULL = 0.05  # a price that is e times the shipped one costs as much as a time that is 5% off
_LEAST_TILINGS = 3
_SHARES = ("in_step", "crowding")  # cannot be over 1


def read(path):
    """The GPU's multiprocessors, and by layer and form a list of tiled layers with their times."""
    stored, groups = json.loads(path.read_text()), defaultdict(list)
    for row in stored["times"]:
        case, us = (row.pop("layer"), row.pop("form")), row.pop("us")
        groups[case].append((TiledTensorLayer(cases.layer_of(*case), TensorTiling(**row)), us))
    return stored["processors"], {c: g for c, g in groups.items() if len(g) >= _LEAST_TILINGS}


def errors(group, processors, prices):
    """The logarithms of cost over time, less their mean."""
    ratios = np.log([cycles(tiled, processors, prices) / us for tiled, us in group])
    return ratios - ratios.mean()


def fit(groups, processors):
    start = Prices()

    def prices(steps):
        return Prices(*(astuple(start) * np.exp(steps)).tolist())

    def residuals(steps):
        tried = prices(steps)
        return np.concatenate([*(errors(g, processors, tried) for g in groups), _PULL * steps])

    most = [-np.log(price) if name in _SHARES else np.inf for name, price in asdict(start).items()]
    found = optimize.least_squares(residuals, np.zeros(len(most)), bounds=(-np.inf, most))
    return prices(found.x)


def scores(groups, processors, prices):
    """The spread of the errors, the mean rank correlation, and what choosing by cost loses."""
    correlations, losses = [], {1: [], 3: []}
    for group in groups:
        costs = [cycles(tiled, processors, prices) for tiled, _ in group]
        times = np.array([us for _, us in group])
        correlations.append(stats.spearmanr(costs, times).statistic)
        for tried, found in losses.items():
            found.append(times[np.argsort(costs)[:tried]].min() / times.min())
    spread = np.concatenate([errors(group, processors, prices) for group in groups]).std()
    first, of_three = (statistics.geometric_mean(found) - 1 for found in losses.values())
    return f"{spread:.1%} | {np.nanmean(correlations):.2f} | {first:.1%} | {of_three:.1%}"


def report(path):
    processors, groups = read(path)
    sets = {
        title: [group for (name, _), group in groups.items() if name in layers]
        for title, layers in (("Fitted", cases.FITTED), ("Held out", cases.HELD_OUT))
    }
    refit = fit(sets["Fitted"], processors)
    for name, price in asdict(refit).items():
        rounded = float(f"{price:.2g}")
        print(f"{name}: float = {rounded:g}  # shipped: {getattr(Prices, name)}")
    print(
        "\n| Layers | Cases | Times | Prices | Error | Rank correlation | First | Best of three |"
    )
    print("|---|---:|---:|---|---:|---:|---:|---:|")
    for title, chosen in sets.items():
        for label, prices in (("shipped", Prices()), ("refitted", refit)):
            counts = f"{len(chosen)} | {sum(map(len, chosen))}"
            print(f"| {title} | {counts} | {label} | {scores(chosen, processors, prices)} |")


if __name__ == "__main__":
    report(Path(sys.argv[1]) if sys.argv[1:] else TIMES)

"""The tool that fits the prices by which tilings are ranked."""

from dataclasses import replace

import numpy as np

from halolab.library.tensor_cores.costs import Prices, cycles
from halolab.library.tensor_cores.tiling import TensorTiling, TiledTensorLayer
from halolab.runtime.cards import H100
from paths import ROOT
from tools.prices import cases, fit


def test_a_fit_follows_the_times_of_another_card():
    other, groups = replace(Prices(), launch=6000, product=0.6, byte=0.04), []
    for case in list(cases.cases())[:6]:
        layer = cases.layer_of(*case)
        tilings = (TensorTiling(**options) for _, options in cases.tilings(layer, H100))
        tiled = [TiledTensorLayer(layer, tiling) for tiling in tilings]
        groups.append([(each, cycles(each, H100.processors, other) / 1000) for each in tiled])

    def spread(prices):
        return np.concatenate([fit.errors(each, H100.processors, prices) for each in groups]).std()

    assert spread(fit.fit(groups, H100.processors)) < spread(Prices()) / 3


def test_the_docs_say_how_the_shipped_prices_do_on_the_stored_times():
    processors, groups = fit.read(fit.TIMES)
    page = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    for layers in cases.FITTED, cases.HELD_OUT:
        chosen = [group for (name, _), group in groups.items() if name in layers]
        assert f"| shipped | {fit.scores(chosen, processors, Prices())} |" in page

"""The counters of several launches beside each other, per output."""

from collections.abc import Callable, Mapping

from matplotlib.figure import Figure

from halolab.base.errors import HalolabError
from halolab.display.picture import canvas, colour_of, drawing, footnote, number
from halolab.plans.plan import Plan
from halolab.runtime.profile import Profile

_COUNTS: dict[str, Callable[[Profile], int]] = {
    "global load requests": lambda p: p.global_load_requests,
    "global load sectors": lambda p: p.global_load_sectors,
    "global store sectors": lambda p: p.global_store_sectors,
    "shared wavefronts": lambda p: p.shared_load_wavefronts + p.shared_store_wavefronts,
    "constant loads, with replays": lambda p: p.constant_load_requests + p.constant_load_replays,
    "local memory requests": lambda p: p.local_load_requests + p.local_store_requests,
    "atomic requests": lambda p: p.atomic_requests,
    "warp instructions": lambda p: p.instructions,
    "FLOPs": lambda p: p.flops,
}
_COLUMNS = 3


def per_output(profiles: Mapping[str, Profile]) -> dict[str, list[float]]:
    """Each counter that is not zero in all of them."""
    if idle := [label for label, each in profiles.items() if not each.outputs]:
        raise HalolabError(f"{idle[0]!r} writes to none of its arrays, so it has no outputs.")
    table = {
        name: [count(p) / p.outputs for p in profiles.values()] for name, count in _COUNTS.items()
    }
    return {name: row for name, row in table.items() if any(row)}


@drawing
def compare(profiles: Mapping[str, Profile | Plan], title: str = "Work for each output") -> Figure:
    """{label: profile or plan}, side by side. A plan is counted with all its launches."""
    counted = {
        label: each.profile("all") if isinstance(each, Plan) else each
        for label, each in profiles.items()
    }
    table = per_output(counted)
    rows = -(-len(table) // _COLUMNS)
    height = 1.1 + rows * (0.5 + 0.36 * len(counted))
    figure, panels = canvas(title, height, rows, _COLUMNS, sharey=True)
    colours = [colour_of(each.source.name) for each in counted.values()]
    for axes, (name, row) in zip(panels, table.items(), strict=False):
        bars = axes.barh(range(len(row)), row, color=colours, tick_label=list(map(str, counted)))
        axes.bar_label(bars, list(map(number, row)), padding=4)
        axes.set(title=name, xticks=[], xlim=(0, 1.35 * max(row)), ylim=(len(row) - 0.4, -0.6))
        axes.spines["bottom"].set_visible(False)
    for axes in panels[len(table) :]:
        axes.set_visible(False)
    caveats = dict.fromkeys(each.caveat for each in counted.values())
    return footnote(figure, " ".join(["Counted on the simulator, per output.", *caveats]))

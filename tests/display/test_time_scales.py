"""What a chart of times may and may not suggest."""

from dataclasses import replace

import pytest
from matplotlib.collections import PathCollection

from halolab import draw, lab
from halolab.estimating import Estimate
from halolab.measuring.comparison import Comparison, ceilings
from halolab.measuring.recording import Measurement
from halolab.measuring.timing import Timing


def estimate(us):
    return Estimate(us, {"DRAM": us / 2}, "Limited by DRAM.")


def comparison(times, measured=True, estimated=False):
    blank = Timing(lab.plan("1d/copy.cu", lab.Copy(4000)), None, "made up", live=False)
    series = {}
    for label, us in times.items():
        entry = Measurement.of([us]) if measured else None
        series[label] = {
            None: replace(blank, entry=entry, estimate=estimate(us) if estimated else None)
        }
    return Comparison(series, ceilings(recorded=True))


@pytest.mark.parametrize("estimated", [False, True])
@pytest.mark.parametrize(("slow", "scale", "bars"), [(300, "linear", 2), (3000, "log", 0)])
def test_no_bar_lies_on_a_log_axis(slow, scale, bars, estimated):
    (axes,) = draw.times(comparison({"a": 10, "b": slow}, not estimated, estimated)).figure.axes
    assert (axes.get_xscale(), len(axes.patches)) == (scale, bars)
    assert (axes.get_xlim()[0] == 0) == bool(bars)


def test_close_estimates_are_undecided_unless_both_were_measured():
    times = {"a": 100, "far": 160, "b": 120}
    results = comparison(times, measured=False, estimated=True)
    both = draw.bottlenecks({label: estimate(us) for label, us in times.items()})
    for text in (repr(results), *(p.figure.get_supxlabel() for p in (draw.times(results), both))):
        assert "Undecided: a and b. " in text
    assert "Undecided" not in repr(comparison(times, measured=True, estimated=True))


@pytest.mark.parametrize("estimated", [False, True])
def test_a_label_does_not_cover_its_dot(estimated):
    figure = draw.times(comparison({"a": 10, "b": 3000}, not estimated, estimated)).figure
    (axes,) = figure.axes
    radius = max(dots.get_sizes().max() for dots in axes.findobj(PathCollection)) ** 0.5 / 2
    assert [label.xyann[0] > radius + 1 for label in axes.texts] == [True, True]

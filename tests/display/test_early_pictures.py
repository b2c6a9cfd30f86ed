"""The sketches of lessons 00 to 04 say what their numbers come to."""

import pytest

from halolab import HalolabError, draw, lab


@pytest.mark.parametrize(("warps", "busy"), [(1, 12), (4, 48), (8, 96), (16, 96)])
def test_warps_fill_each_others_waits(warps, busy):
    assert f"busy for {busy} of 96" in draw.waiting(warps).figure.get_suptitle()


@pytest.mark.parametrize(("gpu", "slots"), [("T4", 32), ("RTX 4090", 48), ("H100", 64)])
def test_the_machine_has_its_cards_warp_slots(gpu, slots):
    (axes,) = draw.machine(gpu).figure.axes
    assert sum(box.get_width() == 3.75 for box in axes.patches) == slots


def test_a_grid_counts_the_threads_past_the_edge():
    (legend,) = draw.grid(1000, 4, 256).figure.legends
    assert [t.get_text() for t in legend.get_texts()] == ["computed (1,000)", "past the edge (24)"]


@pytest.mark.parametrize("blocks", [0, 2.5, (1, 2, 3), "4"])
def test_a_grid_is_whole_numbers(blocks):
    with pytest.raises(HalolabError):
        draw.grid((10, 10), blocks, (4, 4))


def test_a_kernel_is_placed_by_both_intensities(monkeypatch):
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")
    times = lab.time({"basic": lab.plan("1d/basic.cu", lab.Signal(2**24, 7))})
    counts = lab.plan("1d/basic.cu", lab.Signal(4096, 7)).profile()
    (axes,) = draw.intensities(times, {"basic": counts}, "Twice").figure.axes
    assert list(axes.lines[1].get_xdata()) == pytest.approx([30 / 124, 30 / 8], rel=0.01)
    with pytest.raises(HalolabError, match="each label"):
        draw.intensities(times, {"other": counts}, "Twice")


def test_a_2d_window_is_not_flipped_and_has_zero_ghosts():
    x, weights = [[3, 1, 4], [5, 9, 2]], [[1, 2, 0], [0, 3, 0], [0, 0, -1]]
    title = draw.window(x, weights, (1, 2)).figure.get_suptitle()
    assert title == "out[1][2] = 1×1 + 4×2 + 2×3 + 0×−1 = 15"
    with pytest.raises(HalolabError, match="within"):
        draw.window(x, weights, (2, 0))

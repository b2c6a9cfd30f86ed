"""Pictures must show what the kernel did, so these look at what is drawn."""

import numpy as np
import pytest

import halolab
from halolab import HalolabError, draw, lab
from halolab.display import footprint, listings
from halolab.display.tiles import shared_steps

IMAGE = lab.Image(40, 50, 2)


def titles(picture):
    assert picture._repr_png_().startswith(b"\x89PNG")
    return [axes.get_title() or axes.get_title("left") for axes in picture.figure.axes]


@pytest.mark.parametrize(("block", "ghosts"), [((1, 1), 0), ((0, 0), 400 - 18 * 18), ((1, 0), 40)])
def test_the_footprint_of_a_tile(block, ghosts):
    found = footprint.footprint(lab.plan("2d/output_tile.cu", IMAGE, TILE=16).trace(block))
    roles = [
        int((found.role == role).sum())
        for role in (footprint.INTERIOR, footprint.HALO, footprint.GHOST)
    ]
    assert roles == [256, 144 - ghosts, ghosts]
    real = found.role != footprint.GHOST
    reads = np.convolve(np.ones(16), np.ones(5))
    np.testing.assert_array_equal(found.shared_reads[real], np.outer(reads, reads)[real])
    np.testing.assert_array_equal(found.loader[real], (np.arange(400) % 256).reshape(20, 20)[real])
    np.testing.assert_array_equal(found.loads, real)


def test_missing_corners_show_as_cells_never_read():
    kernel = halolab.load("bugs/two.cu").get_function("convolve")
    x, weights = lab.Image(48, 48, 1).random_inputs()
    trace = kernel.trace(
        (3, 3), (16, 16), (x, weights, np.zeros_like(x), 48, 48), block_index=(1, 1)
    )
    unread = np.argwhere(footprint.footprint(trace).role == footprint.UNUSED)
    assert unread.tolist() == [[0, 0], [0, 17], [17, 0], [17, 17]]


@pytest.mark.parametrize(
    ("file", "problem"),
    [
        ("1d/registers.cu", lab.Signal(999, 3)),
        ("2d/registers.cu", lab.Image(9, 44, 1)),
        ("2d/transpose.cu", lab.Transpose(40, 50)),
        ("layers/implicit_gemm.cu", lab.Layer(2, 3, 4, 9, 9, 3, 3, stride=2, dtype="float64")),
    ],
)
def test_every_view_works_on_other_kinds_of_kernel(file, problem):
    plan = lab.plan(file, problem)
    trace = plan.trace()
    views = [draw.tile, draw.coalescing, draw.addresses]
    if plan.profile().shared_bytes:
        views += [draw.banks, draw.stages]
    else:
        with pytest.raises(HalolabError, match="makes no shared load"):
            draw.banks(trace)
    for view in views:
        assert any(titles(view(trace)))
    assert "worst line" in draw.annotated(plan.profile()).html


def test_requests():
    traces = {
        str(pad): lab.plan("2d/transpose.cu", lab.Transpose(64, 64), PAD=pad).trace()
        for pad in (0, 1, 4)
    }
    assert titles(draw.banks(traces)) == ["0: 32 wavefronts", "1: 1 wavefront", "4: 4 wavefronts"]
    strided = lab.plan("nchw/flat.cu", lab.Layer(1, 1, 1, 1, 64, 1, 1, stride=2)).trace()
    assert "8 sectors of in[], 128 of 256 bytes" in titles(draw.coalescing(strided, array="in"))[0]


def test_one_threads_addresses():
    trace = lab.plan("nchw/loop_order.cu", lab.Layer(1, 2, 1, 3, 4, 1, 2), order="rsc").trace()
    (line,) = draw.addresses(trace, thread=1).figure.axes[0].lines
    assert list(line.get_ydata()) == [1, 13, 2, 14]


def test_steps_follow_the_barriers():
    trace = lab.plan("nchw/shared_tile.cu", lab.Layer(1, 2, 1, 4, 4, 1, 1), side=4).trace()
    assert [title for title, _, _ in shared_steps(trace)] == [
        "a store before barrier 1",
        "reads after barrier 1",
        "a store after barrier 2",
        "reads after barrier 3",
    ]


def test_the_worst_line_is_the_conflicted_one():
    profile = lab.plan("2d/transpose.cu", lab.Transpose(64, 64), PAD=0).profile()
    assert "tile[lane][col]" in profile.source.line(
        profile.source.name, listings.worst_line(profile)
    )


def test_source_text_stays_text(write):
    line = '*x = 1; // <script>alert(1)</script> <img src=x onerror="y"> &amp;'
    paths = [
        write(f"__global__ void k(int* x) {{\n{line}{extra}\n}}", f"a&b{extra}.cu")
        for extra in ("", "2")
    ]
    profiles = [
        halolab.load(p).get_function("k").profile(1, 1, (np.zeros(1, np.int32),)) for p in paths
    ]
    for listing in (
        draw.source(paths[0]),
        draw.diff(*profiles),
        draw.annotated(profiles[0]),
        draw.ptx(profiles[0], "*x"),
    ):
        assert "<script" not in listing.html and "<img" not in listing.html
        assert (
            "&lt;script&gt;" in listing.html
            and "&amp;amp;" in listing.html
            and "a&amp;b" in listing.html
        )


def test_a_block_outside_the_grid():
    with pytest.raises(HalolabError, match="not a block of the grid"):
        lab.plan("2d/tiled.cu", IMAGE).trace((0, 9))

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from halolab.specifying import Group, Specification, WholeProgram


def window_sums(image):
    return sliding_window_view(np.pad(image, 1), (3, 3)).sum(axis=(2, 3))


def pgm(image, height, width):
    """The white space differs from case to case."""
    space, end = [(" ", "\n"), ("\t", "\r\n"), ("  ", " "), ("\n", "\n")][(height + width) % 4]
    rows = [["P2"], [width, height], [255], *image.tolist()]
    return "".join(space.join(map(str, row)) + end for row in rows)


exercise = Specification(
    format=2,
    launch=WholeProgram(stdin=pgm, stdout=pgm, comment="#"),
    inputs=lambda height, width: {"image": (height, width)},
    types={"image": "uint8", "out": "uint8"},
    reference=lambda image: window_sums(image) // window_sums(np.ones_like(image)),
    groups=[
        Group("usual images", points=15, cases=[(3, 5), (16, 16), (37, 45)]),
        Group("thin images", points=5, cases=[(1, 1), (1, 38), (35, 2)]),
    ],
    counted_on=(35, 51),
)

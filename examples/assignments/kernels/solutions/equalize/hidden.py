import numpy as np

from halolab.specifying import Case


def mostly_black(rng, height, width):
    """One count is past 16 bits."""
    return {"in": rng.integers(-2500, 256, (height, width)).clip(0)}


def nearly_whole(rng, height, width):
    """255 * 132,333 / 132,854 is so little below 254 that a float rounds it up."""
    return {"in": (rng.permutation(height * width) >= 132_333).reshape(height, width)}


cases = [
    Case(362, 367, data=nearly_whole),
    (1, 301),
    (41, 1),  # in floats, 41 times its reciprocal is less than 1
    (1100, 3),
    # Every quotient is a whole number, which a float may just miss.
    Case(15, 17, data=lambda rng: {"in": rng.permutation(255).reshape(15, 17)}),
    Case(7, 41, data={"in": np.full((7, 41), 200)}),
    Case(263, 301, data=mostly_black),
]

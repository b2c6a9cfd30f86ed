import numpy as np

from halolab.specifying import Case, Group, Solve, Specification, budgets


def equalized(image):
    no_brighter = np.bincount(image.ravel(), minlength=256).cumsum()
    return 255 * no_brighter[image] // image.size


def greys(*levels):
    return lambda rng, height, width: {"in": rng.choice(levels, (height, width))}


exercise = Specification(
    format=2,
    launch=Solve(),
    inputs=lambda height, width: {"in": (height, width)},
    types={"in": "uint8", "out": "uint8"},
    reference=equalized,
    groups=[
        Group("any image", 10, [(1, 1), (2, 3), (45, 37), Case(17, 30, data=greys(0, 255))]),
        Group("few atomics", 10, budgets=[budgets.global_atomics(0.5), budgets.longest_chain(2)]),
    ],
    # With few greys, a block that has its own histogram has little to add to the global one.
    counted_on=Case(64, 128, data=greys(*range(3, 256, 32))),
    timed_on=(2000, 4000),
)

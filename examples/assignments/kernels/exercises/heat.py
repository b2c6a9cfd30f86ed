import numpy as np

from halolab.specifying import Group, Solve, Specification, budgets


def step(cells, alpha):
    neighbours = sum(np.roll(cells, by, axis) for axis in range(3) for by in (-1, 1))
    inner, result = np.s_[1:-1, 1:-1, 1:-1], cells.copy()
    result[inner] += alpha * (neighbours - 6 * cells)[inner]
    return result


SHAPES = [(1, 1, 1, 0.1), (2, 5, 4, 0.1), (3, 3, 3, 0.125), (7, 9, 35, 0.05), (13, 19, 10, 0.15)]

exercise = Specification(
    format=2,
    launch=Solve(),
    inputs=lambda depth, height, width, alpha: {"in": (depth, height, width)},
    reference=step,
    groups=[
        Group("any shape", points=10, cases=SHAPES),
        Group("reuse", points=10, budgets=[budgets.global_loads(3)]),
    ],
    counted_on=(24, 48, 48, 0.1),
    timed_on=(256, 256, 256, 0.1),
)

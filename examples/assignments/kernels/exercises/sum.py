from halolab.specifying import Group, Solve, Specification, budgets


def numbers(rng, n):
    """None is near zero and every sum of them is exact, so one that is left out always shows."""
    return {"in": rng.choice([-1, 1], n) * rng.integers(32, 128, n) / 64}


exercise = Specification(
    format=2,
    launch=Solve(),
    inputs=lambda n: {"in": n},
    output=lambda n: 1,
    data=numbers,
    reference=lambda x: x.sum(),
    groups=[
        Group("any length", points=10, cases=[1, 2, 3, 33, 256, 1000, 2049]),
        Group("parallel", points=10, budgets=[budgets.longest_chain(1), budgets.atomics(0.75)]),
    ],
    counted_on=8192,
    timed_on=1 << 24,
)

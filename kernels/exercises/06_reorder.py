"""How 06_reorder.cu is marked."""

from halolab.specifying import FixedLaunch, SimpleLayer, Specification, budgets, cases, cover

exercise = Specification(
    format=1,
    reference=SimpleLayer.reference,
    cases=cases.strided_layers(SimpleLayer),
    launch=FixedLaunch(kernel="layer", block=(256,), grid=lambda case: (cover(case.outputs, 256),)),
    budgets=[budgets.FEW_TESTS],
    counted_on=SimpleLayer(1, 32, 2, 16, 16, 3, 3, 1, 1),
    timed_on=SimpleLayer(8, 128, 64, 32, 32, 3, 3, 1, 1),
    points=10,
)

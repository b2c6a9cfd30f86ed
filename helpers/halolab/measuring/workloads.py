"""What the benchmark runs."""

from collections.abc import Iterable

from halolab.base.errors import HalolabError
from halolab.measuring.network_work import FIRST_PASS, INFERENCE, LATER_PASS, TRAINING, NetworkWork
from halolab.problems.core import Image, Problem, Signal
from halolab.problems.filtering import Filtering
from halolab.problems.gradients import GradientByFilter, GradientByInput
from halolab.problems.layer import LAYERS, OTHER_LAYERS, Layer
from halolab.problems.tensor_layer import TensorLayer

Workload = Layer | Signal | Image | Filtering

# Shapes on which a library that is tuned only for the usual ones is many times slower.
CLIFFS: dict[str, Workload] = {
    "alexnet-5x5": Layer(64, 96, 256, 27, 27, 5, 5, padding=2),
    "batch-7x7": Layer(5000, 4, 16, 40, 40, 7, 7),
    "2d-4x4": Filtering(8192, 8192, 4, 4),
    "2d-25x25": Image(8192, 8192, 12),
    "2d-31x31": Image(8192, 8192, 15),
}
SUITES: dict[str, dict[str, Workload]] = {
    "eight layers": {**LAYERS},
    "other layers": {**OTHER_LAYERS},
    "one channel": {
        **{f"1d-{2 * r + 1}": Signal(2**26, r) for r in (2, 7, 16)},
        **{f"2d-{2 * r + 1}x{2 * r + 1}": Image(8192, 8192, r) for r in range(1, 8)},
    },
    "cliffs": CLIFFS,
}
WORKLOADS = {name: problem for suite in SUITES.values() for name, problem in suite.items()}
_FLOAT32 = {name: p for name, p in (LAYERS | OTHER_LAYERS).items() if p.dtype == "float32"}
FLOAT32_LAYERS = list(_FLOAT32)

GRADIENTS = {
    f"{name}-{by}-gradient": kind(TensorLayer.of(layer, precision="tf32"))
    for name, layer in _FLOAT32.items()
    for by, kind in (("input", GradientByInput), ("filter", GradientByFilter))
}
NETWORKS = {
    f"{network}-{work}-{precision}": NetworkWork(network, work, precision)
    for network in ("resnet18", "resnet50")
    for work, narrow in ((INFERENCE, "float16"), (TRAINING, "bfloat16"))
    for precision in ("tf32", narrow)
}
STARTS = {
    f"resnet18-{work}": NetworkWork("resnet18", work, "tf32") for work in (FIRST_PASS, LATER_PASS)
}
GROUPS = {
    "forward": list(WORKLOADS),
    "gradients": list(GRADIENTS),
    "networks": list(NETWORKS),
    "first-pass": list(STARTS),
}
EVERY: dict[str, Problem] = {**WORKLOADS, **GRADIENTS, **NETWORKS, **STARTS}


def named(names: Iterable[str]) -> list[str]:
    """Each once, with a group's members in its place."""
    found = dict.fromkeys(member for name in names for member in GROUPS.get(name, [name]))
    if unknown := [name for name in found if name not in EVERY]:
        raise HalolabError(
            f"There is no workload {unknown[0]!r}. The groups are {', '.join(GROUPS)}. The "
            f"workloads are {', '.join([*WORKLOADS, *NETWORKS, *STARTS])}, and each float32 "
            "layer's gradients, as in resnet-56-input-gradient and resnet-56-filter-gradient."
        )
    return list(found)


def briefly(names: Iterable[str]) -> str:
    """For a message, with a group in place of all its members."""
    given = dict.fromkeys(names)
    whole = {n: group for group, every in GROUPS.items() if given.keys() >= {*every} for n in every}
    return ", ".join(dict.fromkeys(whole.get(name, name) for name in given))

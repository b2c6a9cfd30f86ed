"""What the benchmark runs."""

from halolab.problems.core import Image, Signal
from halolab.problems.filtering import Filtering
from halolab.problems.layer import LAYERS, OTHER_LAYERS, Layer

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
FLOAT32_LAYERS = [name for name, p in (LAYERS | OTHER_LAYERS).items() if p.dtype == "float32"]

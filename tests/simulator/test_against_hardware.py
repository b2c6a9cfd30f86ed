"""The simulator against readings from a real GPU. hardware/take_readings.py takes them again."""

import hashlib
import json
import re
from fractions import Fraction

import pytest

from tools.hardware import cases

HARDWARE = json.loads(cases.READINGS.read_text())
PLANS, PATTERNS = cases.plans(), cases.patterns()

# The assembler merges these kernels' loads of neighbouring cells into wider ones; the PTX has them
# singly. This share of the PTX's passes is left, for every shape.
MERGED = {
    "layers/tiled_product.cu": Fraction(3, 4),
    "layers/tiled_gemm.cu": Fraction(3, 4),
    "layers/register_gemm.cu": Fraction(5, 6),
}


def named(counts):
    return dict(zip(list(HARDWARE["metrics"])[: len(counts)], counts, strict=True))


def compare(profile, counts, file):
    measured = named(counts)
    measured["shared_load_wavefronts"] += measured.pop("ldmatrix_wavefronts", 0)
    measured["shared_load_wavefronts"] /= MERGED.get(file, 1)
    if re.search(r"cp\.async|memcpy_async", profile.source.text):  # not counted as stores
        del measured["shared_store_wavefronts"]
    for name, count in measured.items():
        if name.startswith("global") or name.endswith("wavefronts"):
            assert getattr(profile, name) == count, name


@pytest.mark.sweep(keep=12)
@pytest.mark.parametrize("name", PLANS)
def test_course_kernel(name, require_recorded):
    plan, reading = PLANS[name], HARDWARE["readings"].get(name, {})
    require_recorded(plan.key() == reading.get("key"), "run python -m tools.hardware.take_readings")
    for launch, counts in zip(range(len(plan.launches)), reading["counts"], strict=True):
        compare(plan.profile(launch), counts, plan.file)
    output = plan.run(*plan.problem.random_inputs(), backend="sim")
    assert hashlib.sha256(output.tobytes()).hexdigest()[:24] == reading["output"]


@pytest.mark.parametrize("name", PATTERNS)
def test_access_pattern(name):
    kernel, launch = cases.pattern_launch(*PATTERNS[name], "sim")
    measured = named(HARDWARE["readings"][name]["counts"][0])
    # One warp alone has no retries, so the pipeline's own count is exact. The per-instruction one
    # differs from it on two patterns whose half-warps pair up in different ways.
    measured["shared_load_wavefronts"] = measured.pop("shared_loads_with_retries")
    measured.pop("ldmatrix_wavefronts", 0)
    profile = kernel.profile(*launch)
    assert {name: getattr(profile, name) for name in measured} == measured

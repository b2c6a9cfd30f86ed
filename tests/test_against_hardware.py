"""The simulator against readings from a real GPU. hardware/take_readings.py takes them again."""

import hashlib
import json

import pytest

from hardware import cases

HARDWARE = json.loads(cases.READINGS.read_text())
PLANS, PATTERNS = cases.plans(), cases.patterns()


def compare(profile, counts, wavefront_tolerance):
    for name, measured in zip(HARDWARE["metrics"], counts, strict=True):
        if name.startswith("global"):
            assert getattr(profile, name) == measured, name
        elif name.endswith("wavefronts"):
            assert getattr(profile, name) == pytest.approx(measured, rel=wavefront_tolerance), name


@pytest.mark.parametrize("name", PLANS)
def test_course_kernel(name):
    plan, reading = PLANS[name], HARDWARE["readings"][name]
    assert plan.key() == reading["key"], "the kernel has changed: take the readings again"
    arrays = plan.arrays(plan.problem.random_inputs())
    for (launch, kernel, args), counts in zip(
        plan.steps(arrays, "sim"), reading["counts"], strict=True
    ):
        compare(kernel.profile(launch.grid, launch.block, args, launch.shared_mem), counts, 0.02)
        kernel(launch.grid, launch.block, args, launch.shared_mem)
    assert hashlib.sha256(arrays["out"].tobytes()).hexdigest()[:24] == reading["output"]


@pytest.mark.parametrize("name", PATTERNS)
def test_access_pattern(name):
    kernel, launch = cases.pattern_launch(*PATTERNS[name], "sim")
    compare(kernel.profile(*launch), HARDWARE["readings"][name]["counts"][0], 0)

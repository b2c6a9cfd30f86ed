"""`course.py test` and `course.py sweeps` share the tests out between them."""

import subprocess
import sys
from pathlib import Path

import sweeps

TESTS = Path(__file__).parent
SWEEP = """
import pytest

@pytest.mark.sweep(keep="file")
@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("file", ["a", "b"])
def test_right_and_clean(file, size):
    pass
"""
CONFTEST = f"""
import sys

sys.path.append({str(TESTS)!r})
import pytest, sweeps

pytest_collection_modifyitems = pytest.hookimpl(tryfirst=True)(lambda items: sweeps.mark(items))
"""


def test_a_number_keeps_cases_from_all_over():
    assert sweeps.sample(range(12), 3) == [2, 6, 10]
    assert sweeps.sample(range(2), 3) == [0, 1]
    assert sweeps.sample(range(2), 0) == []


def test_a_parameter_keeps_a_case_for_each_value(write, tmp_path):
    write(SWEEP, "test_kernels.py")
    write(CONFTEST, "conftest.py")
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-m", "not slow"]
    listed = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert [line[-5:] for line in listed if "::" in line] == ["[a-2]", "[b-2]"]

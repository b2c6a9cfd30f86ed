"""The autograder's zip, unpacked and run as Gradescope does."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import Mock

import pytest

from halolab import HalolabError
from halolab.course.grading import gradescope, marks, seeds
from halolab.course.marker import Marker
from halolab.exercises.verdict import Status

KERNEL = """extern "C" __global__ void twice(const float* in, float* out, int n) {
  const int i = blockIdx.x * 32 + threadIdx.x;
  %s
}
"""
RIGHT = KERNEL % "if (i < n) out[i] = 2 * in[i];"
SPECIFICATION = """
from halolab.specifying import FixedLaunch, Specification, cover

exercise = Specification(
    format=1,
    inputs=lambda n: {"in": (n,)},
    reference=lambda x: 2 * x,
    cases=[(1,), (45,)],
    allows=lambda case: case.n < 100,
    launch=FixedLaunch(kernel="twice", block=(32,), grid=lambda case: (cover(case.n, 32),)),
    budgets=[],
    points=6,
)
"""


@pytest.fixture
def course(write, tmp_path):
    write(KERNEL % "", "a course/kernels/exercises/twice.cu")
    write(SPECIFICATION, "a course/kernels/exercises/twice.py")
    write(RIGHT, "a course/kernels/solutions/twice.cu")
    write("cases = [(4321,)]", "a course/kernels/solutions/twice/hidden.py")
    write("{}", "a course/.halolab/manifest.json")
    write("marks", "a course/grades.csv")
    return tmp_path / "a course"


def unpacked(course, data=()):
    target, root = course.parent / "autograder.zip", course.parent / "auto grader"
    gradescope.build(
        target, marks.Choice(course), gradescope.Visibility.AFTER_PUBLISHED, data, print
    )
    with zipfile.ZipFile(target) as archive:
        archive.extractall(root / "source")
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
    shutil.copy(root / "source/run_autograder", root)
    (root / "submission").mkdir()
    return root


@pytest.mark.skipif(os.name == "nt", reason="needs bash")
def test_a_hidden_case_counts_and_is_not_shown(course):
    root = unpacked(course)
    assert seeds.of(root / "source/course").number == seeds.of(course).number
    assert not list(root.rglob("grades.csv"))
    assert subprocess.run(["bash", "-n", root / "source/setup.sh"]).returncode == 0
    shutil.rmtree(course)
    (root / "submission/twice (1).cu").write_text(RIGHT.replace("2 *", "(n == 4321 ? 3 : 2) *"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # in place of setup.sh
    done = subprocess.run(
        ["bash", "run_autograder"], cwd=root, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    text = (root / "results/results.json").read_text()
    at_home, *scored = json.loads(text)["tests"]
    assert (at_home["status"], at_home["visibility"]) == ("passed", "visible")
    assert "score" not in at_home
    assert {test["visibility"] for test in scored} == {"after_published"}
    assert (json.loads(text)["score"], sum(test["max_score"] for test in scored)) == (0, 6)
    assert "4321" not in text.replace(",", "")
    assert "4321" in done.stdout.decode().replace(",", "")


@pytest.mark.parametrize(("status", "score"), [(Status.SOLVED, 6), (Status.NOT_RUN, 0)])
def test_only_a_mark_is_a_score(course, monkeypatch, status, score):
    root = unpacked(course)
    (root / "submission/twice.cu").write_text(RIGHT)
    monkeypatch.setattr(Marker, "mark", lambda _, exercise, *files: exercise.verdict(status))
    gradescope.run(root, print)
    results = json.loads((root / "results/results.json").read_text())
    scores = [test["score"] for test in results["tests"] if "score" in test]
    assert results["score"] == sum(scores) == score
    assert bool(scores) == status.has_mark == ("NOT YOUR GRADE" not in results["output"])


def test_a_fault_of_the_machine_leaves_no_results(course, write, monkeypatch):
    root = unpacked(course)
    (root / "submission/twice.cu").write_text(RIGHT)
    earlier = write('{"score": 0}', f"{root.name}/results/results.json")
    monkeypatch.setattr(subprocess, "Popen", Mock(side_effect=OSError("no processes")))
    with pytest.raises(HalolabError, match="fault of this machine"):
        gradescope.run(root, print)
    assert not earlier.exists()


def test_data_that_would_be_missing_is_found_at_once(course, write):
    write("2", "a course/data/factor.txt")
    reading = 'import pathlib\n(pathlib.Path(__file__).parents[2] / "data/factor.txt").read_text()'
    write(reading + SPECIFICATION, "a course/kernels/exercises/twice.py")
    with pytest.raises(HalolabError, match=r"factor\.txt.*--add"):
        unpacked(course)
    assert (unpacked(course, [Path("data")]) / "source/course/data/factor.txt").is_file()

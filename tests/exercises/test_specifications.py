"""An exercise is files in the course folder, and a mistake in them is never the student's."""

import re

import pytest

from halolab import HalolabError, lab
from halolab.base import material
from halolab.checking.fields import SpecificationError
from halolab.exercises.catalogue import EXERCISES, Catalog
from halolab.exercises.verdict import Status

FIELDS = {
    "format": "1",
    "inputs": 'lambda n: {"a": n, "b": n}',
    "reference": "lambda a, b: a + 2 * b",
    "cases": "[1, 33, 300]",
    "launch": 'FixedLaunch(kernel="add", block=64, grid=lambda case: cover(case.n, 64))',
    "budgets": "[budgets.ONE_STORE, budgets.tile_loads(2)]",
    "points": "3",
}
KERNEL = """#include <cuda_fp16.h>
extern "C" __global__ void add(const IN* a, const IN* b, OUT* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = (float)a[i] + 2 * (float)b[i];
}
"""
FLOATS = KERNEL.replace("IN", "float").replace("OUT", "float").partition("\n")[2]


@pytest.fixture
def specify(write, tmp_path, monkeypatch):
    for folder in ("notebooks", "kernels/1d"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")

    def save(kernel=FLOATS, encoding="utf-8", **changes):
        given = {name: value for name, value in (FIELDS | changes).items() if value}
        lines = "".join(f"    {name}={value},\n" for name, value in given.items())
        text = f"from halolab.specifying import *\nexercise = Specification(\n{lines})\n"
        write(text.encode(encoding), "kernels/exercises/add.py")
        return write(kernel, "kernels/exercises/add.cu")

    return save


def test_an_exercise_of_ones_own_is_marked(specify):
    specify(encoding="utf-16")
    assert lab.exercise("add").passed
    specify(FLOATS.replace("2 *", "3 *"))
    assert "The smallest failing case is Case(n=1)." in repr(lab.exercise("add"))
    specify(budgets="[budgets.tile_loads(2).at_most(1.5)]")
    assert "per output: 2; the budget is 1.5. Load each" in lab.exercise("add").details


@pytest.mark.parametrize(("output", "c_type"), [("float16", "half"), ("float32", "float")])
def test_float16_is_counted_in_elements_and_timed(specify, output, c_type):
    kernel = KERNEL.replace("IN", "half").replace("OUT", c_type)
    types = {"dtype": '"float16"', "output_dtype": repr(output), "timed_on": "2**20"}
    specify(kernel, **types)
    verdict = lab.exercise("add")
    assert "stores per output: 1;" in verdict.details and "input per output: 2;" in verdict.details
    assert verdict.passed and not verdict.why_untimed()
    specify(kernel.replace("2 *", "2.2f *"), **types)
    assert lab.exercise("add").status == Status.WRONG


def test_a_budget_on_any_counter(specify):
    specify(budgets='[Budget("FLOPs", 5, lambda traffic: traffic.profile.flops, "Do less.")]')
    assert re.search(r"FLOPs: \d+; the budget is 5. Do less.", lab.exercise("add").details)


def test_a_foreseen_mistake_is_named_only_if_it_alone_fits(specify):
    wrong, minus = (
        FLOATS.replace("+ 2 *", "- 2 *"),
        '"Add, do not subtract.": lambda a, b: a - 2 * b',
    )
    specify(wrong, mistakes=f'{{{minus}, "No b.": lambda a, b: a}}')
    details = lab.exercise("add").details
    assert "Add, do not subtract." in details and "No b." not in details
    specify(wrong, mistakes=f'{{{minus}, "The same.": lambda a, b: a - b - b}}')
    assert lab.exercise("add").report.pattern is None
    for broken in ('["No b."]', '{"No b.": 3}', '{"No b.": lambda a, b: 0}'):
        specify(wrong, mistakes=broken)
        with pytest.raises(SpecificationError, match="field mistakes"):
            lab.exercise("add")


def test_a_course_problem_takes_another_reference(specify):
    text = lab.path("solutions/01_convolve.cu").read_text().replace("convolve(", "add(")
    fields = {"inputs": None, "cases": "[Signal(70, 2)]", "budgets": "[]"}
    flipped = "lambda x, w: __import__('numpy').convolve(x, w, 'same')"
    specify(text, reference=flipped, **fields)
    assert lab.exercise("add").status == Status.WRONG
    specify(
        text.replace("in_i - out_i + radius", "out_i - in_i + radius"), reference=flipped, **fields
    )
    assert lab.exercise("add").passed


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format": "3", "novelty": "1"}, "field format: It is 3, and this halolab reads 1 and 2"),
        ({"format": None}, "the field format is missing"),
        ({"points": None, "point": "3"}, "no field point. Did you mean points?"),
        ({"points": '"3"'}, "field points: It must be a number"),
        ({"points": "-1"}, "field points"),
        ({"partial_credit": "50"}, "field partial_credit: It must be a number from 0 to 1"),
        ({"cases": "[]"}, "field cases"),
        ({"cases": "[(3, 4)]"}, "field cases: It must be (n) in each case"),
        ({"cases": "[2**27]"}, "field cases: Case(n=134217728) is too large"),
        ({"cases": "[Image(0, 1, 1)]"}, "line 6, field cases: height must be at least 1"),
        ({"inputs": None}, "field cases: It must be a problem"),
        ({"inputs": "lambda n: [n]"}, "field inputs on Case(n=1)"),
        ({"dtype": '"nope"'}, "field dtype"),
        ({"output_dtype": '"complex64"'}, "field output_dtype"),
        ({"types": "{}"}, "field types: It needs format=2"),
        ({"reference": "3"}, "field reference: It must be a function"),
        ({"reference": "lambda a: a"}, "field reference on Case(n=1): TypeError"),
        (
            {"reference": "lambda a, b: a[:2]"},
            "field reference on Case(n=300): It returned the shape",
        ),
        ({"reference": "lambda a, b: None"}, "field reference on Case(n=1): It returned NoneType"),
        ({"reference": 'lambda a, b: a * float("nan")'}, "a NaN"),
        ({"launch": "(1, 2)"}, "field launch: It must be FixedLaunch"),
        ({"launch": 'FixedLaunch(kernel="add", block=64)'}, "the field launch.grid is missing"),
        ({"launch": FIELDS["launch"].replace("=64", "=2048")}, "field launch.block"),
        ({"launch": FIELDS["launch"].replace(".n", ".m")}, "launch.grid on Case(n=1)"),
        ({"launch": FIELDS["launch"].replace("cover(case.n, 64)", "case.n / 64")}, "launch.grid"),
        ({"budgets": "[1.5]"}, "field budgets"),
        ({"budgets": "[budgets.NOPE]"}, "field budgets: AttributeError"),
        ({"budgets": "[budgets.FEW_INSTRUCTIONS]"}, "field budgets: A budget per multiply-add"),
        ({"stretch": "?"}, "line 10: SyntaxError"),
    ],
)
def test_a_mistake_names_its_file_and_field(specify, changes, words):
    specify(**changes)
    with pytest.raises(SpecificationError, match=r"add\.py") as caught:
        lab.exercise("add")
    assert words in str(caught.value)


def test_a_broken_specification_spoils_no_other_exercise(specify, write):
    specify(points="oops")
    write("raise SystemExit", "kernels/exercises/scratch.py")
    assert list(EXERCISES) == ["add"]
    for name in ("kernels/exercises/08_pad.cu", "kernels/exercises/08_pad.py"):
        write((material.shipped() / name).read_bytes(), name)
    assert lab.exercise("08_pad").status == Status.NOT_STARTED
    with pytest.raises(HalolabError, match="Did you mean 'add'"):
        lab.exercise("ad")


def test_a_skeleton_with_no_specification_is_told_how_to_get_one(specify, write):
    specify()
    write(lab.path("exercises/08_pad.cu").read_text(), "kernels/exercises/08_pad.cu")
    assert list(EXERCISES) == ["add"]
    for call in (lab.exercise, lab.picture):
        with pytest.raises(HalolabError, match=r"08_pad has no specification here.*start` brings"):
            call("08_pad")


def test_the_folders_specification_comes_before_the_packages(specify, write):
    ours = (material.shipped() / "kernels/exercises/08_pad.py").read_text()
    write(ours.replace("points=10", "points=7"), "kernels/exercises/08_pad.py")
    assert EXERCISES["08_pad"].points == 7
    assert Catalog(material.shipped())["08_pad"].points == 10


def test_only_a_right_skeleton_is_a_rival():
    assert list(EXERCISES["08_pad"].rivals()) == ["skeleton", "solution"]
    assert list(EXERCISES["01_convolve"].rivals()) == ["solution"]


def test_a_reference_may_take_a_cases_sizes(specify):
    strided = FLOATS.replace("int n)", "int n, int stride)").replace("a[i]", "a[i * stride]")
    fields = {
        "inputs": 'lambda n, stride: {"a": n * stride, "b": n}',
        "output": "lambda n, stride: n",
        "reference": "lambda a, b, stride, n=2: a[::stride] + n * b",
        "mistakes": '{"Use the stride.": lambda a, b, n: a[:n] + 2 * b}',
        "cases": "[(1, 1), (33, 2), (70, 3)]",
    }
    specify(strided, **fields)
    assert lab.exercise("add").passed
    specify(strided.replace("i * stride", "i"), **fields)
    assert "Use the stride." in lab.exercise("add").details

"""What nbval cannot see by itself, and proof that it sees a broken kernel."""

import ast
import copy
import os
import re
import subprocess
import sys
from itertools import pairwise

import nbclient
import nbformat
import pytest

from halolab.base import material
from halolab.course import workspace
from halolab.exercises.catalogue import EXERCISES
from halolab.exercises.questions import QUESTIONS

ROOT = material.shipped()
LESSONS = {path.stem: nbformat.read(path, 4) for path in sorted(ROOT.glob("notebooks/*.ipynb"))}


def faults(notebook):
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if [cell.execution_count for cell in code] != list(range(1, len(code) + 1)):
        yield "not executed from top to bottom"
    for cell in code:
        if "NBVAL" in cell.source or cell.metadata.get("tags"):
            yield "a cell is exempt from nbval"
        for output in cell.outputs:
            if output.output_type == "error" or output.get("name") == "stderr":
                yield "an error or a warning is saved"


@pytest.mark.parametrize("name", LESSONS)
def test_saved_whole(name):
    notebook = LESSONS[name]
    assert list(faults(notebook)) == []
    assert all("slideshow" in cell.metadata for cell in notebook.cells)
    assert (
        sum(
            "image/png" in o.get("data", ())
            for cell in notebook.cells
            for o in cell.get("outputs", ())
        )
        >= 2
    )


@pytest.mark.parametrize("name", LESSONS)
def test_a_slide_does_not_give_its_prediction_away(name):
    for asked, answer in pairwise(LESSONS[name].cells):
        assert "**Predict" not in asked.source or answer.metadata.slideshow.slide_type != "-"


@pytest.mark.parametrize("name", LESSONS)
def test_every_assert_says_what_went_wrong(name):
    for cell in LESSONS[name].cells:
        if cell.cell_type == "code" and not cell.source.startswith("%%"):
            nodes = ast.walk(ast.parse(cell.source))
            assert all(node.msg for node in nodes if isinstance(node, ast.Assert)), cell.source


def test_an_unexecuted_cell_is_rejected():
    notebook = nbformat.read(ROOT / "notebooks/01_conv1d.ipynb", 4)
    notebook.cells[1].execution_count = None
    assert list(faults(notebook)) == ["not executed from top to bottom"]


def test_every_exercise_and_question_is_posed_once():
    code = "\n".join(cell.source for notebook in LESSONS.values() for cell in notebook.cells)
    assert sorted(re.findall(r'lab\.exercise\("(\w+)"\)', code)) == sorted(
        EXERCISES.names("exercise")
    )
    assert sorted(re.findall(r'lab\.answer\("(\w+)", None\)', code)) == sorted(QUESTIONS)


def test_links_lead_somewhere():
    pages = {
        path: path.read_text(encoding="utf-8")
        for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    }
    for name, notebook in LESSONS.items():
        pages[ROOT / "notebooks" / name] = "\n".join(
            c.source for c in notebook.cells if c.cell_type == "markdown"
        )
    for path, text in pages.items():
        for target in re.findall(r"\]\(([\w./]+\.\w+)(?:#[\w-]+)?\)", text):
            assert (path.parent / target).exists(), f"{path.name} links to {target}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "passes"),
    [("// ghost cells", "// Ghost cells", False), ("", "", True), ("in_i >= 0", "in_i > 0", False)],
    ids=["listing changed", "untouched", "kernel broken"],
)
def test_nbval_is_strict(tmp_path, old, new, passes):
    workspace.lay_out(tmp_path)
    kernel = tmp_path / "kernels/1d/basic.cu"
    kernel.write_text(kernel.read_text().replace(old, new))
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--nbval",
        "--nbval-current-env",
        "notebooks/01_conv1d.ipynb",
    ]
    done = subprocess.run(
        command,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | {"HALOLAB_BACKEND": "sim"},
    )
    assert done.returncode == (0 if passes else 1), done.stdout
    assert ("AssertionError" in done.stdout) == (new == "in_i > 0")


TWO_OUTPUTS = {
    "out_row = blockIdx.y * blockDim.y + threadIdx.y;": "top = 2 * (blockIdx.y * blockDim.y + threadIdx.y);",
    "if (out_row >= height || out_col >= width) return;": "for (int out_row = top; out_row < min(top + 2, height) && out_col < width; ++out_row) {",
    "= sum;": "= sum; }",
    "(height + block[1] - 1) // block[1]": "(height + 2 * block[1] - 1) // (2 * block[1])",
}
A_TILE = {
    "if (out_row >= height || out_col >= width) return;": """__shared__ float tile[20][20];
      for (int i = threadIdx.y * 16 + threadIdx.x; i < 400; i += 256) {
        const int row = blockIdx.y * 16 + i / 20 - 2, col = blockIdx.x * 16 + i % 20 - 2;
        tile[i / 20][i % 20] = row >= 0 && row < height && col >= 0 && col < width ? in[row * width + col] : 0.0f;
      }
      __syncthreads();
      if (out_row >= height || out_col >= width) return;""",
    "sum += in[in_row * width + in_col]": "sum += tile[threadIdx.y + r][threadIdx.x + s]",
    "block=(32, 8)": "block=(16, 16)",
}


@pytest.mark.sweep(keep=1)
@pytest.mark.parametrize("edits", [TWO_OUTPUTS, A_TILE], ids=["two outputs a thread", "a tile"])
def test_a_right_kernel_of_ones_own_survives_the_cells_that_follow_it(monkeypatch, edits):
    """Lesson 04b has the student edit the kernel and its launch, and run its pictures again."""
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")
    lesson = copy.deepcopy(LESSONS["04b_your_own_kernel"])
    for old, new in edits.items():
        (cell,) = (c for c in lesson.cells if c.cell_type == "code" and old in c.source)
        cell.source = cell.source.replace(old, new)
    nbclient.execute(lesson, cwd=ROOT / "notebooks")
    assert list(faults(lesson)) == []
    printed = "".join(o.get("text", "") for c in lesson.cells for o in c.get("outputs", ()))
    assert "Passed all" in printed
    assert ("leave those out" in printed) == (edits is A_TILE)

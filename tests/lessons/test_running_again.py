"""Once a lesson has run, its sliders still work, and its cells can be run again in any order."""

import dis
import os
from collections import defaultdict
from functools import partial
from types import CodeType

import nbclient
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from halolab import draw
from halolab.base import material
from halolab.course import workspace
from halolab.display import widgets

LESSONS = {
    path.name.partition("_")[0]: [
        cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"
    ]
    for path in sorted(material.shipped().glob("notebooks/*.ipynb"))
}
WITH_SLIDERS = [name for name, cells in LESSONS.items() if "draw.explore(" in "".join(cells)]
# Moves each slider to its far end and back, and gives the pictures that it saw.
MOVER = """
def _move(box):
    row, picture = box.children
    seen = []
    for slider in row.children:
        start = slider.index
        for slider.index in (0 if start else len(slider.options) - 1, start):
            assert "<img" in picture.value, picture.value
            seen.append(picture.value)
    return seen

import halolab.display.widgets as _widgets
_fresh, _boxes, _show = [], [], _widgets._as_an_output
_widgets._as_an_output = lambda box, first: _boxes.append(box) or _show(box, first)
"""


def global_names(code):
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from global_names(instruction.argval)


def names_in(cell):
    """Those that a cell assigns, and those that it or its functions take from the notebook."""
    if cell.startswith("%%cuda"):
        return {next(filter(str.isidentifier, cell.split("\n")[0].split()[1:2]), "module")}, set()
    assigned, taken = set(), set()
    for instruction in dis.get_instructions(compile(cell, "cell", "exec")):
        value = instruction.argval
        if instruction.opname in ("STORE_NAME", "STORE_GLOBAL"):
            assigned.add(value)
        elif instruction.opname == "LOAD_NAME":
            taken |= {value} - assigned
        elif isinstance(value, CodeType):
            runs_at_once = value.co_name.endswith(("comp>", "expr>"))
            taken |= set(global_names(value)) - (assigned if runs_at_once else set())
    return assigned, taken


def ambiguous(cells):
    """The names whose meaning depends on the order in which the cells were run."""
    owners, taken = defaultdict(int), set()
    for cell in cells:
        assigns, takes = names_in(cell)
        taken |= takes
        for name in assigns:
            owners[name] += 1
    return {name for name in taken if owners[name] > 1}


@pytest.mark.parametrize("name", LESSONS)
def test_a_name_that_cells_share_is_assigned_in_one_cell(name):
    assert ambiguous(LESSONS[name]) == set()


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["a = 1", "print(a)", "a = 2"], {"a"}),
        (["a = 1; print(a)", "a = 2; print([a for _ in 'xy'])"], set()),
        (["a = 1\ndef f(): return [a for _ in 'xy']", "for a in 'xy': pass"], {"a"}),
        (["a = {}", "a |= {1: 2}"], {"a"}),
        (["%%cuda a\n", "a.get_function", "%%cuda a N=2\n"], {"a"}),
    ],
)
def test_a_name_with_two_meanings_is_found(cells, names):
    assert ambiguous(cells) == names


@pytest.fixture
def execute(tmp_path):
    workspace.lay_out(tmp_path)

    def run(sources):
        notebook = new_notebook(cells=list(map(new_code_cell, sources)))
        env = os.environ | {"HALOLAB_BACKEND": "sim", "JPY_SESSION_NAME": "a", "TQDM_DISABLE": "1"}
        client = nbclient.NotebookClient(notebook, coalesce_streams=True, store_widget_state=False)
        client.execute(cwd=tmp_path / "notebooks", env=env)
        return notebook.cells

    return run


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name != "01")) for name in WITH_SLIDERS]
)
def test_every_slider_shows_the_same_after_its_whole_lesson(name, execute):
    sources = [MOVER]
    for cell in LESSONS[name]:
        sources += [cell, *["_fresh.append(_move(_boxes[-1]))"] * ("draw.explore(" in cell)]
    last = execute([*sources, "print(len(_boxes), list(map(_move, _boxes)) == _fresh)"])[-1]
    assert last.outputs[0].text == f"{''.join(LESSONS[name]).count('draw.explore(')} True\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["09", "11"])
def test_cells_show_the_same_when_run_again_backwards(name, execute):
    def shown(cell):
        return [each.get("text") or each.data.get("image/png") for each in cell.outputs]

    count = len(LESSONS[name])
    cells = execute(LESSONS[name] + LESSONS[name][::-1])
    for first, again in zip(cells[:count], reversed(cells[count:]), strict=True):
        assert shown(first) == shown(again), first.source


@pytest.mark.parametrize(
    "function",
    [
        "lambda n: n * scale",
        "lambda n: sum(scale for _ in range(n))",
        "lambda n: scaled(n)",
        "lambda n: ready(n)",
        "partial(apply, scaled)",
        "Scaler().times",
        "by_default",
    ],
)
def test_a_slider_keeps_the_variables_that_it_was_made_with(function, monkeypatch):
    rows, shown = [], []
    monkeypatch.setattr(widgets, "_is_jupyterlab", lambda: False)
    monkeypatch.setattr(widgets, "_as_an_output", lambda row, _: rows.append(row) or shown.append)
    cell = f"""
scale = 10
def scaled(n): return n * scale
def apply(function, n): return function(n)
def by_default(n, plus=0, *, minus=0): return n * scale + plus - minus
ready = partial(scaled)
class Scaler:
    def times(self, n): return n * scale
draw.explore({function}, n=[1, 2, 3])
scale = scaled = ready = None
"""
    exec(cell, names := {"draw": draw, "partial": partial})
    rows[0].children[0].value = 3
    assert shown == [30] and names["scale"] is None


def test_a_slow_launch_leaves_no_output_in_a_lesson_that_is_checked(execute):
    launch = """import halolab
from halolab import lab
halolab.simulator.jobs.PROGRESS_AFTER_SECONDS = 0
counts = lab.plan("1d/copy.cu", lab.Copy(4096)).profile()"""
    assert execute([launch])[0].outputs == []

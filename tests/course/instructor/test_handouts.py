"""A handout has no new code but what the instructor has named or tagged."""

import base64
import errno
import os
import re
import shutil
from contextlib import chdir
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_raw_cell
from test_own_course import (  # noqa: F401
    ANOTHER_SOLUTION,
    LESSON,
    PAD,
    SKELETON,
    SOLUTION,
    SOLVED_PAD,
    SPECIFICATION,
    append,
    assert_no_answers,
    contents,
    course,
    elsewhere,
    halolab,
)

from halolab import HalolabError, lab
from halolab.base import material
from halolab.course import workspace
from halolab.course.files import of_course
from halolab.course.instructor import harmless

pytestmark = pytest.mark.usefixtures("course")
TWICE, OWN_LESSON = "kernels/exercises/twice.cu", "notebooks/15_twice.ipynb"
OUT = Path("../out")
ONE_LINE = " ".join(ANOTHER_SOLUTION.split())


def read(name):
    return nbformat.read(name, 4)


def sources(name):
    nbformat.validate(notebook := read(name))
    return [cell.source for cell in notebook.cells]


def cell_with(notebook, text):
    return next(c for c in notebook.cells if c.cell_type == "code" and text in c.source)


@pytest.mark.parametrize("options", [[], ["--add", LESSON, "--add", "11_multi_gpu"]])
def test_cells_that_pose_a_question_are_restored(options):
    first, second = read(LESSON), read(shares := "notebooks/11_multi_gpu.ipynb")
    before = sources(LESSON), sources(shares)
    launch = cell_with(first, "check_launch(")
    launch.source = launch.source.replace(
        "    return None", "    return secret_()\n    return None"
    )
    launch.metadata.tags = ["given"]
    cell_with(first, '"loads_1d"').source = 'lab.answer(name="loads_1d", value=secret_)'
    retyped = first.cells.index(cell_with(first, '"smallest_tile"'))
    first.cells[retyped] = new_code_cell('lab.answer(\n    "smallest_tile", secret_\n)')
    first.cells.append(new_code_cell("def launch(module, x, weights):\n    return secret_"))
    cell_with(second, "check_shares(").source = "lab.check_shares(lambda n, d: secret_)"
    cell_with(second, '"largest_share"').source = "secret_ = 7"
    second.cells.append(new_code_cell("lab.check_shares(secret_)"))
    nbformat.write(first, LESSON)
    nbformat.write(second, shares)
    printed = halolab("handout", OUT, *options)
    assert (sources(OUT / LESSON), sources(OUT / shares)) == before
    assert printed.count("Held back cell") == 7
    assert_no_answers(OUT)


def test_cells_without_ids_are_restored_in_their_places():
    notebook, before = read(LESSON), sources(LESSON)
    notebook.nbformat_minor = 4
    for cell in notebook.cells:
        del cell["id"]
        cell.source = cell.source.replace("None)", "secret_)").replace("return None", "secret_")
    nbformat.write(notebook, LESSON)
    halolab("handout", OUT)
    assert sources(OUT / LESSON) == before


def test_new_code_is_held_back_in_any_form(write):
    packed = base64.b64encode(SOLUTION.encode()).decode()
    notebook, before = read(LESSON), sources(LESSON)
    notebook.cells[0].attachments = {"a.txt": {"text/plain": "secret_"}}
    notebook.cells[1].metadata.note = notebook.metadata.note = SOLUTION
    notebook.cells += [
        new_code_cell(f"cp.RawModule(code={SOLUTION!r})"),
        new_code_cell(f"code = b64decode({packed!r})  # secret_"),
        new_code_cell(f"%%writefile a.cu\n{SOLUTION}"),
        new_code_cell(f"# {ONE_LINE}"),
        new_code_cell("from halolab.lab import answer as secret_\nsecret_('copy_time', 34)"),
        new_markdown_cell(f"~~~cuda\n{SOLUTION}~~~"),
        new_markdown_cell(f"<details>{ONE_LINE}</details>"),
        new_markdown_cell("Only `out[secret_i] = 2 * in[secret_i]` is left."),
        new_markdown_cell("So:\n\n    return secret_(images // devices)"),
        new_markdown_cell(f"![secret_](data:text/plain;base64,{packed.rstrip('=')})"),
        new_raw_cell(SOLUTION),
    ]
    nbformat.write(notebook, LESSON)
    nbformat.write(notebook, "notebooks/02_tiling_1d-Copy1.ipynb")
    nbformat.write(new_notebook(cells=[new_markdown_cell("secret_")]), "notebooks/Untitled.ipynb")
    files = ["kernels/2d/a.cu.txt", "kernels/exercises/a.h", "kernels/a", "notebooks/a.png"]
    for name in files:
        write(SOLUTION.encode("utf-16" if name.endswith("txt") else "utf-8"), Path.cwd() / name)
    changed = {
        PAD: "\n__device__ int secret_ = 1;",  # neither right nor like a solution
        "kernels/2d/launches.py": f"SOURCE = {SOLUTION!r}",
        "kernels/exercises/02_tile.py": f"SOURCE = {SOLUTION!r}",
        "kernels/quad.cuh": f"// {ONE_LINE}",
        "docs/glossary.md": f"\n{ONE_LINE}",
    }
    for name, text in changed.items():
        append(name, text)
    printed = halolab("handout", OUT)
    assert_no_answers(OUT)
    assert sources(OUT / LESSON) == before
    assert all((OUT / n).read_bytes() == (material.shipped() / n).read_bytes() for n in changed)
    assert all(name in printed for name in (*files, *changed, "Copy1", "Untitled", "--add FILE"))
    assert not any((OUT / name).exists() for name in files)


@pytest.mark.parametrize(
    ("text", "is_prose"),
    [
        ("Due on Friday; see [the rules](https://example.org/?week=2), and `lab.exercise`.", True),
        (r"Recall $y_i = \sum_{j} x_{i+j}$, and" + "\n$$\na = \\frac{1}{2}\n$$", True),
        ("- one\n    - two", True),
        ("It costs $5. Add __syncthreads(); it saves $2.", False),
        ("```\nreturn n\n```", False),
        ("return;", False),
    ],
)
def test_prose(text, is_prose):
    assert harmless.in_markdown(f"a = 1\n\n{text}", "a = 1") == is_prose


def test_what_was_named_once_goes_as_it_was_then(write):
    cells = [new_markdown_cell("# Twice"), new_code_cell("x = np.arange(3)")]
    stub = new_code_cell('lab.answer("sectors", None)  # again', metadata={"tags": ["given"]})
    nbformat.write(notebook := new_notebook(cells=[*cells, stub]), OWN_LESSON)
    write("int a;", Path.cwd() / "kernels/mine/demo.cu")
    write("secret_", Path.cwd() / "kernels/mine/demo.cu.old-1")
    append("kernels/2d/tiled.cu", "int b;")
    append(PAD, "int secret_;")
    named = (OWN_LESSON, "kernels/mine/demo.cu", "kernels/2d/tiled.cu")
    printed = halolab("handout", OUT)
    assert OWN_LESSON in printed and not (OUT / OWN_LESSON).exists()

    halolab(
        "handout", OUT, "--add", "15_twice", "--add", "kernels", *(f"--add={n}" for n in named[1:])
    )
    first = {name: (OUT / name).read_bytes() for name in named}
    assert sources(OUT / OWN_LESSON) == sources(OWN_LESSON)
    assert b"int b;" in first[named[2]]
    assert_no_answers(OUT)

    notebook.cells[1].source, notebook.cells[2].source = "x = secret_", 'lab.answer("", secret_)'
    nbformat.write(notebook, OWN_LESSON)
    for name in named[1:]:
        append(name, "int secret_;")
    halolab("handout", "../second")
    assert {name: Path("../second", name).read_bytes() for name in named} == first


def test_a_lesson_that_only_poses_an_exercise_needs_no_naming():
    code = 'from halolab import lab\n\nlab.exercise("twice")  # save the file first'
    cells = [new_markdown_cell("# Twice\nDouble $x$."), new_code_cell(code)]
    hidden = new_code_cell("secret_ = 1", metadata={"tags": ["solution"]})
    nbformat.write(new_notebook(cells=[*cells, hidden]), OWN_LESSON)
    halolab("handout", OUT)
    assert sources(OUT / OWN_LESSON) == [cell.source for cell in cells]


@pytest.mark.slow
def test_a_skeleton_with_code_in_it_must_be_named():
    def handed_out(text, *steps):
        Path(TWICE).write_text(text)
        for step in steps:
            halolab(*step)
        halolab("handout", OUT)
        assert (OUT / TWICE).exists() == (OUT / TWICE).with_suffix(".py").exists()
        return (OUT / TWICE).read_text() if (OUT / TWICE).exists() else None

    verify, name = ("verify", "twice"), ("handout", "../other", "--add", "twice")
    begun = SKELETON.replace("\n}", "\n  int i = threadIdx.x;\n}")
    assert handed_out(SOLUTION.replace("2 *", "3 *")) is None
    assert handed_out(f"{SKELETON}/*\n{SOLUTION}*/", verify) is None
    assert handed_out(f"{SKELETON}#if 0\n{SOLUTION}#endif", verify) is None
    assert handed_out(f"{SKELETON}// out[i] = 2 * in[i]", verify) is None
    assert handed_out(begun, verify) is None
    assert handed_out(begun, name) == begun
    assert handed_out(SOLUTION) == begun
    assert handed_out(f"{begun}int j;", verify) == begun
    assert handed_out(hint := f"{begun}// int k;", name) == hint
    with pytest.raises(HalolabError, match="it passes"):
        handed_out(SOLUTION, name)


def status_of(write, name, text):
    write(text, f"class/a/{name}.cu")
    halolab("grade", "../class", "--only", name, "--force")
    return re.search(rf"{name}: ([a-z ]+)", Path("feedback/a.txt").read_text())[1].strip()


@pytest.mark.parametrize("was_handed_out", [True, False])
def test_a_draft_that_was_verified_is_no_skeleton(write, was_handed_out):
    one_store = "budgets=[budgets.ONE_STORE]"
    Path(TWICE).with_suffix(".py").write_text(SPECIFICATION.replace("budgets=[]", one_store))
    draft = SOLUTION.replace(
        "\n}", "\n  if (secret_i < n) ((volatile float*)out)[secret_i] += 0;\n}"
    )
    if was_handed_out:
        halolab("handout", "../first.zip")
    Path(TWICE).write_text(draft)
    assert "the skeleton is over budget" in halolab("verify", "twice")
    Path(TWICE).write_text(SKELETON)
    assert status_of(write, "twice", draft) == "over budget"
    assert "without your new code" not in halolab("handout", OUT)
    assert_no_answers(OUT)
    Path(TWICE).write_text(draft)
    assert status_of(write, "twice", draft) == "over budget"


def test_an_answer_that_the_instructor_is_looking_at_keeps_its_mark(write):
    Path("kernels/exercises/02_tile.cu").write_text(SKELETON)
    assert status_of(write, "02_tile", SKELETON) == "wrong"
    assert status_of(write, "twice", SKELETON) == "not solved yet"  # it was in no handout
    Path(TWICE).write_text(ANOTHER_SOLUTION)
    assert status_of(write, "twice", ANOTHER_SOLUTION) == "solved"


def test_a_skeleton_that_an_earlier_release_kept_counts_and_is_not_handed_out(write):
    kept = SOLUTION.replace("2 *", "3 *")
    for name in ("twice.cu", "twice/0123456789ab.cu"):
        write(kept, Path.cwd() / ".halolab/skeletons" / name)
    halolab("handout", OUT)
    assert_no_answers(OUT)
    assert status_of(write, "twice", kept) == "not solved yet"


def test_a_folders_name_releases_no_kernel_code(write):
    code = {
        "twice_v2.cu": SOLUTION,
        "Corrigé.txt": SOLUTION.encode("utf-16"),
        "deep/table.csv": f"1,{ONE_LINE}".encode("utf-16-le"),
        "hint.md": "Write out[secret_i] =\n  2 * in[secret_i]; there.",
        "sizes.cuh": "#define secret_ 1",
        "demo.ipynb": nbformat.writes(new_notebook(cells=[new_code_cell(SOLUTION)])),
        "week.docx": "secret_",
    }
    data = {
        "a.csv": "x;y;\n1,5;2;\n",
        "a.json": '{"filter": [1, 2], "note": "r = 1"}',
        "a.svg": '<svg><style>a {fill: red;}</style><a x="1"/></svg>',
        "a.png": b"\x89PNG\0\0a[1] = 2;\xff",
    }
    for name, text in (code | data).items():
        write(text, Path.cwd() / "data" / name)
    printed = halolab("handout", OUT, "--add", "data")
    assert set(contents(OUT / "data")) == set(data)
    assert all(f"data/{name}" in printed for name in code)
    halolab("handout", OUT, "--add", "data", "--add", "data/Corrigé.txt")
    assert set(contents(OUT / "data")) == {*data, "Corrigé.txt"}


@pytest.mark.parametrize(
    ("name", "text", "needs_naming"),
    [
        ("03_tile", "# answer: tile[r][c] = in[row*width+col];", True),
        ("03_tile", "LIMIT = 3", True),
        ("twice", "# out[i] = 2 * in[i]", True),
        ("twice", '"""So:\n__syncthreads();\n"""', True),
        ("twice", 'LIMIT = {"n": 3}  # Due on Friday; ask early.', False),
    ],
)
def test_a_changed_specification(name, text, needs_naming):
    file = f"kernels/exercises/{name}.py"
    halolab("handout", OUT)
    append(file, f"{text}\n")
    assert (f"not named them:\n  {file}" in halolab("handout", OUT)) == needs_naming
    assert (text not in (OUT / file).read_text()) == needs_naming
    halolab("handout", "../named.zip", "--add", name)
    halolab("handout", OUT)
    assert text in (OUT / file).read_text()


def test_a_lesson_of_an_older_package_gets_the_cells_that_it_lacks():
    notebook, before = read(LESSON), sources(LESSON)
    del notebook.cells[2]
    workspace.lay_out(Path.cwd(), {LESSON: nbformat.writes(notebook).encode()})
    halolab("handout", OUT)
    assert sources(OUT / LESSON) == sources(LESSON)
    cell_with(notebook, '"loads_1d"').source = "secret_ = 1"
    nbformat.write(notebook, LESSON)
    halolab("handout", "../second")
    assert sources(Path("../second", LESSON)) == before


@pytest.mark.parametrize(
    ("name", "left"),
    [
        ("kernels/exercises/twice.py", ["twice.cu"]),
        ("twice.py", ["twice.cu"]),
        ("twice", []),
        ("kernels/exercises/twice.cu", []),
    ],
)
def test_without(name, left):
    halolab("handout", OUT, "--without", name)
    assert [file.name for file in OUT.glob("kernels/exercises/twice*")] == left


def test_a_skeleton_that_came_solved_from_a_fork_is_not_handed_out():
    workspace.lay_out(Path.cwd(), {PAD: SOLVED_PAD.read_bytes()})
    with pytest.raises(HalolabError, match=r"08_pad\.cu: it passes"):
        halolab("handout", OUT)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("kernels/solutions/twice.cu", "--release NAME"),
        *((name, "is not one") for name in ("..", ".", "twise")),
    ],
)
def test_what_cannot_be_added(name, words):
    with pytest.raises(HalolabError, match=words):
        halolab("handout", OUT, "--add", name)
    assert not OUT.exists()


@pytest.mark.parametrize("lost", [["handout.json"], [".halolab", "handout.json"]])
def test_it_stays_a_handout(lost):
    append(PAD, "// the instructor's hint\n")
    halolab("handout", "../first.zip", "--without", "03_tile", "--without", "kernels/2d/tiled.cu")
    halolab("start", OUT, "--from", "../first.zip", "--no-lab")
    os.chdir(OUT)
    before = of_course(Path())
    for name in lost:
        shutil.rmtree(name) if os.path.isdir(name) else os.unlink(name)
        halolab("start", "--no-lab")
    assert of_course(Path()) == before
    assert Path("handout.json").exists() == (len(lost) == 1)
    with pytest.raises(HalolabError, match="handout, which has no solutions"):
        halolab("solution", "08_pad")
    for path in ("solutions/08_pad.cu", "1d/../solutions/08_pad.cu", "2d/tiled.cu"):
        with pytest.raises(HalolabError, match="held it back"):
            lab.path(path)


@pytest.mark.parametrize(
    ("writes", "is_an_update"), [(0, False), (1, False), (40, False), (9, True)]
)
def test_a_handout_that_failed_can_be_made_again(monkeypatch, writes, is_an_update):
    def hand_out(remark):
        for file in Path("kernels").glob("[1-2ln]*/*.cu"):
            append(file, f"// {remark}\n")
        halolab("handout", OUT)

    def write(files, real=material.write_together, done=[]):  # noqa: B006
        done.append(files)
        if len(done) == writes + 1 + (not is_an_update):  # the first keeps a skeleton
            raise OSError(errno.ENOSPC, "No space left on device")
        real(files)

    if is_an_update:
        hand_out("first")
    monkeypatch.setattr(material, "write_together", write)
    with pytest.raises((OSError, HalolabError), match="No space"):
        hand_out("second")
    hand_out("third")
    given = {n: data for n, data in of_course(Path()).items() if "solutions/" not in n}
    assert of_course(OUT) == given
    with chdir(OUT):
        assert "Every file is up to date" in halolab("start", "--no-lab")

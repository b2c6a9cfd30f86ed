"""JupyterLab in a real browser, started the way a student starts it. The tests share one tab."""

import os
import queue
import re
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from types import SimpleNamespace

import nbformat
import psutil
import pytest

from browsing import expect, new_page, style, widths_of_letters
from halolab import draw, lab
from halolab.base import material

pytestmark = pytest.mark.xdist_group("jupyterlab")
PANEL = "jupyterapp.shell.currentWidget"
CELLS = {
    "imports": "import numpy as np\n\nimport halolab\nfrom halolab import draw, lab",
    "slider": """def ramp(n):
    return draw.signals({"x": [0, 1 / (4 - n)]}, f"Ramp {n}")

draw.explore(ramp, n=[1, 2, 3, 4])""",
    "prediction": 'draw.reveal(draw.signals({"x": [0, 1]}, "It rises"), "by one")',
    "figure": 'draw.signals({"x": [1, 0]}, "It falls")',
    "tall": """picture = draw.signals({"x": [1, 0]}, "It is tall")
picture.figure.set_size_inches(6, 12)
picture""",
    "machine": "lab.machine()",
    "answer": 'lab.answer("loads_1d", 1.125)',
    "cuda": """%%cuda
__global__ void spin(float* x, int n) {  // for as long as you like
  for (int i = 0; i < n; ++i) x[0] = x[0] * 0.5f + 1;
}""",
    "training": """from halolab import training
halolab.simulator.jobs.PROGRESS_AFTER_SECONDS = 0.01
training.Network().train(training.fashion_mnist()[0], steps=10**6, batch=1)""",
    "typed": "",
    "exercise": 'lab.exercise("01_convolve")',
    "reader": 'draw.explore(lambda n: lab.path("1d/copy.cu").read_text()[:n], n=[1, 12])',
    "program": '%%cuda mine\n#include <cstdio>\nint main() { puts("Hello"); }',
    "launch": """halolab.simulator.jobs.PROGRESS_AFTER_SECONDS = 0.01
module.get_function("spin")((1,), (32,), (np.zeros(1, np.float32), 10**9))""",
}
STEPS = 'lab.plan("2d/tiled.cu", lab.Image(37, 45, 1), TILE=16).steps((1, 0), (3, 2))'
OLDER_LISTING = (
    '<div class="halolab" style="background:#fafafa;color:#1a1a1a">'
    '<pre style="background:none;color:inherit">int i;</pre></div>'
)


def saved_with_outputs():
    """A notebook that this JupyterLab has never seen, and so does not trust."""
    shown = [
        draw.annotated(lab.plan("1d/copy.cu", lab.Copy(64)).profile()),
        draw.reveal(draw.signals({"x": [0, 1]}, "It rises")),
    ]
    pages = [*(each.html for each in shown), OLDER_LISTING]
    outputs = [nbformat.v4.new_output("display_data", {"text/html": each}) for each in pages]
    slider = CELLS["imports"] + "\n" + CELLS["slider"]
    return [nbformat.v4.new_code_cell("...", outputs=outputs), nbformat.v4.new_code_cell(slider)]


def start(folder, port):
    config = folder / "config"
    config.mkdir()
    (config / "jupyter_lab_config.py").write_text(
        "c.LabApp.news_url = None\nc.LabApp.extension_manager = 'readonly'\n"
        "c.LabApp.check_for_updates_class = 'jupyterlab.NeverCheckForUpdate'\n"
        "c.LabApp.expose_app_in_browser = True\n"
    )
    env = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}
    env |= {"JUPYTER_CONFIG_DIR": str(config), "JUPYTER_DATA_DIR": str(folder / "data")}
    command = [sys.executable, "-m", "halolab", "start", folder / "course", "--no-browser"]
    return psutil.Popen(
        [*command, f"--port={port}"],
        env=env | {"HALOLAB_BACKEND": "sim"},
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for_token(process, port):
    lines = queue.Queue()
    threading.Thread(target=lambda: [*map(lines.put, process.stderr)], daemon=True).start()
    while not (found := re.search(r"127\.0\.0\.1:\d+\S*token=(\w+)", lines.get(timeout=120))):
        pass
    for _ in range(1200):  # the address is printed just before the server listens
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.1)
    return found[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    process = start(folder, port)
    try:
        token = wait_for_token(process, port)
        yield SimpleNamespace(
            address=f"http://127.0.0.1:{port}", token=token, course=folder / "course"
        )
    finally:
        for each in (*process.children(recursive=True), process):
            each.kill()
        process.wait()


@pytest.fixture(scope="module")
def page(server):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    fresh = [nbformat.v4.new_code_cell(source) for source in CELLS.values()]
    new = [nbformat.v4.new_code_cell("%%cuda\n__global__ void k(int* x) {\n  *x = y;\n}")]
    stepping = [nbformat.v4.new_code_cell(source) for source in (CELLS["imports"], STEPS)]
    notebooks = {"steps": stepping, "fresh": fresh, "new": new, "saved": saved_with_outputs()}
    for name, cells in (notebooks | {"untrusted": saved_with_outputs()}).items():
        notebook = nbformat.v4.new_notebook(cells=cells, metadata=kernel)
        nbformat.write(notebook, server.course / f"notebooks/{name}.ipynb")
    with new_page() as page:
        page.goto(f"{server.address}/?token={server.token}")
        page.wait_for_function(f"window.jupyterapp && {PANEL}?.context?.isReady")
        page.first_path = page.evaluate(f"{PANEL}.context.path")
        yield page


def command(page, name, **arguments):
    page.evaluate(
        "async ([n, a]) => { await jupyterapp.commands.execute(n, a) }", [name, arguments]
    )


def show(page, path):
    command(page, "docmanager:open", path=path)
    page.wait_for_function(f"{PANEL}?.context?.path === '{path}' && {PANEL}.context.isReady")


def tab(page):
    name = page.evaluate(f"{PANEL}.id")
    return page.locator(f"[id='{name}']")


def cell_at(page, notebook, index):
    show(page, f"notebooks/{notebook}.ipynb")
    page.evaluate(f"{PANEL}.content.activeCellIndex = {index}")
    page.evaluate(f"{PANEL}.content.scrollToItem({index}, 'start')")
    return tab(page).locator(f'.jp-Cell[data-windowed-list-index="{index}"]')


def cell(page, name):
    return cell_at(page, "fresh", list(CELLS).index(name))


def run_at(page, notebook, *indices):
    for index in indices:
        found = cell_at(page, notebook, index)
        page.wait_for_function(f"{PANEL}.sessionContext.session?.kernel?.status === 'idle'")
        command(page, "notebook:run-cell")
    return found


def run(page, name):
    return run_at(page, "fresh", 0, list(CELLS).index(name))


def reload(page):
    command(page, "docmanager:save")
    page.reload()
    page.wait_for_function("window.jupyterapp")
    page.evaluate("jupyterapp.restored.then(() => true)")


def edit(page, path, text):
    """Type over a file, and do not save it."""
    show(page, path)
    tab(page).locator(".cm-content").click()
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(text)
    page.wait_for_function(f"{PANEL}.context.model.dirty")


def close(page):
    """Save the notebook and close its tab. Its kernel goes on."""
    command(page, "docmanager:save")
    closed = tab(page)
    page.evaluate(f"{PANEL}.dispose()")
    expect(closed).to_have_count(0)


def test_the_server_wants_its_token(server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(f"{server.address}/api/contents")


def test_it_opens_on_contents_that_follow_the_answers(page):
    assert page.first_path == "contents.md"
    show(page, "contents.md")
    contents = tab(page).locator(".jp-RenderedMarkdown")
    expect(contents).to_contain_text(re.compile(r"\b0 of \d+ done"))
    run(page, "answer")
    page.locator(".lm-TabBar-tab", has_text="contents.md").click()
    expect(contents).to_contain_text("✓ loads_1d")
    contents.get_by_role("link", name="01_convolve").click()
    page.wait_for_function(f"{PANEL}.context.path === 'kernels/exercises/01_convolve.cu'")


def test_a_slider_never_stands_over_a_picture_that_it_does_not_control(page):
    shown = run(page, "slider")
    handle, picture = shown.locator(".noUi-handle:visible"), shown.locator("img:visible")
    handle.press("ArrowRight")
    expect(picture).to_have_attribute("alt", "Ramp 2")

    reload(page)
    shown = cell(page, "slider")
    handle, picture = shown.locator(".noUi-handle:visible"), shown.locator("img:visible")
    handle.press("ArrowRight")
    expect(picture).to_have_attribute("alt", "Ramp 3")

    close(page)
    shown = cell(page, "slider")
    handle, picture = shown.locator(".noUi-handle:visible"), shown.locator("img:visible")
    handle.press("ArrowRight")
    expect(shown).to_contain_text("ZeroDivisionError")
    expect(picture).to_have_count(0)

    page.evaluate(f"{PANEL}.sessionContext.restartKernel()")
    expect(handle).to_have_count(0)
    expect(picture).to_have_attribute("alt", "Ramp 1")

    close(page)
    shown = cell(page, "slider")
    expect(shown).to_contain_text("to get its controls back")
    expect(shown.locator("img:visible")).to_have_attribute("alt", "Ramp 1")


def test_a_lessons_slider_outlives_a_reload_though_its_other_cells_were_never_run(page):
    run_at(page, "01_conv1d", 1, 3)
    reload(page)
    shown = cell_at(page, "01_conv1d", 3)
    shown.locator(".noUi-handle:visible").press("ArrowRight")
    expect(shown.locator("img:visible")).to_have_attribute("alt", re.compile(r"out\[1\] .* 17"))


def test_a_slider_that_is_dropped_for_want_of_trust_says_how_to_get_it_back(page):
    expect(run_at(page, "untrusted", 1).locator(".noUi-handle")).to_be_visible()
    close(page)
    expect(cell_at(page, "untrusted", 1)).to_contain_text("to get its controls back")


def test_steps_follow_the_keys_after_run_all_and_after_a_reload(page, server):
    def step_to_the_barrier():
        shown = cell_at(page, "steps", 1)
        shown.get_by_role("button", name="Step", exact=True).click()
        for key in ("ArrowDown", "b", "ArrowRight"):  # JupyterLab has its own uses for two
            page.keyboard.press(key)
        expect(shown.locator("#title")).to_have_text(
            "Thread (4, 2) of block (1, 0) in conv2d_tiled"
        )
        expect(shown.locator("#source [aria-current]")).to_contain_text("out_row =")
        shown.get_by_label("Go to line").click()
        page.keyboard.type("24\n")  # and for digits
        expect(shown.locator("#status")).to_contain_text("line 24,")
        assert page.evaluate(f"{PANEL}.content.widgets.length") == 2

    cell_at(page, "steps", 0)
    page.wait_for_function(f"{PANEL}.sessionContext.session?.kernel?.status === 'idle'")
    command(page, "notebook:run-all-cells")
    step_to_the_barrier()
    reload(page)
    step_to_the_barrier()
    assert (server.course / "notebooks/steps.ipynb").stat().st_size < 80_000


def test_an_unsaved_edit_is_marked_and_a_broken_file_loses_its_tick(page):
    solution = (material.shipped() / "kernels/solutions/01_convolve.cu").read_text()
    edit(page, "kernels/exercises/01_convolve.cu", solution)
    output = run(page, "exercise").locator(".jp-OutputArea")
    expect(output).to_contain_text("01_convolve: solved")
    expect(output).not_to_contain_text("last saved")

    show(page, "contents.md")
    contents = tab(page).locator(".jp-RenderedMarkdown")
    expect(contents).to_contain_text("✓ 01_convolve")
    edit(page, "kernels/exercises/01_convolve.cu", solution.replace("+=", "-="))
    command(page, "docmanager:save")
    expect(contents).not_to_contain_text("✓ 01_convolve")  # without its tab being chosen


def test_an_edit_that_was_not_saved_is_what_a_slider_reads(page):
    run(page, "reader")
    text = (material.shipped() / "kernels/1d/copy.cu").read_text()
    edit(page, "kernels/1d/copy.cu", "// Mine now\n" + text)
    shown = cell(page, "reader")
    shown.locator(".noUi-handle").click()
    page.wait_for_function("!document.querySelector('.jp-mod-dirty[title*=\"copy.cu\"]')")
    page.keyboard.press("ArrowRight")
    expect(shown.locator(".halolab-explore")).to_contain_text("// Mine now")


def test_a_new_notebook_compiles_cuda_and_shows_the_line_that_a_message_names(page):
    shown = run_at(page, "new", 0)
    expect(shown).to_contain_text("this cell, line 3")
    number = shown.locator(".cm-lineNumbers .cm-gutterElement", has_text="3").bounding_box()
    line = shown.locator(".cm-line", has_text="*x = y").bounding_box()
    assert number["y"] == pytest.approx(line["y"], abs=3)


def test_a_program_that_is_only_compiled_says_so(page):
    output = run(page, "program").locator(".jp-OutputArea")
    expect(output).to_contain_text("main() was not run")
    expect(output).not_to_contain_text("Hello")


def test_a_fresh_answer_is_hidden_until_asked_for(page):
    shown = run(page, "prediction")
    answer = shown.get_by_alt_text("It rises")
    expect(answer).to_be_attached()
    expect(answer).to_be_hidden()
    shown.get_by_text("Show the answer").click()
    expect(answer).to_be_visible()


def test_a_figure_has_alt_text(page):
    expect(run(page, "figure").locator("img")).to_have_attribute("alt", "It falls")


def test_a_tall_figure_fits_the_pane(page):
    image = run(page, "tall").get_by_alt_text("It is tall")
    pane = tab(page).locator(".jp-Notebook").bounding_box()["height"]
    assert image.bounding_box()["height"] <= pane < image.evaluate("image => image.naturalHeight")


def test_doctors_lines_stay_in_their_box(page):
    box = run(page, "machine").locator(".halolab")
    assert box.evaluate("box => box.scrollWidth <= box.clientWidth")
    assert style(box.locator("pre"), "wordBreak") == "normal"


def test_cuda_is_coloured_as_cpp(page):
    def shows_a_comment(editor):  # in one span, which Python and plain text would not give it
        expect(
            editor.locator(".cm-line span", has_text=re.compile(r"^// \w+")).first
        ).to_be_visible()

    shows_a_comment(cell(page, "cuda"))
    show(page, "kernels/exercises/02_tile.cu")
    shows_a_comment(tab(page))


def test_cuda_is_indented_as_the_kernels_are(page):
    def line_after(editor, *lines):
        editor.click()
        page.keyboard.press("ControlOrMeta+A")
        page.keyboard.type("\n".join(lines) + "\nx")
        return editor.locator(".cm-line", has_text="x").text_content()

    editor = cell(page, "typed").locator(".cm-content")
    assert line_after(editor, "%%cuda", "void f() {") == "  x"
    assert line_after(editor, "def f():") == "    x"
    show(page, "kernels/exercises/03_tile.cu")
    assert line_after(tab(page).locator(".cm-content"), "void f() {") == "  x"


@pytest.mark.parametrize(("name", "doing"), [("launch", "Simulating"), ("training", "Training")])
def test_stopping_long_work_leaves_one_line(page, name, doing):
    run(page, "cuda")
    outputs = cell(page, name).locator(".jp-OutputArea")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    expect(outputs).to_contain_text(doing)
    page.evaluate(f"{PANEL}.sessionContext.session.kernel.interrupt()")
    expect(outputs).to_have_text("Stopped. Run the cell again to start over.")
    assert style(outputs.locator("pre"), "wordBreak") == "normal"
    saved = page.evaluate(f"{PANEL}.content.activeCell.model.toJSON().outputs")
    assert not [output for output in saved if output.get("name") == "stderr"]


def test_a_notebook_that_is_not_trusted(page):
    command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    show(page, "notebooks/saved.ipynb")
    listing, older = (tab(page).locator(".halolab pre").nth(index) for index in (0, 1))
    expect(listing).to_be_visible()
    assert not page.evaluate(f"{PANEL}.content.model.cells.get(0).trusted")
    assert style(listing, "color") == style(older, "color") == "rgb(26, 26, 26)"
    assert style(listing, "backgroundColor") == "rgb(250, 250, 250)"
    assert style(listing, "whiteSpace") == "pre"
    assert len(set(widths_of_letters(listing))) == 1

    answer = tab(page).get_by_alt_text("It rises")
    expect(answer).to_be_hidden()
    tab(page).get_by_text("Show the answer").click()
    expect(answer).to_be_visible()
    assert answer.evaluate("image => image.naturalWidth") > 0

    usual = float(style(listing, "fontSize").removesuffix("px"))
    command(page, "application:toggle-presentation-mode")
    assert float(style(listing, "fontSize").removesuffix("px")) > usual

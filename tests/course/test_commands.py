import json
import os
import subprocess
import sys

import nbformat
import pytest

from halolab import HalolabError
from halolab.base import material
from halolab.course import lessons
from halolab.course.student import jupyter

ROOT = material.shipped()


@pytest.fixture
def halolab(tmp_path):
    def run(*arguments, succeeds=True, **variables):
        command = [sys.executable, "-m", "halolab", *arguments]
        env = os.environ | {"HALOLAB_BACKEND": "sim"} | variables
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert (done.returncode == 0) == succeeds, done.stderr
        assert succeeds or "Traceback" not in done.stderr or arguments[0] == "run"
        return done.stdout if succeeds else done.stderr

    return run


def test_doctor(halolab):
    printed = halolab("doctor")
    assert "sim" in printed and "HALOLAB_BACKEND is sim" in printed and "For a GPU:" in printed


@pytest.mark.slow
def test_run_writes_pages_and_slides_and_reports_failures(halolab, tmp_path):
    pytest.importorskip("latex2mathml")
    halolab("start", ".", "--no-lab")
    assert "00_setup.slides.html" in halolab("run", "0", "--slides")
    page = (tmp_path / "html/00_setup.html").read_text(encoding="utf-8")
    assert "image/png" in page and 'href="00b_the_machine.html"' in page
    assert (tmp_path / "html/00_setup.slides.html").read_text(encoding="utf-8").count(
        "<section"
    ) > 8
    notebook_of(tmp_path / "notebooks/00_setup.ipynb", "1 / 0")
    assert "00_setup.ipynb failed" in halolab("run", "00", succeeds=False)
    assert "no lesson '77'" in halolab("run", "77", succeeds=False)


def notebook_of(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


def test_save_keeps_an_edit_made_meanwhile(tmp_path):
    path = notebook_of(tmp_path / "a.ipynb", "open('a.ipynb', 'w').write('my edit')")
    with pytest.raises(HalolabError, match="changed while it ran"):
        lessons.refresh(path)
    assert path.read_text() == "my edit"


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs modes and links")
def test_save_takes_a_large_notebook_and_keeps_its_mode_and_links(halolab, tmp_path):
    path = notebook_of(tmp_path / "a.ipynb", "6 * 7  # " + "x" * 2_000_000)
    path.chmod(0o640)
    (link := tmp_path / "link.ipynb").symlink_to(path)
    halolab("run", "--save", "link.ipynb")
    assert nbformat.read(path, 4).cells[0].outputs[0].data["text/plain"] == "42"
    assert path.stat().st_mode & 0o777 == 0o640
    assert link.is_symlink()


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_an_interrupt_ends_the_whole_run(halolab, tmp_path):
    interrupt = "import os, signal, time\nos.kill(os.getppid(), signal.SIGTERM)\ntime.sleep(500)"
    paths = [notebook_of(tmp_path / "a.ipynb", interrupt), notebook_of(tmp_path / "b.ipynb", "1")]
    before = [path.read_bytes() for path in paths]
    assert "Traceback" not in halolab("run", "--save", "a.ipynb", "b.ipynb", succeeds=False)
    assert [path.read_bytes() for path in paths] == before


def test_files_are_replaced_together_or_not_at_all(tmp_path):
    (first := tmp_path / "first").write_text("earlier")
    with pytest.raises(OSError, match=r"nowhere.*second"):
        material.write_together({first: b"new", tmp_path / "nowhere/second": b"new"})
    assert first.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [first]


@pytest.mark.sweep(keep=1)
@pytest.mark.parametrize(
    "console",
    [
        {"PYTHONIOENCODING": "cp1252"},
        {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
    ],
)
def test_a_name_outside_the_consoles_code_page(halolab, tmp_path, console):
    (tmp_path / "class/Łukasz 李").mkdir(parents=True)
    assert "Marked 1" in halolab("grade", "class", **console)
    assert '"Łukasz 李",0' in (tmp_path / "grades.csv").read_text(encoding="utf-8-sig")
    assert (tmp_path / "feedback/Łukasz 李.txt").exists()


@pytest.mark.parametrize(
    ("release", "wsl"), [("5.15-microsoft-standard-WSL2", True), ("6.1", False)]
)
def test_wsl_gets_an_address_in_place_of_a_redirect_file(monkeypatch, tmp_path, release, wsl):
    options = []
    monkeypatch.setattr(jupyter.platform, "release", lambda: release)
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", options.extend)
    jupyter.open_lab(tmp_path, "contents.md", None, browser=True)
    assert ("--ServerApp.use_redirect_file=False" in options) == wsl


def test_ipywidgets_7_gets_advice_for_jupyterlab(monkeypatch):
    monkeypatch.setattr(jupyter.metadata, "version", lambda name: "7.7.1")
    assert "ipywidgets>=8.1" in jupyter.slider_advice()
    monkeypatch.setattr(jupyter.metadata, "version", lambda name: "8.1.7")
    assert jupyter.slider_advice() is None


@pytest.mark.parametrize(
    "text", ["", "[]", "[" * 100_000, '{"nbformat": 4, "metadata": {}, "cells": 3}'], ids=len
)
def test_what_is_not_a_notebook(write, text):
    with pytest.raises(HalolabError, match="is not a notebook"):
        lessons.execute(write(text, "a.ipynb"))


@pytest.mark.slow
def test_record_needs_a_gpu_and_results_are_not_replaced(halolab, tmp_path):
    assert "only from a real GPU" in halolab("record", succeeds=False)
    for name, arguments in {"recording.json": ["record"], "grades.csv": ["grade", "."]}.items():
        (tmp_path / name).write_text("earlier")
        assert "--force" in halolab(*arguments, succeeds=False)
        assert (tmp_path / name).read_text() == "earlier"


def test_bench_on_any_machine(halolab, tmp_path):
    layer, image = json.loads(halolab("bench", "--recorded", "--json", "resnet-14", "2d-5x5"))
    assert {"name", "gpu", "ours_us", "cudnn_us", "cudnn_tf32_us", "floor_us"} <= layer.keys()
    assert image["floor_us"] < image["ours_us"] < image["cupyx_us"]
    assert "recorded" in halolab("bench", "stem-1")
    assert (tmp_path / "bench.png").stat().st_size > 0

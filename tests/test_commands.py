import importlib.util
import json
import os
import subprocess
import sys

import pytest

from halolab import material

ROOT = material.shipped()


@pytest.fixture
def halolab(tmp_path):
    def run(*arguments, succeeds=True):
        command = [sys.executable, "-m", "halolab", *arguments]
        env = os.environ | {"HALOLAB_BACKEND": "sim"}
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert (done.returncode == 0) == succeeds, done.stderr
        assert succeeds or "Traceback" not in done.stderr or arguments[0] == "run"
        return done.stdout if succeeds else done.stderr

    return run


def test_start_never_overwrites(halolab, tmp_path):
    halolab("start", "my course é", "--no-lab")
    mine, lesson = (
        tmp_path / "my course é" / p
        for p in ("kernels/exercises/02_tile.cu", "notebooks/03_tiling_2d.ipynb")
    )
    mine.write_text("my work")
    lesson.unlink()
    assert "kernels/exercises/02_tile.cu" in halolab("start", "my course é", "--no-lab")
    assert mine.read_text() == "my work"
    assert lesson.exists()
    assert "Cannot write" in halolab("start", str(mine), "--no-lab", succeeds=False)


def test_doctor(halolab):
    printed = halolab("doctor")
    assert "sim" in printed and "HALOLAB_BACKEND is sim" in printed and "For a GPU:" in printed


def test_run_writes_pages_and_slides_and_reports_failures(halolab, tmp_path):
    halolab("start", ".", "--no-lab")
    halolab("run", "0")
    halolab("run", "00", "--slides")
    page = (tmp_path / "html/00_setup.html").read_text(encoding="utf-8")
    assert "image/png" in page and 'href="01_conv1d.html"' in page
    assert (tmp_path / "html/00_setup.slides.html").read_text(encoding="utf-8").count(
        "<section"
    ) > 8
    (tmp_path / "kernels/1d/copy.cu").write_text("broken")
    assert "00_setup.ipynb failed" in halolab("run", "00", succeeds=False)
    assert "no lesson '77'" in halolab("run", "77", succeeds=False)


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


@pytest.fixture
def course(tmp_path, monkeypatch):
    """course.py with a real but empty virtual environment, and pip's install replaced by a log."""
    for name in ("course.py", "pyproject.toml"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    spec = importlib.util.spec_from_file_location("course", tmp_path / "course.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.installs, create = [], module.venv.create
    monkeypatch.setattr(
        module.venv, "create", lambda path, **options: create(path, **options | {"with_pip": False})
    )
    monkeypatch.setattr(
        module, "works", lambda *command: command[0] == "nvidia-smi" or module.PYTHON.exists()
    )
    monkeypatch.setattr(module.shutil, "which", lambda name: None)
    monkeypatch.setattr(
        module.subprocess, "call", lambda command, **_: module.installs.append(command[-1])
    )
    return module


def test_a_second_start_installs_nothing(course):
    for extras in (set(), set(), {"test"}, set(), {"test"}):
        course.set_up(extras)
    assert course.installs == [".[cuda12]", ".[cuda12,test]"]


def test_an_interrupted_install_starts_afresh(course):
    course.set_up(set())
    course.UNFINISHED.touch()
    (debris := course.VENV / "half-installed").touch()
    course.set_up(set())
    assert len(course.installs) == 2
    assert not debris.exists() and not course.UNFINISHED.exists()


def test_cupy_comes_with_a_driver_but_never_beside_another(course, monkeypatch):
    monkeypatch.setattr(course.shutil, "which", lambda name: name)
    assert course.cuda_extra() == {"gpu"}
    (course.VENV / "lib/python3.12/site-packages/cupy_cuda13x-14.2.0.dist-info").mkdir(parents=True)
    assert course.cuda_extra() == set()

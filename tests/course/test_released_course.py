"""A course folder laid out by the first release runs with today's package, and finds its times."""

import fnmatch

import nbformat
import pytest

import releases
from halolab import HalolabError, lab
from halolab.base import material
from halolab.course import files, lessons, workspace
from halolab.measuring import bench, recording

RECORDING = "helpers/halolab/measuring/h100.json"
WATCH_FOR_MISSING_TIMES = """
from halolab.measuring import timing as _timing

def _time_all(*args, _original=_timing.time_all, **options):
    found = _original(*args, **options)
    missing = [_timing.describe(each.contestant) for each in found if not each.entry]
    # A figure does without the tensor cores' ceiling, which no earlier recording has.
    missing = [what for what in missing if not what.startswith("mma_loop.cu")]
    assert not missing, f"The released recording has no time for {missing}"
    return found

_timing.time_all = _time_all
"""


@pytest.fixture
def released(tmp_path, monkeypatch):
    releases.unpack(releases.FIRST, tmp_path, "notebooks", "kernels", RECORDING)
    # `halolab start` brings these, and keeps the old lessons and kernels if they were changed.
    today = files.of_course(material.shipped())
    workspace.lay_out(tmp_path, {n: today[n] for n in fnmatch.filter(today, "*/exercises/*.py")})
    (tmp_path / RECORDING).rename(tmp_path / recording.FILE_NAME)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")
    monkeypatch.delenv("HALOLAB_RECORDING", raising=False)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("number", range(12))
def test_a_released_lesson_runs_with_all_its_times(released, number):
    (path,) = lessons.find([str(number)])
    assert path.is_relative_to(released)
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(WATCH_FOR_MISSING_TIMES))
    nbformat.write(notebook, path)
    cells = [cell for cell in lessons.execute(path).cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells if cell.source.strip())


@pytest.mark.slow
def test_the_released_recording_has_the_benchmark(released):
    assert recording.selected_path() == released / recording.FILE_NAME
    assert all(timing.entry for timing in bench.race(recorded=True))


def test_a_released_kernel_is_planned_only_in_its_own_folder(tmp_path, monkeypatch):
    name, layer = "kernels/nchw/jam.cu", lab.Layer(2, 3, 5, 7, 6, 3, 2)
    old = releases.unpack(releases.SECOND, tmp_path / "old", name, "kernels/nchw/bias.cuh")
    workspace.lay_out(new := tmp_path / "new")
    for each in name, "kernels/nchw/bias.cuh":
        (old / each).replace(new / each)
    with pytest.raises(HalolabError, match="which is another kernel"):
        lab.plan(new / name, layer)
    monkeypatch.chdir(new)
    lab.plan(new / name, layer).verify()

import json
import math
from dataclasses import replace

import pytest

from halolab import HalolabError, draw, lab
from halolab.course import workspace
from halolab.course.recording import recorder
from halolab.measuring import bench, comparison, peers, recording, timing
from halolab.measuring.workloads import FLOAT32_LAYERS, GROUPS, WORKLOADS
from tools import project_table

IMAGE = lab.Image(8192, 8192, 2)


@pytest.fixture
def course(tmp_path, monkeypatch):
    workspace.lay_out(tmp_path)
    monkeypatch.chdir(tmp_path / "notebooks")
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")
    monkeypatch.delenv("HALOLAB_RECORDING", raising=False)
    return tmp_path


def timed(plan):
    return lab.time({"it": plan})["it"]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_time_belongs_to_code_defines_launch_and_shape(course):
    before = timed(lab.plan("2d/registers.cu", IMAGE))
    assert before.us > 0
    assert "H100" in before.origin and "recorded" in before.origin
    edit(course / "kernels/2d/registers.cu", "// Load one input row.", "// My own words.\n//")
    assert timed(lab.plan("2d/registers.cu", IMAGE)).us == before.us

    for other in (
        lab.plan("2d/tiled.cu", IMAGE, TILE=12),
        lab.plan("2d/basic.cu", IMAGE, down=2),
        lab.plan("2d/tiled.cu", lab.Image(8192, 8191, 2)),
    ):
        assert timed(other).estimated
    edit(course / "kernels/2d/registers.cu", "% 16", "% 32")
    after = timed(lab.plan("2d/registers.cu", IMAGE))
    assert after.entry is None and after.origin == "estimated for an H100"
    edit(course / "kernels/2d/registers.cu", "] +=", "] -=")
    with pytest.raises(HalolabError, match="differ from the float64 reference"):
        timed(lab.plan("2d/registers.cu", IMAGE))


def test_a_header_is_part_of_the_code_that_was_timed(course):
    edit(course / "kernels/2d/registers.cu", "#define TAPS", '#include "../quad.cuh"\n#define TAPS')
    before = lab.plan("2d/registers.cu", IMAGE).key()
    edit(course / "kernels/quad.cuh", "% 16", "% 32")
    assert lab.plan("2d/registers.cu", IMAGE).key() != before


def test_a_figure_says_where_its_times_are_from_and_what_is_missing(course):
    results = lab.time(
        {"old": lab.plan("2d/tiled.cu", IMAGE), "new": lab.cupyx(lab.Image(9, 9, 1))}
    )
    footer = draw.times(results, "title").figure.get_supxlabel()
    assert "H100" in footer and "recorded" in footer and "Missing: new" in footer
    assert math.isnan(results["new"].us) and "estimated" not in footer


@pytest.fixture
def one_lesson():
    """A recording that lacks one of lesson 00's times, and that time's key."""
    shipped = recording.load(recording.SHIPPED)
    lost = lab.plan("1d/copy.cu", lab.Copy(1024)).key()
    return replace(shipped, entries={k: v for k, v in shipped.entries.items() if k != lost}), lost


def test_what_needs_recording_is_listed_with_no_gpu(course, one_lesson):
    assert recorder.missing(["00", "1d-5"]) == []
    one_lesson[0].save(course / "recording.json")
    assert recorder.missing(["00", "1d-5"]) == ["1d/copy.cu on Copy(n=1024)"]


@pytest.mark.gpu
def test_only_missing_times_are_added_and_only_on_the_same_gpu(course, one_lesson, monkeypatch):
    monkeypatch.setenv("HALOLAB_BACKEND", "gpu")
    earlier, lost = one_lesson
    made = recorder.record(
        print, replace(earlier, gpu=timing.on_gpu.device_name(), date="2020-01-01"), ["00"]
    )
    assert made.entries.pop(lost).what == "1d/copy.cu on Copy(n=1024)"
    assert made.entries == earlier.entries
    assert made.date.startswith("2020-01-01 to 20")
    with pytest.raises(HalolabError, match="one GPU's times"):
        recorder.record(print, replace(earlier, gpu="Another GPU"))


def test_a_class_can_select_its_own_recording(course, monkeypatch):
    own = json.loads(recording.SHIPPED.read_text()) | {"gpu": "Lecture Hall GPU"}
    (course / "recording.json").write_text(json.dumps(own), encoding="utf-16")
    assert timed(lab.plan("2d/tiled.cu", IMAGE)).origin.startswith("Lecture Hall GPU")
    monkeypatch.setenv("HALOLAB_RECORDING", str(recording.SHIPPED))
    assert "H100" in timed(lab.plan("2d/tiled.cu", IMAGE)).origin


def test_saving_loses_nothing(tmp_path):
    shipped = recording.load(recording.SHIPPED)
    shipped.save(tmp_path / "copy.json")
    assert recording.load(tmp_path / "copy.json") == shipped
    assert shipped.method and {"CuPy", "compiler", "driver", "cuDNN"} <= shipped.versions.keys()


@pytest.mark.parametrize(
    ("tail", "fields"),
    [
        ("", {}),
        ("; relative error 0.00e+00", {"error": 0}),
        (": 2d/registers.cu", {"kernel": "2d/registers.cu"}),
        (": NCHW; relative error 2.90e-04", {"settings": "NCHW", "error": 2.9e-4}),
        (
            ": a/b.cu A=1 channels-last; relative error 1.00e-07",
            {"kernel": "a/b.cu", "settings": "A=1 channels-last", "error": 1e-7},
        ),
    ],
)
def test_the_first_format_is_still_read(write, tail, fields):
    entry = {"what": f"it on Copy(n=1){tail}", "median_us": 2, "fastest_us": 1, "slowest_us": 3}
    old = json.loads(recording.SHIPPED.read_text()) | {"format": 1, "entries": {"k": entry}}
    path = write(json.dumps(old), "recording.json")
    recording.load(path).save(path)
    expected = recording.Measurement("it on Copy(n=1)", 2, 1, 3, **fields)
    assert recording.load(path).entries == {"k": expected}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not a recording"),
        ("[]", "not a recording"),
        ("[" * 100_000, "not a recording"),
        ('{"format": "1"}', 'must be a whole number, not "1"'),
        (
            '{"format": 1, "entries": {"k": {"what": "k", "median_us": 1, "fastest_us": 1, "slowest_us": 2, "timeline": [[1]]}}}',
            "impossible timeline",
        ),
        ('{"format": 4}', "format 4.*Update halolab"),
        (
            '{"format": 2, "entries": {"k": {"what": "k", "median_us": 1, "fastest_us": 1, "slowest_us": 2, "error": -1}}}',
            "impossible error",
        ),
        (
            '{"format": 1, "entries": {"k": {"what": 1, "median_us": 1, "fastest_us": 1, "slowest_us": 2}}}',
            '"what" must be text',
        ),
        (
            '{"format": 1, "entries": {"k": {"what": "k", "median_us": NaN, "fastest_us": 1, "slowest_us": 2}}}',
            "impossible times",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_damaged_recordings(write, text, message):
    with pytest.raises(HalolabError, match=message):
        recording.load(write(text, "recording.json"))


@pytest.mark.slow
def test_the_docs_show_the_recorded_benchmark(require_recorded):
    results = bench.race(list(GROUPS), recorded=True)
    is_current = all(timing.entry and not timing.is_outdated for timing in results)
    is_whole = results.series.get("halolab, float16", {}).keys() >= set(FLOAT32_LAYERS)
    require_recorded(is_current and is_whole, "run `halolab record --missing`")
    assert bench.omissions(results) == []
    page = (recording.SHIPPED.parents[3] / "docs/benchmarks.md").read_text(encoding="utf-8")
    assert bench.table(results) in page


@pytest.mark.slow
def test_the_docs_show_the_recorded_projects(require_recorded):
    results = project_table.times()
    is_recorded = all(timing.entry for each in results.values() for timing in each)
    require_recorded(is_recorded, "run `halolab record exercises --missing`")
    page = (recording.SHIPPED.parents[3] / "docs/benchmarks.md").read_text(encoding="utf-8")
    assert results and project_table.table(results) in page


def test_without_pytorch_the_benchmark_says_what_is_missing(course):
    saved = json.loads(recording.SHIPPED.read_text())
    saved["entries"] = {key: entry for key, entry in saved["entries"].items() if "cuDNN" not in key}
    (course / "recording.json").write_text(json.dumps(saved))
    results = bench.race(["stem-1"], recorded=True)
    assert "cudnn_us" not in bench.rows(results)[0]
    assert "cuDNN column is missing" in bench.omissions(results)[0]


@pytest.mark.gpu
def test_live_times_are_labelled_and_a_wrong_kernel_is_never_timed(course, monkeypatch):
    monkeypatch.setenv("HALOLAB_BACKEND", "gpu")
    plan = lab.plan("1d/basic.cu", lab.Signal(2**20, 2))
    assert timed(plan).origin.endswith("live")
    edit(course / "kernels/1d/basic.cu", "in_i < n", "in_i < n - 1")
    with pytest.raises(HalolabError, match="differ from the float64 reference"):
        timed(plan)


def test_a_small_gpu_with_a_display_is_spared_a_long_kernel(monkeypatch):
    monkeypatch.setattr(timing.backend, "choose", lambda backend=None: "gpu")
    monkeypatch.setattr(timing.capability, "of_this_gpu", lambda: 90)
    monkeypatch.setattr(timing.on_gpu, "processors_under_watchdog", lambda: 5)
    slow = peers.cupyx(WORKLOADS["2d-25x25"])
    with pytest.warns(UserWarning, match="watchdog"):
        times = lab.time({"it": slow})
    assert "H100" in times["it"].origin and not times["it"].live
    assert times.ceilings == comparison.ceilings(recorded=True)
    assert not timing._may_meet_watchdog([lab.plan("2d/tiled.cu", IMAGE)])
    monkeypatch.setattr(timing.on_gpu, "processors_under_watchdog", lambda: 128)
    assert not timing._may_meet_watchdog([slow])

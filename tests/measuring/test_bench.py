"""The benchmark's rows and tables, from recordings that are made up here."""

from dataclasses import replace

import numpy as np
import pytest

from halolab import HalolabError, lab
from halolab.course.recording import recorder
from halolab.measuring import bench, networks, peers, recording, timing, workloads
from halolab.measuring.recording import Measurement

NAMES = ["mobilenet-14", "mobilenet-down"]
SHIPPED = recording.load(recording.SHIPPED)


@pytest.fixture
def use(tmp_path, monkeypatch):
    """Select a recording that has a time and an error for these contestants alone."""

    def select(figures):
        entries = {
            key: Measurement("it", us, us, us, error=error, kernel="k.cu", settings="A=1")
            for key, (us, error) in figures.items()
        }
        replace(SHIPPED, entries=entries).save(tmp_path / "made.json")

    monkeypatch.setenv("HALOLAB_RECORDING", str(tmp_path / "made.json"))
    monkeypatch.setenv("HALOLAB_BACKEND", "sim")
    return select


def test_each_comparison_pairs_the_same_precision_and_layout(use):
    forms = {"": {}, "_tf32": {"precision": "tf32"}, "_float16": {"precision": "float16"}}
    forms["_tf32_nchw"] = {"precision": "tf32", "layout": "nchw"}
    figures = {}
    for gain, options in enumerate(forms.values(), 1):
        for name, factor in zip(NAMES, (4, 1), strict=True):
            figures[lab.tuned(bench.WORKLOADS[name], **options).key()] = 10, gain * 1e-7
            figures[lab.cudnn(bench.WORKLOADS[name], **options).key()] = 10 * gain * factor, 3e-4
    use(figures)
    results = bench.race(NAMES)
    row, lines = bench.rows(results)[1], bench.table(results).splitlines()
    assert row["kernel"] == "k.cu A=1"
    for gain, suffix in enumerate(forms, 1):
        assert (row[f"ours{suffix}_us"], row[f"cudnn{suffix}_us"]) == (10, 10 * gain)
        assert row[f"ours{suffix}_error"] == pytest.approx(gain * 1e-7)
    summary = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[6:10]]
    assert [[cells[0], *cells[3:]] for cells in summary] == [
        ["Default", "2.00x", "1.00x", "mobilenet-down"],
        ['"tf32", NCHW', "8.00x", "4.00x", "mobilenet-down"],
        ['"tf32", better layout', "4.00x", "2.00x", "mobilenet-down"],
        ['"float16", better layout', "6.00x", "3.00x", "mobilenet-down"],
    ]
    assert bench.omissions(results) == []
    assert list(lab.race(NAMES).series) == [bench.OURS, bench.CUDNN, bench.TF32]


def test_a_time_of_earlier_kernels_is_shown_as_that_and_counts_as_missing(use, monkeypatch):
    layer = bench.WORKLOADS[NAMES[0]]
    ours = lab.tuned(layer)
    earlier = [replace(ours, code=code).key() for code in ("oldest", "older")]
    use({earlier[0]: (12, None), earlier[1]: (11, None), lab.cudnn(layer).key(): (22, None)})
    monkeypatch.setattr(timing, "found_missing", {})
    results = bench.race(NAMES[:1])
    (row,) = bench.rows(results)
    assert row["ours_us"] == 11 and row["source"].endswith("with earlier kernels")
    assert not {"ours_tf32_us", "ours_error", "cudnn_float16_us"} & row.keys()
    assert "earlier kernels" in bench.table(results)
    assert "earlier kernels" in bench.omissions(results)[0]
    assert ours.key() in timing.found_missing


def test_gradients_networks_and_the_first_pass_need_only_a_recording(use):
    gradients = ["lenet-1-input-gradient", "lenet-1-filter-gradient"]
    names = [*gradients, "resnet50-inference-tf32", "first-pass"]
    times = {bench.OURS: 2e6, bench.CUDNN: 3e6, bench.EAGER: 8e6, bench.COMPILED: 5e6}
    every = bench.contestants(workloads.named(names))
    figures = {p.key(): (times[who], 1e-3) for who in every for p in every[who].values()}
    use(figures)
    results = bench.race(names)
    fields = [{key for key in row if key.endswith("_us")} for row in bench.rows(results)]
    assert {"eager_us", "compiled_us"} <= fields[2] and "cudnn_us" in fields[0] - fields[2]
    lines = [line.replace("|", " ").split() for line in bench.table(results).splitlines()]
    assert ["both", "2", "1.50x", "1.50x", gradients[0]] in lines
    assert [names[2], "2,000,000.0", "8,000,000.0", "5,000,000.0", "4.00x", "2.50x"] in lines
    assert ["resnet18-later-pass", "2.0", "5.0"] in lines
    assert bench.omissions(results) == [] and not bench.for_a_figure(results).series

    ours = every[bench.OURS][names[2]]
    figures[replace(ours, code="older").key()] = figures.pop(ours.key())
    use(figures)
    assert f"{names[2]} were recorded with earlier" in bench.omissions(bench.race(names))[0]
    assert f"halolab on {ours.problem}" in recorder.missing([names[2]])


def test_a_recording_from_before_the_gradients_says_only_that_it_lacks_them(use):
    use({})
    results = bench.race(["lenet-1-input-gradient"])
    (note,) = bench.omissions(results)
    assert "no time for today's kernels on lenet-1-input-gradient" in note
    assert "|" not in bench.table(results)


def test_without_pytorch_the_networks_are_left_out_and_the_rest_is_timed(monkeypatch):
    said, blank = [], replace(SHIPPED, entries={}, versions={})
    monkeypatch.setattr(peers, "pytorch_versions", dict)
    monkeypatch.setattr(timing, "blank_recording", lambda: blank)
    monkeypatch.setattr(recorder.on_gpu, "free_bytes", lambda: 4 << 30)
    with monkeypatch.context() as on_a_gpu, pytest.raises(HalolabError, match="they need PyTorch"):
        on_a_gpu.setattr(bench.backend, "choose", lambda: "gpu")
        bench.race(["networks"])
    monkeypatch.setattr(bench, "race", list)
    assert recorder.race(said.append, ["first-pass", "stem-1"]) == (["stem-1"], [])
    assert said == [f"The networks and the first pass are left out: {networks.lack()}."]
    assert "PyTorch with CUDA" in said[0]
    with pytest.raises(HalolabError, match="Nothing was measured"):
        recorder.race(said.append, ["resnet18-inference-tf32"])


def test_a_tensor_layer_stands_for_its_precision_and_layout():
    layer = bench.WORKLOADS[NAMES[0]]
    half = lab.TensorLayer.of(layer, precision="float16", dtype="float16", channels_last=True)
    for peer in (lab.tuned, lab.cudnn):
        assert peer(half).key() == peer(layer, precision="float16", layout="channels_last").key()
    assert lab.cudnn(layer, tf32=True).key() == f"cuDNN, TF32 on {layer}"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("stem-1", {"precision": "half"}, "precision must be"),
        ("stem-1", {"precision": "tf32", "layout": "nhwc"}, "layout must be"),
        ("stem-1", {"layout": "channels_last"}, "only if it is given a precision"),
        ("checksum", {"precision": "tf32"}, "Only a float32 Layer"),
    ],
)
def test_forms_that_do_not_exist(name, options, message):
    with pytest.raises(HalolabError, match=message):
        lab.tuned(bench.WORKLOADS[name], **options)


@pytest.mark.gpu
def test_live_errors_show_each_precision():
    pytest.importorskip("torch")
    (row,) = bench.rows(bench.race(["mobilenet-down"]))
    for side in ("ours", "cudnn"):
        assert 0 < row[f"{side}_error"] < 1e-6 < row[f"{side}_float16_error"] < 1e-3


@pytest.mark.parametrize("problem", [lab.Signal(101, 3), lab.Image(37, 50, 4)])
def test_the_fft_contestant_correlates(problem):
    inputs = problem.random_inputs()
    assert peers.by_fft(*inputs, np)() == pytest.approx(problem.reference(*inputs), abs=1e-4)
    assert lab.cupyx(problem, fft=True).key() != lab.cupyx(problem).key()

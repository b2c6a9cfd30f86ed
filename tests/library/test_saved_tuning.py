"""What tuning finds is kept on disk, and every process then uses the same kernel."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from halolab.library import saved, tuning


def never():
    raise AssertionError("it was made again")


def test_a_value_is_made_once(tmp_path):
    path = tmp_path / "new folder é" / "value.json"
    assert saved.read_or_make(path, lambda: ["a.cu", {"TILE": 8}]) == ["a.cu", {"TILE": 8}]
    assert saved.read_or_make(path, never) == ["a.cu", {"TILE": 8}]
    assert list(path.parent.iterdir()) == [path]


def test_all_who_make_it_at_once_get_one_value(tmp_path):
    all_missed_it = threading.Barrier(8)

    def make_own(number):
        return saved.read_or_make(tmp_path / "v", lambda: [number, all_missed_it.wait(20)])

    with ThreadPoolExecutor(8) as threads:
        values = list(threads.map(make_own, range(8)))
    assert values == 8 * [saved.read(tmp_path / "v")]


@pytest.mark.parametrize("stored", [b"", b'["a.c', b"\xff\xfe\x00", b'["stale"]'])
def test_a_damaged_or_unusable_value_is_replaced(tmp_path, stored):
    (path := tmp_path / "v").write_bytes(stored)
    assert saved.read_or_make(path, lambda: ["new"], lambda value: value != ["stale"]) == ["new"]
    assert saved.read(path) == ["new"]


def test_a_folder_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    assert saved.read_or_make(tmp_path / "file" / "v", lambda: [1]) == [1]


def test_one_compilation_that_fails_does_not_stop_the_others():
    done = []
    tuning.compile_side_by_side([never, lambda: done.append("good")])
    assert done == ["good"]


CALLS = """
import hashlib, sys, numpy as np, halolab, halolab.lab
from halolab.compiling import nvrtc
from halolab.library import tuning
if "no timing" in sys.argv:
    tuning._time = None
if "no compiler" in sys.argv:
    nvrtc._compile = None
for problem in halolab.lab.Layer(4, 24, 40, 19, 23, 3, 2, bias=True), halolab.lab.Image(70, 91, 2):
    x, weights, *bias = inputs = problem.random_inputs()
    out = halolab.conv2d(x, weights, bias=bias[0]) if bias else halolab.correlate(x, weights)
    assert np.abs(out - problem.reference(*inputs)).max() < 1e-3
    print(hashlib.sha256(out.tobytes()).hexdigest())
"""


@pytest.mark.gpu
def test_later_processes_give_the_same_bits_with_no_timing_or_compiling(tmp_path, monkeypatch):
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))

    def run(*without):
        return subprocess.check_output([sys.executable, "-c", CALLS, *without], text=True)

    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: run(), range(2))
    assert first == second == run("no timing", "no compiler")
    for binary in tmp_path.glob("*.halolab.bin"):
        binary.unlink()
    assert run("no timing") == first

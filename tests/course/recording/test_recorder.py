"""How `halolab record` shares out its work. Contestants here report made-up times, with no GPU."""

import os
import sys
from functools import partial

import pytest

from halolab import HalolabError, lab
from halolab.course.recording import recorded_parts, recorder
from halolab.course.recording.recorded_parts import CoursePart
from halolab.measuring import timing
from halolab.measuring.peers import Peer
from halolab.measuring.recording import Measurement, Recording


def pretend(name, bench):
    if name == "wrong":
        raise HalolabError("It is wrong.")
    if name == "crash":
        os._exit(9)
    return Measurement.of([float(os.getpid())])


def ask_for(*names):
    """Runs in a worker, whose GPU it replaces."""
    from unittest.mock import MagicMock

    sys.modules["cupy"] = cupy = MagicMock()
    errors = cupy.cuda.memory, cupy.cuda.compiler, cupy.cuda.runtime, cupy.cuda.driver
    errors[0].OutOfMemoryError = errors[1].CompileException = MemoryError
    errors[2].CUDARuntimeError = errors[3].CUDADriverError = MemoryError
    timing.may_be_measured = lambda contestant: True
    timing.time_all(Peer(name, lab.Copy(len(name)), partial(pretend, name)) for name in names)
    return []


@pytest.mark.slow
def test_a_failure_loses_no_other_time_and_each_is_measured_once(monkeypatch):
    parts = [
        CoursePart("first", partial(ask_for, "old", "wrong", "shared")),
        CoursePart("second", partial(ask_for, "kept", "crash")),
        CoursePart("third", partial(ask_for, "shared", "last")),
    ]
    here = os.path.dirname(__file__)  # so that a worker finds ask_for
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([here, *sys.path]))
    monkeypatch.setattr(recorded_parts, "find", lambda names: parts)
    monkeypatch.setattr(recorder, "_require_a_gpu", lambda: None)
    monkeypatch.setattr(recorder.on_gpu, "free_bytes", lambda: 4 << 30)
    blank = partial(Recording, "GPU", "CPU", "2020-01-01", {}, "method")
    monkeypatch.setattr(timing, "blank_recording", blank)
    earlier = blank({"old on Copy(n=3)": Measurement("old", 0.5, 0.5, 0.5)})
    said, saved = [], []
    with pytest.raises(HalolabError, match="failed, as said above: first, second"):
        recorder.record(said.append, earlier, save=lambda made: saved.append(dict(made.entries)))
    times = {key.split()[0]: entry.median_us for key, entry in saved[-1].items()}
    assert times.keys() == {"old", "shared", "kept", "last"} and len(saved[0]) < len(times)
    assert times["old"] == 0.5 and times["shared"] != times["last"]
    assert "Timing Copy(n=5): It is wrong." in said
    assert "second: its process ended with status 9." in said


def test_parts_are_chosen_by_name():
    def names(*given):
        return [part.name for part in recorded_parts.find(given)]

    assert names() == names("lessons") + names("bench")
    assert {"00_setup", "03_tile, 04_constant"} <= set(names("lessons"))
    assert {"resnet-56", "2d-4x4", "peers"} <= set(names("bench"))
    assert names("bench") == names("forward") + names("networks", "gradients", "first-pass")
    assert len(names("networks")) == 16 and names("gradients") == ["gradients"]
    assert names("00", "stem-1", "00") == ["00_setup", "stem-1"]
    with pytest.raises(HalolabError, match=r"no lesson 'stem'.*such as resnet-56"):
        names("stem")

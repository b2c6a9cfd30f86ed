"""A worker here evaluates the Python expressions that it is asked."""

import os
import signal
import threading
from contextlib import closing
from functools import partial

import psutil
import pytest

from halolab.base.workers import Allowance, Stop, StoppedError, Worker

EVALUATING = partial(partial, eval)
SLEEP = "__import__('time').sleep(1000)"


def test_it_answers_whatever_it_prints_or_reads_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "pickle.py").write_text("raise SystemExit('a file of the student')")
    with closing(Worker(EVALUATING, settings={"COLOUR": "teal"}, cwd=tmp_path)) as worker:
        assert worker.ask("print('noise', flush=True) or sys.stdin.read()") == ""
        assert worker.ask("os.environ['COLOUR'], os.listdir()") == ("teal", ["pickle.py"])
        assert worker.ask(f"'{'x' * 200_000}' * 2") == "x" * 400_000
        started = f"subprocess.Popen([sys.executable, '-c', {SLEEP!r}]).pid"
        descendant = psutil.Process(worker.ask(started))
    assert worker.child.returncode is not None
    assert not psutil.wait_procs([descendant], 2)[1] or descendant.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("question", "allowance", "why"),
    [
        ("all(iter(lambda: 1, 0))", Allowance(seconds=0.2), Stop.TOO_SLOW),
        (f"b'x' * (600 << 20), {SLEEP}", Allowance(megabytes=500), Stop.TOO_LARGE),
        ("1 / 0", Allowance(), Stop.CRASHED),
        pytest.param(
            f"os.kill(os.getpid(), {signal.SIGTERM:d})",
            Allowance(),
            Stop.ENDED_FROM_OUTSIDE,
            marks=pytest.mark.skipif(os.name == "nt", reason="needs signals"),
        ),
        (SLEEP, Allowance(idle_seconds=3), Stop.IDLE),
    ],
)
def test_it_says_why_there_is_no_answer(question, allowance, why):
    with closing(Worker(EVALUATING, allowance)) as worker:
        with pytest.raises(StoppedError) as stopped:
            worker.ask(question)
        assert stopped.value.why is why and worker.child.poll() == stopped.value.status


def test_it_can_be_cancelled():
    cancelled = threading.Event()
    with closing(Worker(EVALUATING, cancelled=cancelled)) as worker:
        threading.Timer(0.1, cancelled.set).start()
        with pytest.raises(StoppedError) as stopped:
            worker.ask(SLEEP)
    assert stopped.value.why is Stop.CANCELLED

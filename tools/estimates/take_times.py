"""Check each kernel of a set against its reference, then time it as lab.time does. Needs a GPU.

python -m tools.estimates.take_times SET tools/estimates/SET/times.json
"""

import datetime
import json
import multiprocessing
import statistics
import sys
from itertools import groupby
from pathlib import Path

import cupy

from halolab.compiling import nvrtc
from halolab.runtime import on_gpu, stopwatch
from tools.estimates.cases import cases_of


def bound(case, inputs, output):
    """A function that only enqueues the launch."""
    launch = case.load("gpu", inputs)._prepare(*case.arguments(inputs, output))
    loaded, arrays = on_gpu.LoadedLaunch(launch), [array.value for array in launch.arrays]
    loaded.set_variables(launch.variables)
    return lambda: loaded.enqueue(arrays)


def warm_up(set_name, index):
    """Fill CuPy's cache on disk, so that the timing run need not compile."""
    case = cases_of(set_name, small=True)[index]
    inputs = case.problem.random_inputs(cupy)
    bound(case, inputs, case.problem.blank_output(cupy))
    case.problem.expected(inputs)


def measure(set_name):
    for problem, cases in groupby(cases_of(set_name), lambda case: case.problem):
        inputs = problem.random_inputs(cupy)
        expected = problem.expected(inputs)
        for case in cases:
            output = problem.blank_output(cupy)
            enqueue = bound(case, inputs, output)
            enqueue()
            if problem.matches(output, expected):
                yield case.name, round(statistics.median(stopwatch.microseconds(enqueue)), 2)
            else:
                print(f"WRONG, so not timed: {case.name}")


if __name__ == "__main__":
    name, path = sys.argv[1:]
    with multiprocessing.get_context("spawn").Pool(8) as pool:
        pool.starmap(warm_up, [(name, i) for i in range(len(cases_of(name, small=True)))])
    report = {
        "format": 1,
        "gpu": on_gpu.device_name(),
        "date": datetime.date.today().isoformat(),
        "compiler": nvrtc.describe(),
        "method": stopwatch.METHOD,
        "us": dict(measure(name)),
    }
    Path(path).write_text(json.dumps(report, indent=1) + "\n")

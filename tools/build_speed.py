"""What a submission's confined build and start cost: python -m tools.build_speed"""

import os
import statistics
import tempfile
from pathlib import Path

from halolab.programs import building, running
from halolab.programs.console import Transcript
from halolab.programs.project import File, Project

# Each has another number, so that no compiler's answer is remembered.
TEXT = """#include <cstdio>
__global__ void fill(int* out) { out[threadIdx.x] = NUMBER; }
int main(int count, char**) {
  int* out;
  if (count > 1) cudaMalloc(&out, 128), fill<<<1, 32>>>(out);
}
"""


def timed(function, *arguments):
    """Its result, and the processor time of this process and its children."""
    began = sum(os.times()[:4])
    return function(*arguments), sum(os.times()[:4]) - began


def submission(number):
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as folder:
        file = File("answer.cu", Path(work), "cuda", TEXT.replace("NUMBER", str(number)))
        built, seconds = timed(building.build, Project((file,)), Path(folder), Path(work))
        _, starts = timed(lambda: [running.simulate(built, [], Transcript()) for _ in range(5)])
        return seconds, starts / 5


if __name__ == "__main__":
    why_not, once = timed(building.why_not_confinable)
    if why_not:
        raise SystemExit(why_not)
    builds, starts = zip(*map(submission, range(5)), strict=True)
    print(f"Once in a process, the runtime and a trial of the confinement: {once:.2f} s")
    print(f"A build: {statistics.median(builds):.2f} s")
    print(f"A start: {statistics.median(starts):.3f} s")

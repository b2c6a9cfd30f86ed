"""How long whole programs take on the simulator: python -m tools.program_speed"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BLUR = Path(__file__).parents[1] / "tests/samples/programs/tiled_blur.cu"
# Every launch has new arguments and changes its memory, so none can be skipped.
LOOP = """
#include <chrono>
#include <cstdio>
__global__ void add(float* data, int n, float step) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] += step;
}
int main() {
  float* data;
  cudaMalloc(&data, 1000 * sizeof(float));
  cudaMemset(data, 0, 1000 * sizeof(float));
  add<<<4, 256>>>(data, 1000, 1);  // compiles it
  auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < 500; ++i) add<<<4, 256>>>(data, 1000, i + 1);
  cudaDeviceSynchronize();
  printf("%f", std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count() / 500);
}
"""


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def execute(*words):
    """The output, the seconds on the clock and the seconds of processor time."""
    command = [sys.executable, "-m", "halolab", "exec", "--backend", "sim", *map(str, words)]
    began, used = time.perf_counter(), processor_seconds()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return output, time.perf_counter() - began, processor_seconds() - used


if __name__ == "__main__":
    _, clock, processor = zip(*[execute(BLUR) for _ in range(4)][1:], strict=True)
    print(
        f"tiled_blur.cu, from the command to its end: {statistics.median(clock):.1f} s "
        f"({statistics.median(processor):.1f} s of processor time). The target is 5 s."
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loop.cu").write_text(LOOP)
        for flag in ("--sanitize", "--no-sanitize"):
            milliseconds = float(execute(Path(folder, "loop.cu"), flag)[0])
            print(f"A launch of 1,024 threads, {flag}: {milliseconds:.1f} ms. The target is 5 ms.")

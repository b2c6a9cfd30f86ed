"""A tile's cells are traced to the inputs that they came from, whatever their values."""

import numpy as np
import pytest

from halolab import draw
from halolab.display.traces.footprint import footprint

SMOOTH = """__global__ void k(PARAMETERS) {
  __shared__ float tile[34];
  int t = threadIdx.x, i = blockIdx.x * 32 + t;
  for (int j = t; j < 34; j += 32) tile[j] = STORED;
  __syncthreads();
  out[i] = tile[t] + tile[t + 1] + tile[t + 2];
}"""
CELL = "in[blockIdx.x * 32 + j - 1]"
RANDOM = np.random.default_rng(0).standard_normal(96, np.float32)


@pytest.mark.parametrize("stored", [CELL, f"{CELL} / 9", f"fmaxf({CELL}, 0) * scale[0]"])
@pytest.mark.parametrize("x", [RANDOM, np.ones(96, np.float32), np.zeros(96, np.float32)])
@pytest.mark.parametrize("order", [("in", "scale", "out"), ("out", "in", "scale")])
def test_shared_reads_are_put_down_to_the_right_input(simulate, stored, x, order):
    parameters = ", ".join(f"float* {name}" for name in order)
    text = SMOOTH.replace("PARAMETERS", parameters).replace(
        "STORED", f"blockIdx.x == 1 ? {stored} : 0"
    )
    arrays = {"in": x, "scale": np.ones(1, np.float32), "out": np.zeros(96, np.float32)}
    trace = simulate(text).trace(3, 32, [arrays[name] for name in order], block_index=1)
    found = footprint(trace)
    assert (found.array, found.corner) == ("in", (0, 31))
    assert found.shared_reads[0].tolist() == [1, 2, *[3] * 30, 2, 1]
    assert draw.tile(trace).figure.axes

"""draw.tile of an image whose pixels hold several colours."""

import numpy as np
import pytest

from halolab import draw
from halolab.display.traces.footprint import GHOST, HALO, INTERIOR, footprint

BLUR = """
__global__ void k(const float* in, float* out, int height, int width, int colours, int kept) {
  const int col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
  if (row >= height || col >= width) return;
  for (int c = 0; c < colours; ++c) {
    float sum = 0;
    for (int r = max(row - 1, 0); r <= min(row + 1, height - 1); ++r)
      for (int s = max(col - 1, 0); s <= min(col + 1, width - 1); ++s) sum += in[(r * width + s) * colours + c];
    out[(row * width + col) * kept + c % kept] = sum;
  }
}"""


@pytest.mark.parametrize(
    ("shape", "out_shape"),
    [
        ((30, 50, 3), (30, 50, 3)),
        ((30, 50, 4), (30, 50)),
        ((30, 50, 1), (30, 50, 1)),
        ((1, 30, 50, 3), (1, 30, 50, 3)),
        ((1, 30, 50), (30, 50)),
    ],
)
def test_a_cell_is_a_pixel(simulate, shape, out_shape):
    x, out = np.ones(shape, np.float32), np.zeros(out_shape, np.float32)
    launch = (4, 4), (16, 8), (x, out, 30, 50, x.size // 1500, out.size // 1500)
    trace = simulate(BLUR).trace(*launch, block_index=(1, 2))
    found = footprint(trace)
    assert (found.corner, found.role.shape) == ((15, 15), (10, 18))
    assert [(found.role == role).sum() for role in (INTERIOR, HALO, GHOST)] == [128, 52, 0]
    assert "1,152 global loads for 180 cells" in draw.tile(trace).alt
    corner = footprint(simulate(BLUR).trace(*launch, block_index=(0, 0)))
    assert (corner.role == GHOST).sum() == 18 + 10 - 1

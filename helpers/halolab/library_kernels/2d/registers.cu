// Each thread computes a ROWS x COLS patch of outputs in registers. It loads each input row of the
// patch once and adds it to every output row that needs it. No shared memory, no barrier.
#include "../quad.cuh"
#ifndef RADIUS
#define RADIUS 2
#endif
#ifndef ROWS
#define ROWS 4
#endif
#ifndef COLS
#define COLS 4  // a multiple of 4
#endif
#ifndef WIDE_LOADS
#define WIDE_LOADS 1
#endif
#define TAPS (2 * RADIUS + 1)
#define MARGIN ((RADIUS + 3) / 4 * 4)  // the halo, rounded up to whole quads
// Wide filters are not unrolled in full: that much code overflows the instruction cache.
constexpr int ROW_UNROLL = TAPS <= 9 ? ROWS + 2 * RADIUS : 2;

__constant__ float c_filter[TAPS * TAPS];

template <bool WIDE, bool GUARDED>
__device__ void convolve_patch(const float* in, float* out, int first_row, int first_col,
                               int height, int width) {
  float sum[ROWS][COLS] = {};
  const float* from = in + ((first_row - RADIUS) * width + first_col - MARGIN);
#pragma unroll ROW_UNROLL
  for (int patch_row = 0; patch_row < ROWS + 2 * RADIUS; ++patch_row, from += width) {
    // Load one input row. A ghost row is a row of length zero.
    const int in_row = first_row - RADIUS + patch_row;
    const int length = (in_row >= 0 && in_row < height) ? width : 0;
    float window[MARGIN + COLS + MARGIN];
#pragma unroll
    for (int i = 0; i < MARGIN + COLS + MARGIN; i += 4)
      if (GUARDED) load_quad<WIDE>(&window[i], from + i, first_col - MARGIN + i, length);
      else load_quad<WIDE>(&window[i], from + i, 0, 4);

    // Output row y sees this input row through filter row r.
#pragma unroll
    for (int y = 0; y < ROWS; ++y) {
      const int r = patch_row - y;
      if (r < 0 || r >= TAPS) continue;
#pragma unroll
      for (int s = 0; s < TAPS; ++s)
#pragma unroll
        for (int x = 0; x < COLS; ++x)
          sum[y][x] += window[MARGIN - RADIUS + x + s] * c_filter[r * TAPS + s];
    }
  }
#pragma unroll
  for (int y = 0; y < ROWS; ++y)
#pragma unroll
    for (int x = 0; x < COLS; x += 4)
      if (first_row + y < height)
        store_quad<WIDE>(&sum[y][x], &out[(first_row + y) * width + first_col] + x, first_col + x,
                         width);
}

extern "C" __global__ void conv2d_registers(const float* in, const float* unused, float* out,
                                            int height, int width) {
  const int first_row = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
  const int first_col = (blockIdx.x * blockDim.x + threadIdx.x) * COLS;
  if (first_row >= height || first_col >= width) return;
  // Every row starts on a 16-byte boundary only if the first does and the width divides by 4.
  const bool wide = WIDE_LOADS && width % 4 == 0 && is_aligned(in) && is_aligned(out);
  // From 7 x 7 on, instructions are scarce enough to skip the tests in blocks that need none.
  const int rows = blockDim.y * ROWS, top = blockIdx.y * rows;
  const int cols = blockDim.x * COLS, left = blockIdx.x * cols;
  const bool no_ghosts = top >= RADIUS && top + rows + RADIUS <= height &&
                         left >= MARGIN && left + cols + MARGIN <= width;
  if (wide && RADIUS >= 3 && no_ghosts)
    convolve_patch<true, false>(in, out, first_row, first_col, height, width);
  else if (wide)
    convolve_patch<true, true>(in, out, first_row, first_col, height, width);
  else
    convolve_patch<false, true>(in, out, first_row, first_col, height, width);
}

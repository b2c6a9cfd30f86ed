// Each thread computes COLS neighbouring outputs from a window that it keeps in registers.
#include "../quad.cuh"
#ifndef RADIUS
#define RADIUS 2
#endif
#ifndef COLS
#define COLS 8  // a multiple of 4
#endif
#define TAPS (2 * RADIUS + 1)
#define MARGIN ((RADIUS + 3) / 4 * 4)  // the halo, rounded up to whole quads

__constant__ float c_filter[TAPS];

template <bool WIDE>
__device__ void convolve_run(const float* in, float* out, int first_out, int n) {
  const float* from = in + (first_out - MARGIN);
  float window[MARGIN + COLS + MARGIN];
#pragma unroll
  for (int i = 0; i < MARGIN + COLS + MARGIN; i += 4)
    load_quad<WIDE>(&window[i], from + i, first_out - MARGIN + i, n);

  float sum[COLS] = {};
#pragma unroll
  for (int tap = 0; tap < TAPS; ++tap)
#pragma unroll
    for (int x = 0; x < COLS; ++x) sum[x] += window[MARGIN - RADIUS + x + tap] * c_filter[tap];

#pragma unroll
  for (int x = 0; x < COLS; x += 4)
    store_quad<WIDE>(&sum[x], out + first_out + x, first_out + x, n);
}

extern "C" __global__ void conv1d_registers(const float* in, const float* unused, float* out,
                                            int n) {
  const int first_out = (blockIdx.x * blockDim.x + threadIdx.x) * COLS;
  if (first_out >= n) return;
  // The last quad may be ragged, so threads that come near it go one float at a time.
  if (is_aligned(in) && is_aligned(out) && first_out + COLS + MARGIN <= n)
    convolve_run<true>(in, out, first_out, n);
  else
    convolve_run<false>(in, out, first_out, n);
}

// For short sums, as in a network's first layer: a thread keeps the whole window of COPIES pixels
// in registers and runs FILTERS filters past it, so nearly all its traffic is the output.
#include "matrix.cuh"
#ifndef COPIES
#define COPIES 2
#endif
#ifndef FILTERS
#define FILTERS 32
#endif
#ifndef THREADS
#define THREADS 128
#endif
constexpr int QUADS = cover(TERMS, 4);

extern "C" __global__ void __launch_bounds__(THREADS)
layer_window(const real* in, const real* filter, real* out, Layer) {
  constexpr int down = cover(GROUP_FILTERS, FILTERS), across = cover(PIXELS, COPIES * THREADS);
  __shared__ Quad weights[FILTERS][QUADS];
  const int group = blockIdx.x / (down * across);
  const int first_k = group * GROUP_FILTERS + blockIdx.x % down * FILTERS;
  const int filters = min(FILTERS, (group + 1) * GROUP_FILTERS - first_k);
  // A warp's pixels are neighbours, so a sector that two of its stores share is completed at once.
  const int warp = blockIdx.x / down % across * (THREADS / 32) + threadIdx.x / 32;
  const int first_pixel = warp * COPIES * 32 + threadIdx.x % 32;

  // Load the windows into registers and the weights into shared memory.
  real window[COPIES][TERMS];
#pragma unroll
  for (int x = 0; x < COPIES; ++x) {
    const Patch patch(in, group, first_pixel + x * 32);
#pragma unroll
    for (int term = 0; term < TERMS; ++term) window[x][term] = patch[term];
  }
#pragma unroll
  for (int turn = 0; turn < cover(FILTERS * QUADS * 4, THREADS); ++turn) {
    const int i = turn * THREADS + threadIdx.x, f = i / (QUADS * 4), term = i % (QUADS * 4);
    if (f < filters)
      weights[f][term / 4].at[term % 4] = term < TERMS ? filter[(first_k + f) * TERMS + term] : 0;
  }
  __syncthreads();  // no thread reads the weights until all are there

#pragma unroll 2
  for (int f = 0; f < filters; ++f) {
    real sum[COPIES] = {};
#pragma unroll
    for (int i = 0; i < QUADS; ++i) {
      const Quad quad = weights[f][i];
#pragma unroll
      for (int term = 4 * i; term < min(4 * i + 4, TERMS); ++term)
#pragma unroll
        for (int x = 0; x < COPIES; ++x) sum[x] += window[x][term] * quad.at[term % 4];
    }
#pragma unroll
    for (int x = 0; x < COPIES; ++x)
      if (first_pixel + x * 32 < PIXELS)
        out[out_index(first_k, first_pixel + x * 32) + f * PLANE] = sum[x];
  }
}

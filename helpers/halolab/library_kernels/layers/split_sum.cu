// For few outputs with long sums: the WARPS warps of a block share the channels of the same
// 32 pixels and FILTERS filters, then add up their parts. Launch with 32 x WARPS threads.
#include "matrix.cuh"
#ifndef WARPS
#define WARPS 16
#endif
#ifndef FILTERS
#define FILTERS 2
#endif

extern "C" __global__ void __launch_bounds__(32 * WARPS)
layer_split_sum(const real* in, const real* filter, real* out, Layer) {
  constexpr Layer L = FIXED;
  constexpr int down = cover(GROUP_FILTERS, FILTERS), across = cover(PIXELS, 32), taps = L.R * L.S;
  __shared__ real parts[WARPS][FILTERS][32];
  const int first_k = blockIdx.x % down * FILTERS, group = blockIdx.x / (down * across);
  const int pixel = blockIdx.x / down % across * 32 + threadIdx.x;
  const real* weights = &filter[group * GROUP_FILTERS * TERMS];

  // Each warp sums every WARPS-th channel. Unrolling puts many loads in flight at once.
  real sum[FILTERS] = {};
#pragma unroll cover(32, taps)
  for (int turn = 0; turn < cover(L.channels(), WARPS); ++turn) {
    const int c = turn * WARPS + threadIdx.y;
    if (L.channels() % WARPS && c >= L.channels()) continue;
    Patch patch(in, group, pixel);
    patch.corner += L.in_at(0, c, 0, 0);
#pragma unroll taps <= 49 ? taps : 1
    for (int tap = 0; tap < taps; ++tap) {
      const real value = patch[tap];
#pragma unroll
      for (int f = 0; f < FILTERS; ++f)
        sum[f] += value * weights[min(first_k + f, GROUP_FILTERS - 1) * TERMS + c * taps + tap];
    }
  }
#pragma unroll
  for (int f = 0; f < FILTERS; ++f) parts[threadIdx.y][f][threadIdx.x] = sum[f];
  __syncthreads();  // no warp adds up the parts until all are there

  for (int f = threadIdx.y; f < FILTERS; f += WARPS) {
    real total = 0;
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) total += parts[warp][f][threadIdx.x];
    if (pixel < PIXELS && first_k + f < GROUP_FILTERS)
      out[out_index(group * GROUP_FILTERS + first_k + f, pixel)] = total;
  }
}

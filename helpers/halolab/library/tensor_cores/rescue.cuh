// Splitting fails at the top of float32's range: an infinity has no remainder, and lifted values
// may overflow. Either leaves a sum that is not finite, and such a sum is made again, slowly.
#pragma once
#include "outputs.cuh"

// Never true of sums that are not all finite.
__device__ inline bool are_finite(const Sums& sums) {
  float total[4] = {};
#pragma unroll
  for (int tile = 0; tile < TILES; ++tile)
#pragma unroll
    for (int i = 0; i < LANE_SUMS; ++i) total[i % 4] += sums[tile][i];
  return isfinite(total[0] + total[1] + total[2] + total[3]);
}

struct Terms {
  const real *in, *weights;  // as the user gave them
  int first_c, last_c;       // of a group's channels, this block's share

  __device__ float sum(const Pixel& pixel, int k) const {
    constexpr Layer L = FIXED;
    float total = 0;
#pragma unroll 1
    for (int c = first_c; c < last_c && total == total; ++c) {
      float channel = 0;
#pragma unroll 1
      for (int tap = 0; tap < TAPS; ++tap) {
        const int row = L.in_row(pixel.p, tap / L.S), col = L.in_col(pixel.q, tap % L.S);
        const float x = L.inside(row, col) ? (float)in[in_index(pixel.n, L.first_channel(k) + c, row, col)] : 0;
        channel = fmaf(x, (float)weights[weight_index(k, c, tap)], channel);
      }
      total += channel;
    }
    return total;
  }
};

// Over the outputs that store_tile gives this thread, once they are stored. Finite ones keep their bits.
__device__ inline void rescue(const Terms& terms, const Destination& to) {
  const int lane = threadIdx.x % 32;
#pragma unroll 1
  for (int eight = 0; eight < 2 * TILES; ++eight) {
    const Pixel pixel(to.first_pixel + threadIdx.x / 32 * 16 * TILES + 8 * eight + lane / 4);
#pragma unroll 1
    for (int i = 0; i < FILTERS / 4; ++i) {
      const int filter = (i / RUN * 4 + lane % 4) * RUN + i % RUN;
      if (!pixel.is_real || !to.has(filter)) continue;
      RESULT& stored = to.at(pixel)[filter * FILTER_PITCH];
      if (!isfinite((float)stored)) stored = to.finished(terms.sum(pixel, to.first_k + filter), filter);
    }
  }
}

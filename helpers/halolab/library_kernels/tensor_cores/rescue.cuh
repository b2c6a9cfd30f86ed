// Splitting fails at both ends of float32's range: an infinity has no remainder, and a tiny number's
// remainder is only held to about 2^-134. A thread whose sums may have suffered makes them again, slowly.
#pragma once
#include "outputs.cuh"

// The peaks that pack.cu found among one block's filters. A warp reads them in TURNS.
struct WeightPeaks {
  static constexpr int BLOCK_UNITS = FILTERS * FILTER_UNITS;
  static constexpr int TURNS = cover(cover(BLOCK_UNITS, PACK_THREADS) + (BLOCK_UNITS % PACK_THREADS != 0), 32);
  const float* peaks;
  unsigned first_unit;

  __device__ WeightPeaks(const real* packed, int group, int filter_block)
      : peaks((const float*)packed + FIRST_PEAK), first_unit((group * FILTER_BLOCKS + filter_block) * BLOCK_UNITS) {}
  __device__ float read(int turn) const {
    return peaks[min(first_unit / PACK_THREADS + 32 * turn + threadIdx.x % 32, (first_unit + BLOCK_UNITS - 1) / PACK_THREADS)];
  }
};

// What a remainder has lost is multiplied by the other operand, so the sums are held against the largest.
__device__ inline bool are_out_of_range(const Sums& sums, float largest_operand) {
  constexpr unsigned infinite = 255u << 23;
  const unsigned tiny = __float_as_uint(0x1p-95f * fmaxf(peak_of_warp(largest_operand), 1));
  unsigned peak = 0;
#pragma unroll
  for (int tile = 0; tile < TILES; ++tile)
#pragma unroll
    for (int i = 0; i < LANE_SUMS; ++i) peak = max(peak, __float_as_uint(sums[tile][i]) & ~(1u << 31));
  return peak >= infinite || (peak > 0 && peak < tiny);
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
        channel = multiply_add(x, weights[weight_index(k, c, tap)], channel);
      }
      total = plus(total, channel);
    }
    return total;
  }
};

// Over the outputs that store_tile gives this thread.
__device__ inline void store_plain_sums(const Terms& terms, const Destination& to) {
  const int lane = threadIdx.x % 32;
#pragma unroll 1
  for (int eight = 0; eight < 2 * TILES; ++eight) {
    const Pixel pixel(to.first_pixel + threadIdx.x / 32 * 16 * TILES + 8 * eight + lane / 4);
#pragma unroll 1
    for (int i = 0; i < FILTERS / 4; ++i) {
      const int filter = (i / RUN * 4 + lane % 4) * RUN + i % RUN;
      if (pixel.is_real && to.has(filter))
        to.at(pixel)[filter * FILTER_PITCH] = to.finished(terms.sum(pixel, to.first_k + filter), filter);
    }
  }
}

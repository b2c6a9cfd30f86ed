// A transform spreads each rounding error over its whole tile, and each infinity too. So a pixel
// that is far quieter than its tile, or not finite, is made again from its own window, slowly.
#pragma once
#include "tiles.cuh"

constexpr unsigned INFINITE = 255u << 23, QUIETER = 7 << 23;  // as bits: 2^7 times

// These are in the order of the numbers' sizes, with NaN last.
__device__ inline unsigned size_bits(float value) { return __float_as_uint(value) & ~(1u << 31); }

// One filter's output may be near zero by chance, but not those of PLANES filters at once.
struct Loudness {
  unsigned peaks[PLANES], highest = 0;  // of each plane, and of all

  __device__ Loudness(const unsigned* plane_peaks) {
#pragma unroll
    for (int i = 0; i < PLANES; ++i) peaks[i] = plane_peaks[i], highest = max(highest, peaks[i]);
  }
  __device__ bool is_finite() const { return highest < INFINITE; }
  __device__ bool can_trust(const float (&sums)[PLANES]) const {
    bool is_heard = highest == 0;
#pragma unroll
    for (int i = 0; i < PLANES; ++i) is_heard |= size_bits(sums[i]) + QUIETER > max(peaks[i], QUIETER);
    return is_heard && is_finite();
  }
};

// Which of a tile's cells are zero in every channel. Masks and padding leave wide regions of them.
struct Zeros {
  static constexpr int DOWN = GOOD_ROWS + (FIXED.R - 1) * FIXED.dilation_h;
  static constexpr int ACROSS = GOOD_COLS + (FIXED.S - 1) * FIXED.dilation_w;
  bool is_zero[DOWN * ACROSS];

  // For the whole block to do together.
  __device__ void find(const float* in, const Tile& tile, int first_c) {
    constexpr Layer L = FIXED;
#pragma unroll 1
    for (unsigned cell = threadIdx.x; cell < DOWN * ACROSS; cell += blockDim.x) {
      const int row = L.in_row(tile.p, 0) + cell / ACROSS, col = L.in_col(tile.q, 0) + cell % ACROSS;
      unsigned any = 0;
#pragma unroll 1
      for (int first = 0; first < GROUP_CHANNELS && any == 0 && L.inside(row, col); first += 16)
#pragma unroll
        for (int c = first; c < first + 16; ++c)
          if (c < GROUP_CHANNELS) any |= size_bits(in[L.in_at(tile.n, first_c + c, row, col)]);
      is_zero[cell] = any == 0;
    }
  }

  __device__ bool fill_window(int row, int col) const {
    constexpr Layer L = FIXED;
    bool all = true;
#pragma unroll 1
    for (int r = 0; r < L.R; ++r)
#pragma unroll
      for (int s = 0; s < L.S; ++s) all &= is_zero[(row + r * L.dilation_h) * ACROSS + col + s * L.dilation_w];
    return all;
  }
};

// For the filters from first_k on.
__device__ inline void add_plain_sums(float (&sums)[PLANES], const float* in, const float* weights, int n, int first_k, int p, int q) {
  constexpr Layer L = FIXED;
#pragma unroll 1
  for (int c = 0; c < GROUP_CHANNELS; ++c)
#pragma unroll 1
    for (int r = 0; r < L.R; ++r)
#pragma unroll
      for (int s = 0; s < L.S; ++s) {
        const int row = L.in_row(p, r), col = L.in_col(q, s);
        const float x = is_real(row, col) ? in[L.in_at(n, L.first_channel(first_k) + c, row, col)] : 0;
#pragma unroll
        for (int i = 0; i < PLANES; ++i) sums[i] = multiply_add(x, weights[L.filter_at(first_k + i, c, r, s)], sums[i]);
      }
}

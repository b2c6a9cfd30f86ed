// Splitting fails at the top of float32's range: an infinity has no remainder, and lifted values
// may overflow. Either leaves a sum that is not finite, and such a sum is made again, slowly.
// But a sum with a NaN among its terms is right as it is, and so costs next to nothing.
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

// A bit for each of a lane's pixels whose first sum is NaN, as all are once it has read one.
__device__ inline unsigned begin_with_nan(Sums& sums) {
  unsigned pixels = 0;
#pragma unroll
  for (int eight = 0; eight < 2 * TILES; ++eight) pixels |= (unsigned)isnan(lane_sum(sums, eight, 0)) << eight;
  return pixels;
}

// The same for those that have a NaN among a step's inputs. The warp reads them all again.
__device__ inline unsigned read_a_nan(const Readers& readers, const Unit* buffer, int tap) {
  unsigned pixels = 0;
#pragma unroll 1
  for (int slice = 0; slice < STEP_SLICES; ++slice)
#pragma unroll
    for (int tile = 0; tile < TILES; ++tile) {
      const Unit inputs = readers[tile].read(buffer, tap, slice);
#pragma unroll
      for (int i = 0; i < 4; ++i) pixels |= (unsigned)isnan(__uint_as_float(inputs.word[i])) << (2 * tile + i % 2);
    }
  pixels |= __shfl_xor_sync(~0u, pixels, 1);  // four lanes share a pixel
  return pixels | __shfl_xor_sync(~0u, pixels, 2);
}

struct Terms {
  const real *in, *weights;  // as the user gave them
  int first_c, last_c;       // of a group's channels, this block's share

  // The warp shares the terms of one pixel, for the four filters that a row of lanes has at `i`.
  // A lane gets the sum for its own, and learns whether a NaN is among those weights.
  __device__ float sum(const Pixel& pixel, const Destination& to, int i, bool& has_nan) const {
    constexpr Layer L = FIXED;
    const int lane = threadIdx.x % 32, first_filter = lane_filter(i) - lane % 4 * RUN;
    float totals[4] = {};
    bool nans[4] = {};
#pragma unroll 4
    for (unsigned term = first_c * TAPS + lane; term < last_c * TAPS; term += 32) {
      const int c = term / TAPS, tap = term % TAPS, row = L.in_row(pixel.p, tap / L.S), col = L.in_col(pixel.q, tap % L.S);
      const float x = L.inside(row, col) ? (float)in[in_index(pixel.n, L.first_channel(to.first_k) + c, row, col)] : 0;
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const float weight = weights[weight_index(to.first_k + min(first_filter + j * RUN, to.filters - 1), c, tap)];
        totals[j] = fmaf(x, weight, totals[j]), nans[j] |= isnan(weight);
      }
    }
    float own;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
#pragma unroll
      for (int apart = 16; apart > 0; apart /= 2) totals[j] += __shfl_xor_sync(~0u, totals[j], apart);
      const bool any_nan = __any_sync(~0u, nans[j]);
      if (lane % 4 == j) own = totals[j], has_nan = any_nan;
    }
    return own;
  }
};

// A bit for each of a lane's filters at one of its pixels, set if that sum is not finite.
__device__ inline unsigned long long doubts(Sums& sums, int eight) {
  unsigned long long bits = 0;
#pragma unroll
  for (int each = 0; each < 2 * TILES; ++each) {
    if (each != eight) continue;
#pragma unroll
    for (int i = 0; i < FILTERS / 4; ++i)
      bits |= (unsigned long long)!isfinite(lane_sum(sums, each, i)) << i;
  }
  return bits;
}

// For a whole warp. Registers cannot be indexed, so a new sum is offered to each of them.
__device__ inline void rescue(Sums& sums, unsigned nan_pixels, const Terms& terms, const Destination& to) {
  unsigned long long spoilt = 0;  // a lane's filters that hold a NaN
#pragma unroll 1
  for (int eight = 0; eight < 2 * TILES; ++eight) {
    const unsigned long long doubted = nan_pixels >> eight & 1 ? 0 : doubts(sums, eight);
#pragma unroll 1
    for (int i = 0; i < FILTERS / 4 && __any_sync(~0u, (doubted & ~spoilt) >> i != 0); ++i) {
      bool is_due = doubted >> i & 1 && to.has(lane_filter(i));
      while (const unsigned lanes = __ballot_sync(~0u, is_due && !(spoilt >> i & 1))) {
        const int row = (__ffs(lanes) - 1) / 4, own_row = threadIdx.x % 32 / 4;
        bool has_nan;
        const float sum = terms.sum(Pixel(to.first_pixel + lane_pixel(eight) + row - own_row), to, i, has_nan);
        spoilt |= (unsigned long long)has_nan << i;
        const int place = is_due && row == own_row ? eight * (FILTERS / 4) + i : -1;
        is_due &= row != own_row;
#pragma unroll
        for (int each = 0; each < TILES * LANE_SUMS; ++each) {
          float& old = lane_sum(sums, each / (FILTERS / 4), each % (FILTERS / 4));
          old = each == place ? sum : old;
        }
      }
    }
  }
}

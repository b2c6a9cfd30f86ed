// products.cuh for a network's first layer, with its three channels or so. The sum runs over the
// terms in the order of the weights, with no padding between taps, so inputs pass through registers.
#pragma once
#include "tiles.cuh"

constexpr int SLICES = cover(TERMS, 2 * UNIT), IN_WORD = UNIT / 4;

// Where a term's input lies, from its window's corner.
__device__ constexpr unsigned offset_of(unsigned term) {
  constexpr Layer L = FIXED;
  term = term < TERMS ? term : TERMS - 1;
  const unsigned tap = WEIGHTS_LAST ? term / L.C : term % TAPS, c = WEIGHTS_LAST ? term % L.C : term / TAPS;
  return tap / L.S * L.dilation_h * HALO_COLS + tap % L.S * L.dilation_w * L.C + c;
}

// Whether every lane's two terms of a unit are neighbours, so that one register can find both.
__device__ constexpr bool are_neighbours(int unit) {
  bool all = true;
#pragma unroll
  for (int i = 0; i < UNIT; i += 2) all &= offset_of(unit * UNIT + i + 1) == offset_of(unit * UNIT + i) + 1;
  return all;
}

struct Multiplier {
  int places[2 * SLICES][IN_WORD];  // in a patch's inputs, of this lane's terms for its upper pixel

  __device__ static unsigned term_of(int unit, int i) { return unit * UNIT + threadIdx.x % 4 * IN_WORD + i; }

  // A filter is no multiple of 16 bytes long, so the copy engine cannot bring the weights.
  __device__ Multiplier(Shared& shared, const real* weights) {
    constexpr Layer L = FIXED;
    constexpr int padded = 2 * SLICES * UNIT, together = 16;
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < FILTERS * padded; first += together * 32 * WARPS) {
      float values[together];
#pragma unroll
      for (int pass = 0; pass < 2; ++pass)
#pragma unroll
        for (int i = 0; i < together; ++i) {
          const unsigned filter = (first + i * 32 * WARPS) / padded, term = (first + i * 32 * WARPS) % padded;
          const unsigned k = Turn(0).first_k + filter;
          if (pass == 0) load_pack<1>(&values[i], weights + k * TERMS + term, k < L.K && term < TERMS);
          if (pass == 1 && filter < FILTERS)
            shared.weights[term / ROW][swizzled(filter, term % ROW)] = IN_WORD == 1 ? __uint_as_float(round_to_tf32(values[i])) : values[i];
        }
    }
    publish();
    asm volatile("bar.sync 1, %0;" ::"n"(32 * WARPS) : "memory");  // the weights are all there

    const int corner = LEAD + threadIdx.x / 32 % 4 * 2 * L.stride_h * HALO_COLS + threadIdx.x % 32 / 4 * L.stride_w * L.C;
#pragma unroll
    for (int unit = 0; unit < 2 * SLICES; ++unit)
#pragma unroll
      for (int i = 0; i < IN_WORD; ++i) {
        const bool follows = i == 1 && are_neighbours(unit);
        places[unit][i] = follows ? places[unit][0] + 1 : corner + offset_of(term_of(unit, i));
        if (!follows) asm volatile("" : "+r"(places[unit][i]));  // or it would be worked out on every turn
      }
  }

  // Past the last term the weights are zero, and so must the inputs be: one may be infinite.
  __device__ unsigned word(const real* inputs, int unit) const {
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < IN_WORD; ++i) {
      const unsigned one = IN_WORD == 1 ? ((const unsigned*)inputs)[places[unit][i]] : ((const unsigned short*)inputs)[places[unit][i]];
      if ((unit + 1) * UNIT <= TERMS || term_of(unit, i) < TERMS) bits += one << 16 * i;
    }
    return bits;
  }

  __device__ void add(Sums& sums, const Shared& shared, unsigned stage, unsigned) const {
    const real *const upper = shared.inputs[stage][threadIdx.x / 128], *const lower = upper + FIXED.stride_h * HALO_COLS;
    float* sum = sums[0];
#pragma unroll
    for (int first = 0; first < SLICES; first += 2) {
      unsigned a[2][4];
#pragma unroll
      for (int i = 0; i < 4 * min(2, SLICES - first); ++i) a[i / 4][i % 4] = word(i % 2 ? lower : upper, 2 * first + i / 2);
      begin_products();
#pragma unroll
      for (int i = 0; i < min(2, SLICES - first); ++i)
        asm volatile(WGMMA_TEXT
                     : WGMMA_UPDATES
                     : "r"(a[i][0]), "r"(a[i][1]), "r"(a[i][2]), "r"(a[i][3]),
                       "l"(descriptor_of<8>(shared.weights[(first + i) / 4], (first + i) % 4 * 2)));
      commit_products();
      await_products<1>();
    }
  }
};

// A transform spreads each rounding error over its whole tile, and each infinity too. So outputs
// that are far quieter than their tile, or not finite, are made again from their own windows, slowly.
#pragma once
#include "tiles.cuh"

// These are in the order of the numbers' sizes, with NaN last.
__device__ inline unsigned size_bits(float value) { return __float_as_uint(value) & ~(1u << 31); }

// What a block learns of each of its planes.
struct Survey {
  unsigned peak[PLANES];   // as size_bits
  unsigned faint[PLANES];  // how many outputs are faint
};

// An output is quiet at 2^-7 of its plane's peak, and faint at 2^-10. A few are so by chance, and
// their error is no worse than that of a plain sum whose terms cancel. It is not chance if a pixel
// is quiet in every plane, or if a plane has many faint outputs.
struct Judge {
  static constexpr unsigned INFINITE = 255u << 23, MANY = 8 + GOOD_ROWS * GOOD_COLS / 64;
  Survey& survey;
  unsigned quiet[PLANES], faint[PLANES], highest = 0;

  __device__ Judge(Survey& with_peaks) : survey(with_peaks) {
#pragma unroll
    for (int i = 0; i < PLANES; ++i) {
      const float peak = __uint_as_float(survey.peak[i]);
      quiet[i] = size_bits(times(peak, 0x1p-7f)), faint[i] = size_bits(times(peak, 0x1p-10f));
      highest = max(highest, survey.peak[i]);
    }
  }

  __device__ bool is_finite() const { return highest < INFINITE; }

  __device__ bool doubts_at_once(const float (&pixel)[PLANES]) const {
    bool is_quiet = highest > 0;
#pragma unroll
    for (int i = 0; i < PLANES; ++i) is_quiet &= size_bits(pixel[i]) <= quiet[i];
    return is_quiet || !is_finite();
  }

  // Returns whether that has made them many in some plane.
  __device__ bool count_faint(const float (&pixel)[PLANES]) const {
    bool are_many = false;
#pragma unroll
    for (int i = 0; i < PLANES; ++i)
      if (size_bits(pixel[i]) < faint[i]) are_many |= atomicAdd(&survey.faint[i], 1u) + 1 >= MANY;
    return are_many;
  }

  __device__ bool doubts_after_count(const float (&pixel)[PLANES]) const {
    bool doubts = doubts_at_once(pixel);
#pragma unroll
    for (int i = 0; i < PLANES; ++i) doubts |= survey.faint[i] >= MANY && size_bits(pixel[i]) <= quiet[i];
    return doubts;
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

  __device__ bool is_all_zero(int row, int col) const {
    constexpr Layer L = FIXED;
    bool all = true;
#pragma unroll 1
    for (int r = 0; r < L.R; ++r)
#pragma unroll
      for (int s = 0; s < L.S; ++s) all &= is_zero[(row + r * L.dilation_h) * ACROSS + col + s * L.dilation_w];
    return all;
  }
};

// Adds up pixel (p, q) of the filters from first_k on, in the threads that want to. The whole block
// brings the weights to where the planes were, a few channels at a time, and those are summed by
// themselves, which keeps the error down.
__device__ inline void add_plain_sums(float (&sums)[PLANES], const float* in, const float* weights, int n, int first_k,
                                      int p, int q, bool wants_to) {
  constexpr Layer L = FIXED;
  constexpr int taps = L.R * L.S, most_terms = ROWS * COLS < 200 ? ROWS * COLS : 200;
  constexpr int together = taps < most_terms ? most_terms / taps : 1;
  struct alignas(16) Term {
    float of_filter[PLANES];
  };
  Term* const terms = (Term*)Plane(0).cells;
#pragma unroll 1
  for (int first_c = 0; first_c < GROUP_CHANNELS; first_c += together) {
    const int channels = min(together, GROUP_CHANNELS - first_c);
    __syncthreads();  // everyone has read what was there
    for (unsigned i = threadIdx.x; i < channels * taps * PLANES; i += blockDim.x)
      terms[i / PLANES].of_filter[i % PLANES] = weights[L.filter_at(first_k + i % PLANES, first_c, 0, 0) + i / PLANES];
    __syncthreads();  // the weights are all there
    if (!wants_to) continue;
    float part[PLANES] = {};
#pragma unroll 1
    for (unsigned line = 0; line < channels * L.R; ++line)
#pragma unroll
      for (int s = 0; s < L.S; ++s) {
        const int c = L.first_channel(first_k) + first_c + line / L.R, row = L.in_row(p, line % L.R), col = L.in_col(q, s);
        const float x = is_real(row, col) ? in[L.in_at(n, c, row, col)] : 0;
        const Term term = terms[line * L.S + s];
#pragma unroll
        for (int i = 0; i < PLANES; ++i) part[i] = multiply_add(x, term.of_filter[i], part[i]);
      }
#pragma unroll
    for (int i = 0; i < PLANES; ++i) sums[i] = plus(sums[i], part[i]);
  }
}

// From spectra back to outputs. A block takes one tile of PLANES filters.
#include "rescue.cuh"

constexpr float SCALE = 1.0 / (4 * ROWS * COLS);  // undoes what all three transforms have gained

__device__ inline void restore_column(const Plane& plane, int col, const Complex* spectra) {
  Complex spectrum[ROWS], column[ROWS];
#pragma unroll
  for (int row = 0; row < ROWS; ++row)
    spectrum[row] = spectra[(row * HALF_COLS + col) * FIXED.groups * TILES * FILTER_PITCH];
  fft<ROWS>(spectrum, column);
#pragma unroll
  for (int row = 0; row < ROWS; ++row) plane.at(row, col) = column[(ROWS - row) % ROWS];
}

// Two real rows as one complex row. Returns their peak.
__device__ inline unsigned restore_rows(const Plane& plane, int upper, int lower) {
  Complex spectrum[COLS], both[COLS];
#pragma unroll
  for (int col = 0; col < HALF_COLS; ++col) {
    const Complex a = plane.at(upper, col), b = plane.at(lower, col);
    spectrum[(COLS - col) % COLS] = {plus(a.re, b.im), minus(b.re, a.im)};
    spectrum[col] = plus_i_times(a, b);
  }
  fft<COLS>(spectrum, both);
  unsigned peak = 0;
#pragma unroll
  for (int col = 0; col < COLS; col += 2) {
    const Complex left = times(both[(COLS - col) % COLS], SCALE), right = times(both[COLS - col - 1], SCALE);
    plane.at(upper, col / 2) = {left.re, right.re}, plane.at(lower, col / 2) = {left.im, right.im};
    peak = max(peak, max(max(size_bits(left.re), size_bits(right.re)), max(size_bits(left.im), size_bits(right.im))));
  }
  return peak;
}

// Calls job(outputs, row, col) for this thread's share of a tile's pixels.
template <typename Job>
__device__ inline void share_pixels(const Tile& tile, Job job) {
#pragma unroll 1
  for (unsigned cell = threadIdx.x; cell < GOOD_ROWS * GOOD_COLS; cell += THREADS) {
    const int row = cell / GOOD_COLS, col = cell % GOOD_COLS;
    if (tile.p + row >= FIXED.P || tile.q + col >= FIXED.Q) continue;
    float pixel[PLANES];
#pragma unroll
    for (int i = 0; i < PLANES; ++i) pixel[i] = Plane(i).real_at(row, col);
    job(pixel, row, col);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
fourier_back(const float* output_spectra, const float* in, const float* weights, float* out AND_BIAS) {
  __shared__ Survey survey;
  __shared__ Zeros zeros;
  constexpr Layer L = FIXED;
  constexpr int filter_blocks = FILTER_PITCH / PLANES;
  const int index = blockIdx.x / filter_blocks % TILES, group = blockIdx.x / (filter_blocks * TILES);
  // The last block reaches back, since judging a pixel takes PLANES real filters.
  const int first_own = blockIdx.x % filter_blocks * PLANES;
  const int first = GROUP_FILTERS % PLANES == 0 ? first_own : min(first_own, GROUP_FILTERS - PLANES);

  const int mine = threadIdx.x % PLANES, line = threadIdx.x / PLANES;  // first a column, then two rows
  const Complex* const spectra = (const Complex*)output_spectra + (group * TILES + index) * FILTER_PITCH + first + mine;
  if (line == 0) survey.peak[mine] = survey.faint[mine] = 0;
  if (line < HALF_COLS) restore_column(Plane(mine), line, spectra);
  __syncthreads();  // a row needs every column
  if (line < ROWS / 2) atomicMax(&survey.peak[mine], restore_rows(Plane(mine), line, line + ROWS / 2));
  __syncthreads();  // the outputs and their peaks are all there

  const Tile tile(index);
  const int first_k = group * GROUP_FILTERS + first;
  auto store = [&](const float (&pixel)[PLANES], int row, int col) {
#pragma unroll
    for (int i = 0; i < PLANES; ++i)
      if (first + i >= first_own) out[L.out_at(tile.n, first_k + i, tile.p + row, tile.q + col)] = plus(pixel[i], BIAS(first_k + i));
  };
  const Judge judge(survey);
  bool has_doubts = false;
  share_pixels(tile, [&](const float (&pixel)[PLANES], int row, int col) {
    store(pixel, row, col);
    has_doubts |= judge.count_faint(pixel);
    has_doubts |= judge.doubts_at_once(pixel);
  });
  if (!__syncthreads_or(has_doubts)) return;

  // Windows of zeros are quickly put right, and say nothing against the rest.
  if (line == 0) survey.faint[mine] = 0;
  zeros.find(in, tile, group * GROUP_CHANNELS);
  __syncthreads();  // a window has cells that other threads looked at
  auto is_zero = [&](int row, int col) { return judge.is_finite() && zeros.is_all_zero(row, col); };
  share_pixels(tile, [&](const float (&pixel)[PLANES], int row, int col) {
    if (is_zero(row, col))
      store({}, row, col);
    else
      judge.count_faint(pixel);
  });
  __syncthreads();  // the counts are complete

  static_assert(GOOD_ROWS * GOOD_COLS <= 32 * THREADS);
  unsigned doubted = 0;  // a bit for each of this thread's pixels
  share_pixels(tile, [&](const float (&pixel)[PLANES], int row, int col) {
    if (judge.doubts_after_count(pixel) && !is_zero(row, col)) doubted |= 1u << (row * GOOD_COLS + col) / THREADS;
  });
#pragma unroll 1
  for (unsigned cell = threadIdx.x; __syncthreads_or(doubted != 0); cell += THREADS, doubted >>= 1) {
    const int row = cell / GOOD_COLS, col = cell % GOOD_COLS;
    float sums[PLANES] = {};
    add_plain_sums(sums, in, weights, tile.n, first_k, tile.p + row, tile.q + col, doubted % 2);
    if (doubted % 2) store(sums, row, col);
  }
}

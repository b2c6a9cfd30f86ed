// The spectra of the input's tiles and of the filters. A block takes one channel of PLANES of them.
#include "tiles.cuh"

// Only the first LIVE_ROWS x LIVE_COLS cells of a plane are loaded. The others are zero.
struct Inputs {
  static constexpr int PITCH = TILE_PITCH, LIVE_ROWS = ROWS, LIVE_COLS = COLS;

  __device__ static void load(float* to, const float* in, int c, int index, int tile_row, int tile_col) {
    constexpr Layer L = FIXED;
    const Tile tile(index);
    const int row = L.in_row(tile.p, 0) + tile_row, col = L.in_col(tile.q, 0) + tile_col;
    start_copy(to, in + L.in_at(tile.n, c, row, col), tile.n < L.N && L.inside(row, col));
  }
};

struct Filters {
  static constexpr int PITCH = FILTER_PITCH;
  static constexpr int LIVE_ROWS = cover((FIXED.R - 1) * FIXED.dilation_h + 1, 2) * 2;
  static constexpr int LIVE_COLS = cover((FIXED.S - 1) * FIXED.dilation_w + 1, 2) * 2;

  __device__ static void load(float* to, const float* weights, int c, int filter, int row, int col) {
    constexpr Layer L = FIXED;
    const int k = c / GROUP_CHANNELS * GROUP_FILTERS + filter, r = row / L.dilation_h, s = col / L.dilation_w;
    const bool is_tap = r < L.R && s < L.S && row % L.dilation_h == 0 && col % L.dilation_w == 0;
    start_copy(to, weights + L.filter_at(k, c % GROUP_CHANNELS, r, s), is_tap && filter < GROUP_FILTERS);
  }
};

// Two real rows are transformed as one complex row, and symmetry parts them again, twice too large.
template <int LIVE_COLS>
__device__ inline void transform_rows(const Plane& plane, int upper, int lower) {
  Complex both[COLS] = {}, spectrum[COLS];
#pragma unroll
  for (int col = 0; col < LIVE_COLS; col += 2) {
    const Complex a = plane.at(upper, col / 2), b = plane.at(lower, col / 2);
    both[col] = {a.re, b.re}, both[col + 1] = {a.im, b.im};
  }
  fft<COLS>(both, spectrum);
#pragma unroll
  for (int col = 0; col < HALF_COLS; ++col) {
    const Complex here = spectrum[col], mirrored = spectrum[(COLS - col) % COLS];
    plane.at(upper, col) = {plus(here.re, mirrored.re), minus(here.im, mirrored.im)};
    plane.at(lower, col) = {plus(here.im, mirrored.im), minus(mirrored.re, here.re)};
  }
}

template <typename Kind>
__device__ inline void transform(const float* from, Complex* spectra, unsigned block) {
  constexpr int rows = Kind::LIVE_ROWS, cols = Kind::LIVE_COLS;
  const int c = block / (Kind::PITCH / PLANES), first = block % (Kind::PITCH / PLANES) * PLANES;
  constexpr int team = 4 * rows * cols <= THREADS ? THREADS / PLANES : THREADS;  // that loads a plane
#pragma unroll 2
  for (int plane = threadIdx.x / team; plane < PLANES; plane += THREADS / team)
#pragma unroll
    for (int turn = 0; turn < cover(rows * cols, team); ++turn)
      if (const unsigned cell = turn * team + threadIdx.x % team; cell < rows * cols)
        Kind::load(&Plane(plane).real_at(cell / cols, cell % cols), from, c, first + plane, cell / cols, cell % cols);
  commit_copies();
  await_copies<0>();
  __syncthreads();  // the planes are loaded

  const Plane plane(threadIdx.x % PLANES);
  const int line = threadIdx.x / PLANES;  // first two rows, then a column
  if (line < rows / 2) transform_rows<cols>(plane, line, line + rows / 2);
  __syncthreads();  // a column needs every row

  if (line >= HALF_COLS) return;
  Complex column[ROWS] = {}, spectrum[ROWS];
#pragma unroll
  for (int row = 0; row < rows; ++row) column[row] = plane.at(row, line);
  fft<ROWS>(column, spectrum);
  spectra += (line * FIXED.C + c) * Kind::PITCH + first + threadIdx.x % PLANES;
#pragma unroll
  for (int row = 0; row < ROWS; ++row) spectra[row * HALF_COLS * FIXED.C * Kind::PITCH] = spectrum[row];
}

extern "C" __global__ void __launch_bounds__(THREADS)
fourier_forward(const float* in, const float* weights, float* input_spectra, float* filter_spectra) {
  constexpr int input_blocks = FIXED.C * TILE_PITCH / PLANES;
  if (blockIdx.x < input_blocks)
    transform<Inputs>(in, (Complex*)input_spectra, blockIdx.x);
  else
    transform<Filters>(weights, (Complex*)filter_spectra, blockIdx.x - input_blocks);
}

// The layer in the spectrum: for each frequency and group, a product of complex matrices over the
// channels. A block makes BLOCK_TILES x BLOCK_FILTERS sums, and a thread 4 x 8 of them.
#include "tiles.cuh"

constexpr int TILE_LANES = BLOCK_TILES / 4, FILTER_LANES = BLOCK_FILTERS / 8, LANES = TILE_LANES * FILTER_LANES;
constexpr int STEP = 8, STEPS = cover(GROUP_CHANNELS, STEP), STAGES = 3;  // STEP counts channels

struct alignas(16) Two {
  Complex value[2];
};

// One step's channels of one operand. `from` is the block's first number in its first channel.
template <int WIDTH, int PITCH>
__device__ inline void load(Two (&stage)[STEP][WIDTH / 2], const Complex* from, int step, int first) {
#pragma unroll
  for (int turn = 0; turn < cover(STEP * WIDTH / 2, LANES); ++turn) {
    const unsigned i = turn * LANES + threadIdx.x, row = i / (WIDTH / 2), two = i % (WIDTH / 2);
    const int c = step * STEP + row;
    const bool has_channel = GROUP_CHANNELS % STEP == 0 || c < GROUP_CHANNELS;
    const bool has_two = PITCH % WIDTH == 0 || first + 2 * two < PITCH;
    if (row < STEP) start_copy(&stage[row][two], from + c * PITCH + 2 * two, has_channel && has_two);
  }
}

// A filter that is not flipped has the conjugate of its spectrum.
__device__ inline void add_product(Complex& sum, Complex x, Complex weight) {
  sum.re = multiply_add(x.im, weight.im, multiply_add(x.re, weight.re, sum.re));
  sum.im = multiply_subtract(x.re, weight.im, multiply_add(x.im, weight.re, sum.im));
}

extern "C" __global__ void __launch_bounds__(LANES, 512 / LANES)
fourier_layer(const float* input_spectra, const float* filter_spectra, float* output_spectra) {
  __shared__ Two inputs[STAGES][STEP][BLOCK_TILES / 2], filters[STAGES][STEP][BLOCK_FILTERS / 2];
  constexpr int filter_blocks = cover(GROUP_FILTERS, BLOCK_FILTERS), tile_blocks = cover(TILES, BLOCK_TILES);
  const int first_filter = blockIdx.x % filter_blocks * BLOCK_FILTERS;
  const int first_tile = blockIdx.x / filter_blocks % tile_blocks * BLOCK_TILES;
  const int matrix = blockIdx.x / (filter_blocks * tile_blocks);
  const Complex* const from_inputs = (const Complex*)input_spectra + matrix * GROUP_CHANNELS * TILE_PITCH + first_tile;
  const Complex* const from_filters = (const Complex*)filter_spectra + matrix * GROUP_CHANNELS * FILTER_PITCH + first_filter;
  auto fetch = [&](int step) {
    if (step < STEPS) {
      load<BLOCK_TILES, TILE_PITCH>(inputs[step % STAGES], from_inputs, step, first_tile);
      load<BLOCK_FILTERS, FILTER_PITCH>(filters[step % STAGES], from_filters, step, first_filter);
    }
    commit_copies();
  };
  for (int step = 0; step < STAGES - 1; ++step) fetch(step);

  const int tile_lane = threadIdx.x / FILTER_LANES, filter_lane = threadIdx.x % FILTER_LANES;
  Two sums[4][4] = {};
#pragma unroll 1
  for (unsigned step = 0; step < STEPS; ++step) {
    await_copies<STAGES - 2>();
    __syncthreads();  // this step's numbers are all there, and the last step's may be overwritten
    fetch(step + STAGES - 1);
#pragma unroll
    for (int c = 0; c < STEP; ++c) {
      const Two x[2] = {inputs[step % STAGES][c][tile_lane], inputs[step % STAGES][c][TILE_LANES + tile_lane]};
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const Two weights = filters[step % STAGES][c][j * FILTER_LANES + filter_lane];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          add_product(sums[i][j].value[0], x[i / 2].value[i % 2], weights.value[0]);
          add_product(sums[i][j].value[1], x[i / 2].value[i % 2], weights.value[1]);
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < 4; ++i)
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const int tile = first_tile + 2 * (i / 2 * TILE_LANES + tile_lane) + i % 2;
      const int filter = first_filter + 2 * (j * FILTER_LANES + filter_lane);
      if (tile < TILES && filter < FILTER_PITCH)
        ((Two*)output_spectra)[((matrix * TILES + tile) * FILTER_PITCH + filter) / 2] = sums[i][j];
    }
}

// Sixteen matrix products side by side, one for each of Winograd's products. A block takes 64
// filters and TILES tiles of 2 x 2 outputs; a thread keeps 8 filters x 16 tiles of one product.
#include "winograd.cuh"
#ifndef TILES
#define TILES 16  // 16 or 32
#endif
constexpr int AHEAD = 4;  // how many channels early a thread asks for its weights
constexpr int THREADS = STEP * TILES;

// With dilation d, a tile's outputs are d apart and d tiles interleave.
constexpr int DOWN = cover(FIXED.P, 2 * FIXED.dilation_h) * FIXED.dilation_h;
constexpr int ACROSS = cover(FIXED.Q, 2 * FIXED.dilation_w) * FIXED.dilation_w;
constexpr int K_BLOCKS = cover(FIXED.K, BLOCK_K),
              TILE_BLOCKS = cover(FIXED.N * DOWN * ACROSS, TILES);
constexpr int PART_STEPS = cover(STEPS, PARTS);
__device__ inline int first_output(int tile, int d) { return tile / d * 2 * d + tile % d; }

union alignas(16) Shared {
  real inputs[2][STEP][16][TILES];  // while multiplying: two steps of transformed inputs
  real sums[16][16][TILES + 4];     // afterwards: [product][filter][tile], 16 filters at a time
};

__device__ inline void fetch_cells(real (&cells)[4][4], const real* in, int n, int c, int p,
                                   int q) {
  constexpr Layer L = FIXED;
  const real* corner = in + L.in_at(n, c, L.in_row(p, 0), L.in_col(q, 0));
#pragma unroll
  for (int y = 0; y < 4; ++y)
#pragma unroll
    for (int x = 0; x < 4; ++x) {
      const bool exists = n < L.N && c < L.C && L.inside(L.in_row(p, y), L.in_col(q, x));
      cells[y][x] = exists ? corner[y * L.dilation_h * L.W + x * L.dilation_w] : 0;
    }
}

__device__ inline void stage_cells(real (&inputs)[16][TILES], const real (&cells)[4][4]) {
  Quad cols[4];
#pragma unroll
  for (int x = 0; x < 4; ++x)
    cols[x] = transform_input(cells[0][x], cells[1][x], cells[2][x], cells[3][x]);
#pragma unroll
  for (int y = 0; y < 4; ++y) {
    const Quad row = transform_input(cols[0].at[y], cols[1].at[y], cols[2].at[y], cols[3].at[y]);
#pragma unroll
    for (int x = 0; x < 4; ++x) inputs[4 * y + x][threadIdx.x % TILES] = row.at[x];
  }
}

__device__ inline void write_tile(real* out, const Shared& shared, int slot, int part, int k, int n,
                                  int p, int q) {
  constexpr Layer L = FIXED;
  real m[16];
#pragma unroll
  for (int product = 0; product < 16; ++product)
    m[product] = shared.sums[product][slot][threadIdx.x % TILES];
#pragma unroll
  for (int y = 0; y < 2; ++y) {
    real row[4];
#pragma unroll
    for (int x = 0; x < 4; ++x) row[x] = transform_back(y, m[x], m[4 + x], m[8 + x], m[12 + x]);
#pragma unroll
    for (int x = 0; x < 2; ++x) {
      const int out_p = p + y * L.dilation_h, out_q = q + x * L.dilation_w;
      const int index = PARTS == 1 ? L.out_at(n, k, out_p, out_q)
                                   : part_index(part, k, n * PLANE + out_p * L.Q + out_q);
      if (n < L.N && k < L.K && out_p < L.P && out_q < L.Q)
        out[index] = transform_back(x, row[0], row[1], row[2], row[3]);
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
layer_winograd(const real* in, const real* transformed, real* out, Layer) {
  __shared__ Shared shared;
  const int first_k = blockIdx.x % K_BLOCKS * BLOCK_K, part = blockIdx.x / (K_BLOCKS * TILE_BLOCKS);
  const int first_c = part * PART_STEPS * STEP,
            end_c = min(first_c + PART_STEPS * STEP, STEPS * STEP);

  // For loading and storing, a thread has one tile and one of 8 channels or filters.
  const int tile = blockIdx.x / K_BLOCKS % TILE_BLOCKS * TILES + threadIdx.x % TILES,
            own = threadIdx.x / TILES;
  const int n = tile / (DOWN * ACROSS);
  const int p = first_output(tile / ACROSS % DOWN, FIXED.dilation_h),
            q = first_output(tile % ACROSS, FIXED.dilation_w);
  // For multiplying, it has one product, two quads of filters and 16 tiles.
  const int product = threadIdx.x / (TILES / 2), k_quad = threadIdx.x % 8;
  const int first_tile = threadIdx.x / 8 % (TILES / 16) * 16;

  // Few threads share a weight, so weights go straight to registers, AHEAD channels early.
  Quad weights[AHEAD][2];
  const auto fetch_weights = [&](int slot, int c) {
    const Quad* quads = (const Quad*)&transformed[transformed_at(first_k, c, product)];
    weights[slot][0] = quads[k_quad], weights[slot][1] = quads[8 + k_quad];
  };
#pragma unroll
  for (int c = 0; c < AHEAD; ++c) fetch_weights(c, first_c + c);
  real cells[4][4], sums[8][16] = {};
  fetch_cells(cells, in, n, first_c + own, p, q);

#pragma unroll 1
  for (int step_c = first_c, turn = 0; step_c < end_c; step_c += STEP, turn ^= 1) {
    stage_cells(shared.inputs[turn][own], cells);
    __syncthreads();  // this step's inputs are there, and no one still reads the last step's
    const int next_c = min(step_c + STEP, end_c - STEP);  // the last step fetches itself again
    fetch_cells(cells, in, n, next_c + own, p, q);
#pragma unroll
    for (int c = 0; c < STEP; ++c) {
#pragma unroll
      for (int x = 0; x < 16; x += 4) {
        const Quad values = (const Quad&)shared.inputs[turn][c][product][first_tile + x];
#pragma unroll
        for (int y = 0; y < 8; ++y)
#pragma unroll
          for (int i = 0; i < 4; ++i)
            sums[y][x + i] += weights[c % AHEAD][y / 4].at[y % 4] * values.at[i];
      }
      fetch_weights(c % AHEAD, (c + AHEAD < STEP ? step_c : next_c) + (c + AHEAD) % STEP);
    }
  }

  // The 16 sums of a tile are in 16 threads. They meet in shared memory, 16 filters at a time.
#pragma unroll
  for (int y = 0; y < 4; ++y) {
    __syncthreads();  // everyone has finished with what shared memory held before
#pragma unroll
    for (int half = 0; half < 2; ++half)
#pragma unroll
      for (int x = 0; x < 16; x += 4) {
        const real* four = &sums[4 * half + y][x];
        (Quad&)shared.sums[product][8 * half + k_quad][first_tile + x] = {four[0], four[1], four[2],
                                                                          four[3]};
      }
    __syncthreads();  // all 16 products of these filters are there
#pragma unroll
    for (int slot = 0; slot < 16; slot += 8)
      write_tile(out, shared, slot + own, part, first_k + 4 * (slot + own) + y, n, p, q);
  }
}

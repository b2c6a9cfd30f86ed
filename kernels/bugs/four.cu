// Suspect four, for 3 x 3 filters at stride 1 or 2. Blocks are TILE x TILE; grid.z is N * K.
#include "../nchw/layer.cuh"
#define TILE 16

extern "C" __global__ void layer(const float* in, const float* filter, float* out, Layer L) {
  __shared__ float tile[TILE + 2][TILE + 2];
  const int first_p = blockIdx.y * TILE, p = first_p + threadIdx.y, n = blockIdx.z / L.K;
  const int first_q = blockIdx.x * TILE, q = first_q + threadIdx.x, k = blockIdx.z % L.K;

  float sum = 0.0f;
  for (int c = 0; c < L.C; ++c) {
    for (int y = threadIdx.y; y < TILE + 2; y += TILE)
      for (int x = threadIdx.x; x < TILE + 2; x += TILE) {
        const int row = L.in_row(first_p, y), col = L.in_col(first_q, x);
        tile[y][x] = L.inside(row, col) ? in[L.in_at(n, c, row, col)] : 0.0f;
      }
    __syncthreads();
    for (int r = 0; r < 3; ++r)
      for (int s = 0; s < 3; ++s)
        sum += tile[threadIdx.y + r][threadIdx.x + s] * filter[L.filter_at(k, c, r, s)];
    __syncthreads();
  }
  if (p < L.P && q < L.Q) out[L.out_at(n, k, p, q)] = sum;
}

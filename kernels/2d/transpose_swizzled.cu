// Transpose through a 32 x 32 tile whose cell (row, col) is kept in column col ^ row.
// Launch with 32 x 8 threads.
extern "C" __global__ void transpose_swizzled(const float* in, float* out, int height, int width) {
  __shared__ float tile[32][32];
  const int first_row = blockIdx.y * 32, first_col = blockIdx.x * 32, lane = threadIdx.x;

  // A warp reads a row of the input into a row of the tile.
#pragma unroll
  for (int step = 0; step < 32; step += 8) {
    const int row = step + threadIdx.y;
    if (first_row + row < height && first_col + lane < width)
      tile[row][lane ^ row] = in[(first_row + row) * width + first_col + lane];
  }
  __syncthreads();  // a column holds cells that eight different warps wrote

  // A warp writes a column of the tile to a row of the output.
#pragma unroll
  for (int step = 0; step < 32; step += 8) {
    const int col = step + threadIdx.y;
    if (first_col + col < width && first_row + lane < height)
      out[(first_col + col) * height + first_row + lane] = tile[lane][col ^ lane];
  }
}

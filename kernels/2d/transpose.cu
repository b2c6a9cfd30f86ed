// Transpose through a 32 x 32 tile. Launch with 32 x 8 threads.
#ifndef PAD
#define PAD 1  // unused cells at the end of each row of the tile
#endif

extern "C" __global__ void transpose(const float* in, float* out, int height, int width) {
  __shared__ float tile[32][32 + PAD];
  const int first_row = blockIdx.y * 32, first_col = blockIdx.x * 32, lane = threadIdx.x;

  // A warp reads a row of the input into a row of the tile.
#pragma unroll
  for (int step = 0; step < 32; step += 8) {
    const int row = step + threadIdx.y;
    if (first_row + row < height && first_col + lane < width)
      tile[row][lane] = in[(first_row + row) * width + first_col + lane];
  }
  __syncthreads();  // a column holds cells that eight different warps wrote

  // A warp writes a column of the tile to a row of the output.
#pragma unroll
  for (int step = 0; step < 32; step += 8) {
    const int col = step + threadIdx.y;
    if (first_col + col < width && first_row + lane < height)
      out[(first_col + col) * height + first_row + lane] = tile[lane][col];
  }
}

// Transpose through a tile. Launched with 32 x 32 threads; grid.x covers the width of `in`.
// Budget: one wavefront per shared request, with global loads and stores still coalesced.
extern "C" __global__ void transpose(const float* in, float* out, int height, int width) {
  const int first_row = blockIdx.y * 32, first_col = blockIdx.x * 32;
  const int x = threadIdx.x, y = threadIdx.y;

  // This is right, but one of its two shared accesses has a 32-way conflict.
  __shared__ float tile[32 * 32];
  if (first_row + y < height && first_col + x < width)
    tile[y * 32 + x] = in[(first_row + y) * width + first_col + x];
  __syncthreads();  // the tile is full
  if (first_col + y < width && first_row + x < height)
    out[(first_col + y) * height + first_row + x] = tile[x * 32 + y];
}

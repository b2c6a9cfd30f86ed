// 2D convolution through a tile with a halo. Ghost cells are zero.
// Launched with TILE x TILE threads a block; grid.x covers the width and grid.y the height.
// Budget: 1.6 loads from `in` per output.
#define RADIUS 2
#define TAPS (2 * RADIUS + 1)
#define TILE 16
#define IN_TILE (TILE + 2 * RADIUS)

extern "C" __global__ void convolve(const float* in, const float* filter, float* out,
                                    int height, int width) {
  const int out_row = blockIdx.y * TILE + threadIdx.y;
  const int out_col = blockIdx.x * TILE + threadIdx.x;
  __shared__ float tile[IN_TILE][IN_TILE];
  for (int tile_row = threadIdx.y; tile_row < IN_TILE; tile_row += TILE)
    for (int tile_col = threadIdx.x; tile_col < IN_TILE; tile_col += TILE) {
      const int in_row = blockIdx.y * TILE - RADIUS + tile_row;
      const int in_col = blockIdx.x * TILE - RADIUS + tile_col;
      const bool inside = in_row >= 0 && in_row < height && in_col >= 0 && in_col < width;
      tile[tile_row][tile_col] = inside ? in[in_row * width + in_col] : 0.0f;
    }
  __syncthreads();  // the tile is full

  if (out_row >= height || out_col >= width) return;
  float sum = 0.0f;
  for (int r = 0; r < TAPS; ++r)
    for (int s = 0; s < TAPS; ++s)
      sum += tile[threadIdx.y + r][threadIdx.x + s] * filter[r * TAPS + s];
  out[out_row * width + out_col] = sum;
}

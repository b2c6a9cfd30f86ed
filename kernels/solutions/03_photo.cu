// Filter a colour photograph. `in` and `out` are (height, width, 3), red, green and blue side by
// side, and each colour is filtered alone. A ghost cell repeats the nearest real pixel.
// Launched with TILE x TILE threads a block; grid.x covers the width and grid.y the height.
// Budget: 1.6 loads from `in` per output value.
#define RADIUS 2
#define TAPS (2 * RADIUS + 1)
#define TILE 16
#define IN_TILE (TILE + 2 * RADIUS)

extern "C" __global__ void convolve(const float* in, const float* filter, float* out,
                                    int height, int width) {
  const int out_row = blockIdx.y * TILE + threadIdx.y;
  const int out_col = blockIdx.x * TILE + threadIdx.x;
  __shared__ float tile[IN_TILE][IN_TILE][3];
  for (int cell = threadIdx.y * TILE + threadIdx.x; cell < IN_TILE * IN_TILE * 3;
       cell += TILE * TILE) {
    const int colour = cell % 3, tile_col = cell / 3 % IN_TILE, tile_row = cell / 3 / IN_TILE;
    const int in_row = min(max((int)blockIdx.y * TILE - RADIUS + tile_row, 0), height - 1);
    const int in_col = min(max((int)blockIdx.x * TILE - RADIUS + tile_col, 0), width - 1);
    tile[tile_row][tile_col][colour] = in[(in_row * width + in_col) * 3 + colour];
  }
  __syncthreads();  // the tile is full

  if (out_row >= height || out_col >= width) return;
  for (int colour = 0; colour < 3; ++colour) {
    float sum = 0.0f;
    for (int r = 0; r < TAPS; ++r)
      for (int s = 0; s < TAPS; ++s)
        sum += tile[threadIdx.y + r][threadIdx.x + s][colour] * filter[r * TAPS + s];
    out[(out_row * width + out_col) * 3 + colour] = sum;
  }
}

// Suspect two. Launched with TILE x TILE threads.
#define RADIUS 1
#define TILE 16

__device__ float cell(const float* in, int row, int col, int height, int width) {
  return (row >= 0 && row < height && col >= 0 && col < width) ? in[row * width + col] : 0.0f;
}

extern "C" __global__ void convolve(const float* in, const float* filter, float* out,
                                    int height, int width) {
  __shared__ float tile[TILE + 2 * RADIUS][TILE + 2 * RADIUS];
  const int y = threadIdx.y + RADIUS, row = blockIdx.y * TILE + threadIdx.y;
  const int x = threadIdx.x + RADIUS, col = blockIdx.x * TILE + threadIdx.x;

  tile[y][x] = cell(in, row, col, height, width);
  if (threadIdx.y < RADIUS) {  // above and below
    tile[y - RADIUS][x] = cell(in, row - RADIUS, col, height, width);
    tile[y + TILE][x] = cell(in, row + TILE, col, height, width);
  }
  if (threadIdx.x < RADIUS) {  // left and right
    tile[y][x - RADIUS] = cell(in, row, col - RADIUS, height, width);
    tile[y][x + TILE] = cell(in, row, col + TILE, height, width);
  }
  __syncthreads();

  if (row >= height || col >= width) return;
  float sum = 0.0f;
  for (int r = -RADIUS; r <= RADIUS; ++r)
    for (int s = -RADIUS; s <= RADIUS; ++s)
      sum += tile[y + r][x + s] * filter[(r + RADIUS) * (2 * RADIUS + 1) + s + RADIUS];
  out[row * width + col] = sum;
}

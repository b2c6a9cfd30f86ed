// Suspect one. Launched with TILE x TILE threads.
#define RADIUS 1
#define TILE 16

extern "C" __global__ void convolve(const float* in, const float* filter, float* out,
                                    int height, int width) {
  const int row = blockIdx.y * TILE + threadIdx.y, col = blockIdx.x * TILE + threadIdx.x;
  if (row >= height || col >= width) return;
  float sum = 0.0f;
  for (int r = 0; r <= 2 * RADIUS; ++r)
    for (int s = 0; s <= 2 * RADIUS; ++s) {
      const int in_row = row - RADIUS + r, in_col = col - RADIUS + s;
      if (in_row >= 0 && in_row < height && in_col >= 0 && in_col < width)
        sum += in[in_row * height + in_col] * filter[r * (2 * RADIUS + 1) + s];
    }
  out[row * width + col] = sum;
}

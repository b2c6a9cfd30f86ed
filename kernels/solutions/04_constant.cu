// 2D convolution with the filter in constant memory. If this file declares a __constant__ array
// called c_filter, it is filled with the filter before the launch.
// Launched with TILE x TILE threads a block; grid.x covers the width and grid.y the height.
// Budget: no load of the filter from global memory, and no constant-memory replay.
#define RADIUS 2
#define TAPS (2 * RADIUS + 1)
#define TILE 16

__constant__ float c_filter[TAPS * TAPS];

extern "C" __global__ void convolve(const float* in, const float* filter, float* out,
                                    int height, int width) {
  const int out_row = blockIdx.y * TILE + threadIdx.y;
  const int out_col = blockIdx.x * TILE + threadIdx.x;
  if (out_row >= height || out_col >= width) return;

  float sum = 0.0f;
  // The loops run over the filter, so all lanes are at the same weight, at the edges too.
  for (int r = 0; r < TAPS; ++r)
    for (int s = 0; s < TAPS; ++s) {
      const int in_row = out_row - RADIUS + r, in_col = out_col - RADIUS + s;
      if (in_row >= 0 && in_row < height && in_col >= 0 && in_col < width)
        sum += in[in_row * width + in_col] * c_filter[r * TAPS + s];
    }
  out[out_row * width + out_col] = sum;
}

// One thread for each output pixel. Everything is read from global memory.
extern "C" __global__ void conv2d_basic(const float* in, const float* filter, float* out,
                                        int height, int width, int radius) {
  const int out_row = blockIdx.y * blockDim.y + threadIdx.y;
  const int out_col = blockIdx.x * blockDim.x + threadIdx.x;
  if (out_row >= height || out_col >= width) return;

  const int taps = 2 * radius + 1;
  float sum = 0.0f;
  for (int r = 0; r < taps; ++r)
    for (int s = 0; s < taps; ++s) {
      const int in_row = out_row - radius + r;
      const int in_col = out_col - radius + s;
      if (in_row >= 0 && in_row < height && in_col >= 0 && in_col < width)
        sum += in[in_row * width + in_col] * filter[r * taps + s];
    }
  out[out_row * width + out_col] = sum;
}

// One thread for each output. Everything is read from global memory.
extern "C" __global__ void conv1d_basic(const float* in, const float* filter, float* out,
                                        int n, int radius) {
  const int out_i = blockIdx.x * blockDim.x + threadIdx.x;
  if (out_i >= n) return;

  float sum = 0.0f;
  for (int tap = 0; tap < 2 * radius + 1; ++tap) {
    const int in_i = out_i - radius + tap;
    if (in_i >= 0 && in_i < n)  // ghost cells count as zero
      sum += in[in_i] * filter[tap];
  }
  out[out_i] = sum;
}

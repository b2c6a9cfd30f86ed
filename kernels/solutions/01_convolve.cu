// 1D convolution with zero ghost cells: out[i] = sum over t of in[i - radius + t] * filter[t].
// Launched with 256 threads a block and enough blocks to cover n.
// Budget: one global store per output.
extern "C" __global__ void convolve(const float* in, const float* filter, float* out,
                                    int n, int radius) {
  const int out_i = blockIdx.x * blockDim.x + threadIdx.x;
  if (out_i >= n) return;
  // Trimming the loop to the real cells is another way to skip the ghost cells.
  const int first = max(out_i - radius, 0), last = min(out_i + radius, n - 1);
  float sum = 0.0f;
  for (int in_i = first; in_i <= last; ++in_i) sum += in[in_i] * filter[in_i - out_i + radius];
  out[out_i] = sum;
}

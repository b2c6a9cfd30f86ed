// The basic kernel with the radius known to the compiler.
#ifndef RADIUS
#define RADIUS 2
#endif
#define TAPS (2 * RADIUS + 1)

extern "C" __global__ void conv1d_fixed(const float* in, const float* filter, float* out, int n) {
  const int out_i = blockIdx.x * blockDim.x + threadIdx.x;
  if (out_i >= n) return;

  float sum = 0.0f;
#pragma unroll
  for (int tap = 0; tap < TAPS; ++tap) {
    const int in_i = out_i - RADIUS + tap;
    if (in_i >= 0 && in_i < n)  // ghost cells count as zero
      sum += in[in_i] * filter[tap];
  }
  out[out_i] = sum;
}

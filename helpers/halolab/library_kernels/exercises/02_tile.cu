// 1D convolution through a tile in shared memory.
// Launched with TILE threads a block and enough blocks to cover n.
// Budget: 1.1 loads from `in` per output.
#define RADIUS 4
#define TILE 256

extern "C" __global__ void convolve(const float* in, const float* filter, float* out, int n) {
  const int out_i = blockIdx.x * TILE + threadIdx.x;
  // This is right, but it loads every input nine times. Give it a tile.
  if (out_i >= n) return;
  float sum = 0.0f;
  for (int tap = 0; tap <= 2 * RADIUS; ++tap) {
    const int in_i = out_i - RADIUS + tap;
    if (in_i >= 0 && in_i < n) sum += in[in_i] * filter[tap];
  }
  out[out_i] = sum;
}

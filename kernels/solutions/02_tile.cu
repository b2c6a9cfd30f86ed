// 1D convolution through a tile in shared memory.
// Launched with TILE threads a block and enough blocks to cover n.
// Budget: 1.1 loads from `in` per output.
#define RADIUS 4
#define TILE 256

extern "C" __global__ void convolve(const float* in, const float* filter, float* out, int n) {
  const int out_i = blockIdx.x * TILE + threadIdx.x;
  __shared__ float tile[TILE + 2 * RADIUS];
  // Every thread loads its own cell; the first RADIUS threads also load both halos.
  tile[RADIUS + threadIdx.x] = out_i < n ? in[out_i] : 0.0f;
  if (threadIdx.x < RADIUS) {
    const int left = out_i - RADIUS, right = out_i + TILE;
    tile[threadIdx.x] = left >= 0 ? in[left] : 0.0f;
    tile[RADIUS + TILE + threadIdx.x] = right < n ? in[right] : 0.0f;
  }
  __syncthreads();  // the tile is full

  if (out_i >= n) return;
  float sum = 0.0f;
  for (int tap = 0; tap <= 2 * RADIUS; ++tap) sum += tile[threadIdx.x + tap] * filter[tap];
  out[out_i] = sum;
}

// Kernels count and look up. The host makes the table between them, for constant memory.
__constant__ unsigned char table[256];
__device__ unsigned histogram[256];

__global__ void count(const unsigned char* in, int pixels) {
  __shared__ unsigned own[256];
  const int t = threadIdx.x, i = blockIdx.x * 256 + t;
  own[t] = 0;
  __syncthreads();  // the block's histogram is empty
  if (i < pixels) atomicAdd(&own[in[i]], 1);
  __syncthreads();  // and now complete
  if (own[t]) atomicAdd(&histogram[t], own[t]);
}

__global__ void look_up(const unsigned char* in, unsigned char* out, int pixels) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < pixels) out[i] = table[in[i]];
}

extern "C" void solve(const unsigned char* in, unsigned char* out, int height, int width) {
  const int pixels = height * width, blocks = (pixels + 255) / 256;
  unsigned counts[256] = {};
  cudaMemcpyToSymbol(histogram, counts, sizeof counts);
  count<<<blocks, 256>>>(in, pixels);
  cudaMemcpyFromSymbol(counts, histogram, sizeof counts);
  unsigned char values[256];
  long long no_brighter = 0;
  for (int grey = 0; grey < 256; ++grey) values[grey] = 255 * (no_brighter += counts[grey]) / pixels;
  cudaMemcpyToSymbol(table, values, sizeof values);
  look_up<<<blocks, 256>>>(in, out, pixels);
}

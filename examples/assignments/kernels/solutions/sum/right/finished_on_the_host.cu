// A fixed grid does nearly all the adding. The host adds the blocks' sums.
constexpr int BLOCKS = 1024;

__global__ void add_warp(const float* in, double* parts, int n) {
  double sum = 0;
  for (int i = blockIdx.x * 32 + threadIdx.x; i < n; i += BLOCKS * 32) sum += in[i];
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(~0u, sum, offset);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

extern "C" void solve(const float* in, float* out, int n) {
  double *on_device, parts[BLOCKS];
  cudaMalloc(&on_device, sizeof parts);
  add_warp<<<BLOCKS, 32>>>(in, on_device, n);
  cudaMemcpy(parts, on_device, sizeof parts, cudaMemcpyDeviceToHost);
  float total = 0;
  for (double part : parts) total += part;
  cudaMemcpy(out, &total, sizeof total, cudaMemcpyHostToDevice);
  cudaFree(on_device);
}

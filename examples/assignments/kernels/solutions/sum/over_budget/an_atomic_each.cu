__global__ void add_each(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(out, in[i]);
}

extern "C" void solve(const float* in, float* out, int n) {
  cudaMemset(out, 0, sizeof(float));
  add_each<<<(n + 255) / 256, 256>>>(in, out, n);
}

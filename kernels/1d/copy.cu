// Each thread copies one number. No kernel that reads and writes an array can do less.
extern "C" __global__ void copy(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i];  // the last block may reach past the end
}

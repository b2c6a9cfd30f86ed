// One block, which loads four numbers at a time.
__global__ void add_all(const float* __restrict__ in, float* __restrict__ out, int n) {
  __shared__ float of_warp[32];
  const int t = threadIdx.x;
  float sum = t < n % 4 ? in[n - 1 - t] : 0.0f;
  for (int i = t; i < n / 4; i += blockDim.x) {
    const float4 four = reinterpret_cast<const float4*>(in)[i];
    sum += four.x + four.y + four.z + four.w;
  }
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(~0u, sum, offset);
  if (t % 32 == 0) of_warp[t / 32] = sum;
  __syncthreads();  // every warp has its sum
  if (t >= 32) return;
  sum = of_warp[t];
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(~0u, sum, offset);
  if (t == 0) *out = sum;
}

extern "C" void solve(const float* in, float* out, int n) { add_all<<<1, 1024>>>(in, out, n); }

// A channels-last layer: `in` is (N, H, W, C), `filter` is (R, R, C, K), `out` is (N, P, Q, K).
// Launched with 256 threads a block and a thread for each output.
// Budget: 5 sectors per request, for loads and for stores.
extern "C" __global__ void layer(const float* in, const float* filter, float* out,
                                 int N, int C, int H, int W, int K, int R,
                                 int P, int Q, int stride, int pad) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= N * P * Q * K) return;
  const int k = i % K, q = i / K % Q, p = i / (K * Q) % P, n = i / (K * Q * P);
  float sum = 0.0f;
  for (int r = 0; r < R; ++r)
    for (int s = 0; s < R; ++s) {
      const int row = p * stride - pad + r, col = q * stride - pad + s;
      if (row < 0 || row >= H || col < 0 || col >= W) continue;
      for (int c = 0; c < C; ++c)
        sum += in[((n * H + row) * W + col) * C + c] * filter[((r * R + s) * C + c) * K + k];
    }
  out[i] = sum;
}

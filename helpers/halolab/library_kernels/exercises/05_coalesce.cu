// An NCHW layer with R x R filters.
// Launched with 256 threads a block and a thread for each output.
// Budget: 5 sectors per request, for loads and for stores.
extern "C" __global__ void layer(const float* in, const float* filter, float* out,
                                 int N, int C, int H, int W, int K, int R,
                                 int P, int Q, int stride, int pad) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= N * K * P * Q) return;
  // This is right, but think about which outputs the lanes of one warp get.
  const int n = i % N, k = i / N % K, p = i / (N * K) % P, q = i / (N * K * P);

  float sum = 0.0f;
  for (int c = 0; c < C; ++c)
    for (int r = 0; r < R; ++r)
      for (int s = 0; s < R; ++s) {
        const int row = p * stride - pad + r, col = q * stride - pad + s;
        if (row >= 0 && row < H && col >= 0 && col < W)
          sum += in[((n * C + c) * H + row) * W + col] * filter[((k * C + c) * R + r) * R + s];
      }
  out[((n * K + k) * P + p) * Q + q] = sum;
}

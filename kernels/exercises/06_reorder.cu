// An NCHW layer with R x R filters, counted on 32 channels of 3 x 3.
// Launched with 256 threads a block and a thread for each output.
// Budget: 1.9 tests per multiply-add, those of the loops included.
extern "C" __global__ void layer(const float* in, const float* filter, float* out,
                                 int N, int C, int H, int W, int K, int R,
                                 int P, int Q, int stride, int pad) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= N * K * P * Q) return;
  const int q = i % Q, p = i / Q % P, k = i / (Q * P) % K, n = i / (Q * P * K);

  float sum = 0.0f;
  // This is right, but it spends most of its instructions on loops and tests.
  for (int c = 0; c < C; ++c)
    for (int r = 0; r < R; ++r)
      for (int s = 0; s < R; ++s) {
        const int row = p * stride - pad + r, col = q * stride - pad + s;
        if (row >= 0 && row < H && col >= 0 && col < W)
          sum += in[((n * C + c) * H + row) * W + col] * filter[((k * C + c) * R + r) * R + s];
      }
  out[i] = sum;
}

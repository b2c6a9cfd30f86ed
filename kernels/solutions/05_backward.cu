// The backward pass for a layer's input. d_out (N, K, P, Q) is the gradient of the output. Each
// cell of d_in (N, C, H, W) is the sum of d_out * weight over all outputs that read that cell.
// Launched with 256 threads a block and a thread for each cell of d_in.
// Budget: one store per cell, and no atomics.
extern "C" __global__ void layer_backward(const float* d_out, const float* filter, float* d_in,
                                          int N, int C, int H, int W, int K, int R,
                                          int P, int Q, int stride, int pad) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= N * C * H * W) return;
  const int col = i % W, row = i / W % H, c = i / (W * H) % C, n = i / (W * H * C);
  float sum = 0.0f;
  for (int r = 0; r < R; ++r)
    for (int s = 0; s < R; ++s) {
      // Solve row = p * stride - pad + r for p. There may be no whole p in range.
      const int down = row + pad - r, across = col + pad - s;
      if (down < 0 || across < 0 || down % stride || across % stride) continue;
      const int p = down / stride, q = across / stride;
      if (p >= P || q >= Q) continue;
      for (int k = 0; k < K; ++k)
        sum += d_out[((n * K + k) * P + p) * Q + q] * filter[((k * C + c) * R + r) * R + s];
    }
  d_in[i] = sum;
}

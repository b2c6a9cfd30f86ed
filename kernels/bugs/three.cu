// Suspect three. Launched with 256 threads a block and a thread for each output.
#include "../nchw/layer.cuh"

extern "C" __global__ void layer(const float* in, const float* filter, float* out, Layer L) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= L.N * L.K * L.P * L.Q) return;
  const int q = i % L.Q, p = i / L.Q % L.P, k = i / (L.Q * L.P) % L.K, n = i / (L.Q * L.P * L.K);
  const int centre_row = p * L.stride_h - L.pad_h, centre_col = q * L.stride_w - L.pad_w;

  float sum = 0.0f;
  for (int c = 0; c < L.C; ++c)
    for (int r = 0; r < L.R; ++r)
      for (int s = 0; s < L.S; ++s) {
        const int row = centre_row + r - L.R / 2, col = centre_col + s - L.S / 2;
        if (L.inside(row, col))
          sum += in[L.in_at(n, c, row, col)] * filter[L.filter_at(k, c, r, s)];
      }
  out[i] = sum;
}

// fixed_sizes.cu as one would write it in Python: the running sum is kept in the output array.
#include "fixed_layer.cuh"
#ifndef UNROLL
#define UNROLL 1  // copies of the channel loop's body
#endif
constexpr int CHANNEL_UNROLL = UNROLL;

extern "C" __global__ void layer_sum_in_memory(const real* in, const real* filter, real* out,
                                               Layer) {
  constexpr Layer L = FIXED;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= L.N * L.K * L.P * L.Q) return;
  const int q = i % L.Q, p = i / L.Q % L.P, k = i / (L.Q * L.P) % L.K, n = i / (L.Q * L.P * L.K);
  const real* image = &in[L.in_at(n, L.first_channel(k), 0, 0)];
  const real* weights = &filter[L.filter_at(k, 0, 0, 0)];

  out[i] = 0;
#pragma unroll CHANNEL_UNROLL
  for (int c = 0; c < L.channels(); ++c)
    for (int r = 0; r < L.R; ++r)
      for (int s = 0; s < L.S; ++s) {
        const int row = L.in_row(p, r), col = L.in_col(q, s);
        if (is_real(row, col))
          out[i] += image[L.in_at(0, c, row, col)] * weights[L.filter_at(0, c, r, s)];
      }
}

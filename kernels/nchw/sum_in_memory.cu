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
  const int top = L.in_row(p, 0), side = L.in_col(q, 0);
  const real* window = in + L.in_at(n, L.first_channel(k), top, side);
  const real* weights = &filter[L.filter_at(k, 0, 0, 0)];

  out[i] = 0;
#pragma unroll CHANNEL_UNROLL
  for (int c = 0; c < L.channels(); ++c)
    for (int r = 0; r < L.R; ++r)
      for (int s = 0; s < L.S; ++s) {
        const int down = r * L.dilation_h, across = s * L.dilation_w;
        if (is_real(top + down, side + across))
          out[i] += window[L.in_at(0, c, down, across)] * weights[L.filter_at(0, c, r, s)];
      }
}

// The order r, s, c, with everything that does not depend on c moved out of the channel loop.
#include "layer.cuh"
#ifndef UNROLL
#define UNROLL 1  // copies of the innermost loop's body; 1 forbids unrolling
#endif
constexpr int INNER_UNROLL = UNROLL;

extern "C" __global__ void layer_hoisted_test(const real* in, const real* filter, real* out,
                                              Layer L) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= L.N * L.K * L.P * L.Q) return;
  const int q = i % L.Q, p = i / L.Q % L.P, k = i / (L.Q * L.P) % L.K, n = i / (L.Q * L.P * L.K);
  const int first_channel = L.first_channel(k), channels = L.channels();

  real sum = 0;
#pragma unroll 1
  for (int r = 0; r < L.R; ++r)
#pragma unroll 1
    for (int s = 0; s < L.S; ++s) {
      const int row = L.in_row(p, r), col = L.in_col(q, s);
      if (!L.inside(row, col)) continue;
#pragma unroll INNER_UNROLL
      for (int c = 0; c < channels; ++c)
        sum += in[L.in_at(n, first_channel + c, row, col)] * filter[L.filter_at(k, c, r, s)];
    }
  out[i] = sum;
}

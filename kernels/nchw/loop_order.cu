// flat.cu with its three loops in any order: OUTER, MIDDLE and INNER are each one of c, r and s.
#include "layer.cuh"
#ifndef OUTER
#define OUTER c
#define MIDDLE r
#define INNER s
#endif
#ifndef UNROLL
#define UNROLL 1  // copies of the innermost loop's body; 1 forbids unrolling
#endif
constexpr int INNER_UNROLL = UNROLL;

extern "C" __global__ void layer_loop_order(const real* in, const real* filter, real* out,
                                            Layer L) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= L.N * L.K * L.P * L.Q) return;
  const int q = i % L.Q, p = i / L.Q % L.P, k = i / (L.Q * L.P) % L.K, n = i / (L.Q * L.P * L.K);
  const int first_channel = L.first_channel(k);
  const struct { int c, r, s; } count = {L.channels(), L.R, L.S};

  real sum = 0;
#pragma unroll 1
  for (int OUTER = 0; OUTER < count.OUTER; ++OUTER)
#pragma unroll 1
    for (int MIDDLE = 0; MIDDLE < count.MIDDLE; ++MIDDLE)
#pragma unroll INNER_UNROLL
      for (int INNER = 0; INNER < count.INNER; ++INNER) {
        const int row = L.in_row(p, r), col = L.in_col(q, s);
        if (L.inside(row, col))
          sum += in[L.in_at(n, first_channel + c, row, col)] * filter[L.filter_at(k, c, r, s)];
      }
  out[i] = sum;
}

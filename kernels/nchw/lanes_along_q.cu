// One block for each output row; its threads are the columns.
#include "one_output.cuh"

extern "C" __global__ void layer_lanes_along_q(const real* in, const real* filter, real* out,
                                               Layer L) {
  const int p = blockIdx.x;
  // Each loop runs once, unless its dimension is larger than a grid or a block can be.
  for (int n = blockIdx.z; n < L.N; n += gridDim.z)
    for (int k = blockIdx.y; k < L.K; k += gridDim.y)
      for (int q = threadIdx.x; q < L.Q; q += blockDim.x)
        out[L.out_at(n, k, p, q)] = one_output(in, filter, L, n, k, p, q);
}

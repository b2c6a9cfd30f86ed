// One block for each output position and filter; its threads are the images of the batch.
#include "one_output.cuh"

extern "C" __global__ void layer_lanes_along_n(const real* in, const real* filter, real* out,
                                               Layer L) {
  const int p = blockIdx.x / L.Q, q = blockIdx.x % L.Q;
  // Each loop runs once, unless its dimension is larger than a grid or a block can be.
  for (int k = blockIdx.y; k < L.K; k += gridDim.y)
    for (int n = threadIdx.x; n < L.N; n += blockDim.x)
      out[L.out_at(n, k, p, q)] = one_output(in, filter, L, n, k, p, q);
}

// Multiply the filters by a patch matrix that exists only a tile at a time, in shared memory.
#include "gemm.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
layer_implicit_gemm(const real* in, const real* filter, real* out, Layer) {
  __shared__ Tiles tiles;
  const Place at;
  const Patch patch(in, at.group, at.loaded_pixel());
  Sums sums = {};
#pragma unroll 1
  for (int term = 0; term < TERMS; term += STEP) {
    stage(tiles, fetch(filter, patch, at, term));
    __syncthreads();  // no thread multiplies until both tiles are full
    multiply(sums, tiles);
    __syncthreads();  // no thread refills the tiles while another still reads them
  }
  write_out(out, sums, at);
}

// Multiply the filters by the patch matrix that im2col.cu wrote.
#include "gemm.cuh"

struct StoredPatch {
  const real* top;
  __device__ StoredPatch(const real* patches, int group, int pixel)
      : top(patches + group * TERMS * PIXELS + min(pixel, PIXELS - 1)) {}
  __device__ real operator[](int term) const { return top[term * PIXELS]; }
};

extern "C" __global__ void __launch_bounds__(THREADS)
layer_matmul(const real* in, const real* filter, real* out, Layer) {
  __shared__ Tiles tiles;
  const Place at;
  const StoredPatch patch(in, at.group, at.loaded_pixel());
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

// Implicit GEMM that asks for the next tiles before it multiplies the present ones, so the wait
// for global memory is spent on arithmetic. With PARTS > 1 a block takes only some of the terms.
#include "gemm.cuh"
constexpr int PART_TERMS = cover(cover(TERMS, STEP), PARTS) * STEP;

extern "C" __global__ void __launch_bounds__(THREADS)
layer_prefetch_gemm(const real* in, const real* filter, real* out, Layer) {
  __shared__ Tiles tiles[2];
  const Place at;
  const Patch patch(in, at.group, at.loaded_pixel());
  const int first = at.part * PART_TERMS, end = min(first + PART_TERMS, TERMS);
  Sums sums = {};
  Share next = fetch(filter, patch, at, first);
#pragma unroll 1
  for (int term = first, turn = 0; term < end; term += STEP, turn ^= 1) {
    stage(tiles[turn], next);
    // The compiler cannot delay these loads past the barrier, and the barrier ignores them.
    if (term + STEP < end) next = fetch(filter, patch, at, term + STEP);
    __syncthreads();  // these tiles are full, and everyone has finished with the other pair
    multiply(sums, tiles[turn]);
  }
  write_out(out, sums, at);
}

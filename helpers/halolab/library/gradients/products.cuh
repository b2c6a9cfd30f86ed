// Adds the product of a warp's TILES x 16 rows of inputs, in registers, and one slice of `grad`, in
// shared memory. A lane has the same accumulators whether mma.sync or wgmma makes them.
#pragma once
#include "patches.cuh"

typedef float Sums[TILES][FILTERS / 2];

// Each eight lanes name the rows of one 8 x 16 byte matrix. Those of 16-bit numbers are transposed.
__device__ inline Unit load_matrices(const void* row) {
  Unit got;
#define LOAD(how)                                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];"      \
               : "=r"(got.value[0]), "=r"(got.value[1]), "=r"(got.value[2]), "=r"(got.value[3]) \
               : "r"(shared_address(row)) : "memory")
  if constexpr (FLOATS) LOAD("");
  else LOAD(".trans");
  return got;
}

#if WGMMA
#include "tensor_cores/wgmma.cuh"

__device__ inline void multiply(Sums& sums, const Unit (&inputs)[TILES], const Unit* stage, int slice) {
  // A transposed operand reaches into several panels, so its descriptor has their distance in place of a 1.
  const unsigned long long descriptor = FLOATS ? descriptor_of<8>(stage, grad_place(0, 2 * slice))
                                               : descriptor_of<8>(stage, grad_place(16 * slice, 0) + ((8 * PANEL_ROWS - 1) << 16));
  begin_products();
#pragma unroll
  for (int tile = 0; tile < TILES; ++tile) {
    const unsigned* a = inputs[tile].value;
    float* sum = sums[tile];
    asm volatile(WGMMA_TEXT : WGMMA_UPDATES : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor));
  }
  commit_products();
}

#else
__device__ inline void publish() {}
template <int UNFINISHED>
__device__ inline void await_products() {}
__device__ inline void settle(float*) {}

__device__ inline void multiply(Sums& sums, const Unit (&inputs)[TILES], const Unit* stage, int slice) {
  const unsigned lane = threadIdx.x % 32;
#pragma unroll
  for (int first = 0; first < FILTERS; first += 16) {
    const Unit b = load_matrices(stage + (FLOATS ? grad_place(first + lane / 16 * 8 + lane % 8, 2 * slice + lane / 8 % 2)
                                                 : grad_place(16 * slice + lane % 16, first / 8 + lane / 16)));
#pragma unroll
    for (int i = 0; i < 2 * TILES; ++i) {
      const unsigned* a = inputs[i / 2].value;
      float* sum = &sums[i / 2][first / 2 + i % 2 * 4];
      asm("mma.sync.aligned.m16n8" MMA_TYPES " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b.value[i % 2 * 2]), "r"(b.value[i % 2 * 2 + 1]));
    }
  }
}
#endif

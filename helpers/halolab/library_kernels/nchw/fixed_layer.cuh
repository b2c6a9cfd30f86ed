// For kernels compiled for one layer. SIZES lists the members of Layer in order, and each kernel
// starts with `constexpr Layer L = FIXED;` and ignores its Layer argument.
#pragma once
#include "layer.cuh"
#ifndef SIZES
#define SIZES 1, 832, 7, 7, 128, 1, 1, 7, 7, 1, 1, 0, 0, 1, 1, 1
#endif

constexpr Layer FIXED = {SIZES};

// With no padding, no window leaves the image, and the compiler drops the test.
__device__ inline bool is_real(int row, int col) {
  constexpr Layer L = FIXED;
  return (L.pad_h == 0 && L.pad_w == 0) || L.inside(row, col);
}

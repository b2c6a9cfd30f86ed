// A layer seen as a matrix product, one for each group:
//   out[filter][pixel] = sum over terms of  weights[filter][term] * patches[term][pixel]
// A term is a (c, r, s) and a pixel is an (n, p, q).
#pragma once
#include "../nchw/fixed_layer.cuh"

constexpr int GROUP_FILTERS = FIXED.K / FIXED.groups;
constexpr int TERMS = FIXED.C / FIXED.groups * FIXED.R * FIXED.S;
constexpr int PLANE = FIXED.P * FIXED.Q;
constexpr int PIXELS = FIXED.N * PLANE;

// Four values that move in one access.
struct alignas(16) Quad { real at[4]; };

__host__ __device__ constexpr int cover(int length, int piece) { return (length - 1) / piece + 1; }

// One column of the patch matrix. It is never stored: each entry is found in the input.
struct Patch {
  const real* corner;  // where the window starts, which may be a ghost cell
  int first_row, first_col;

  __device__ Patch() {}
  __device__ Patch(const real* in, int group, int pixel) {
    constexpr Layer L = FIXED;
    pixel = min(pixel, PIXELS - 1);  // a thread past the end repeats the last pixel
    first_row = L.in_row(pixel % PLANE / L.Q, 0);
    first_col = L.in_col(pixel % L.Q, 0);
    corner = in + L.in_at(pixel / PLANE, group * L.channels(), first_row, first_col);
  }

  __device__ real operator[](unsigned term) const {
    constexpr Layer L = FIXED;
    const int c = term / (L.R * L.S);
    const int down = term / L.S % L.R * L.dilation_h, across = term % L.S * L.dilation_w;
    return is_real(first_row + down, first_col + across) ? corner[L.in_at(0, c, down, across)] : 0;
  }
};

__device__ inline int out_index(int k, int pixel) {
  return (pixel / PLANE * FIXED.K + k) * PLANE + pixel % PLANE;
}

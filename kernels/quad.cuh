// Move four neighbouring floats of a row at once. With WIDE that is a single 16-byte access, for
// which the row must start at a multiple of 16 bytes and the four must be all inside or all outside.
#pragma once

__device__ inline bool is_aligned(const float* address) { return (size_t)address % 16 == 0; }

// Cells outside [0, length) read as zero.
template <bool WIDE>
__device__ inline void load_quad(float* quad, const float* row, int first, int length) {
  if (WIDE) {
    float4 four = {0.0f, 0.0f, 0.0f, 0.0f};
    if (first >= 0 && first < length) four = *(const float4*)&row[first];
    quad[0] = four.x, quad[1] = four.y, quad[2] = four.z, quad[3] = four.w;
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      quad[i] = (first + i >= 0 && first + i < length) ? row[first + i] : 0.0f;
  }
}

// Cells from `length` on are not written.
template <bool WIDE>
__device__ inline void store_quad(const float* quad, float* row, int first, int length) {
  if (WIDE) {
    if (first < length) ((float4*)row)[first / 4] = {quad[0], quad[1], quad[2], quad[3]};
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (first + i < length) row[first + i] = quad[i];
  }
}

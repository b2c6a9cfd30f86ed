// Move four neighbouring floats at once. With WIDE that is a single 16-byte access, for which the
// address must be a multiple of 16 and the four must be all inside the row or all outside it.
#pragma once

__device__ inline bool is_aligned(const float* address) { return (size_t)address % 16 == 0; }

// `from` points at column `first` of a row. Columns outside [0, length) read as zero.
template <bool WIDE>
__device__ inline void load_quad(float* quad, const float* from, int first, int length) {
  if (WIDE) {
    float4 four = {0.0f, 0.0f, 0.0f, 0.0f};
    if ((unsigned)first < length) four = *(const float4*)from;  // a negative first becomes huge
    quad[0] = four.x, quad[1] = four.y, quad[2] = four.z, quad[3] = four.w;
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i) quad[i] = (unsigned)(first + i) < length ? from[i] : 0.0f;
  }
}

// `to` points at column `first` of a row. Columns from `length` on are not written.
template <bool WIDE>
__device__ inline void store_quad(const float* quad, float* to, int first, int length) {
  if (WIDE) {
    if (first < length) *(float4*)to = {quad[0], quad[1], quad[2], quad[3]};
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (first + i < length) to[i] = quad[i];
  }
}

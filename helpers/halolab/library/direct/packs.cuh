// Move N neighbouring values between memory and float registers, up to 16 bytes at a time. The
// array must start on a 16-byte boundary, and the first value's index must be a multiple of N.
#pragma once
#include <cuda_fp16.h>

// N values, aligned as far as their size allows, so that copying them takes the widest accesses.
template <typename T, int N>
struct alignas(N * sizeof(T) % 16 == 0 ? 16 : N * sizeof(T) & -(N * sizeof(T))) Pack {
  T values[N];
};

// Where `wanted` is false, nothing is read and the values are zero.
template <int N, typename T>
__device__ inline void load_pack(float* values, const T* from, bool wanted = true) {
  if constexpr (sizeof(T) == 2 && N % 2 == 0) {
    // Halves stay paired until after the test, or each load would be waited for before the next.
    Pack<unsigned, N / 2> pairs = {};
    if (wanted) pairs = *(const Pack<unsigned, N / 2>*)from;
#pragma unroll
    for (int i = 0; i < N; i += 2)
      asm("{.reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}"
          : "=f"(values[i]), "=f"(values[i + 1]) : "r"(pairs.values[i / 2]));
  } else {
    Pack<T, N> pack = {};
    if (wanted) pack = *(const Pack<T, N>*)from;
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = (float)pack.values[i];
  }
}

template <int N, typename T>
__device__ inline void store_pack(const float* values, T* to) {
  if constexpr (sizeof(T) == 2 && N % 2 == 0) {
    Pack<unsigned, N / 2> pairs;
#pragma unroll
    for (int i = 0; i < N; i += 2)
      asm("{.reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high};}"
          : "=r"(pairs.values[i / 2]) : "f"(values[i]), "f"(values[i + 1]));
    *(Pack<unsigned, N / 2>*)to = pairs;
  } else {
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack.values[i] = (T)values[i];
    *(Pack<T, N>*)to = pack;
  }
}

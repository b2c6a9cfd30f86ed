// CuPy compiles with subnormal numbers flushed to zero. Arithmetic written in PTX keeps them.
#pragma once

__device__ inline float plus(float a, float b) {
  asm("add.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ inline float minus(float a, float b) {
  asm("sub.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ inline float multiply_add(float a, float b, float sum) {
  asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(sum) : "f"(a), "f"(b));
  return sum;
}

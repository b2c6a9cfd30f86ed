// CUDA's vector types, with the sizes and alignments that kernels expect.
#pragma once
#define __align__(n) __attribute__((aligned(n)))

#define HL_VECTORS(name, T)                                                                        \
  typedef struct name##1 { T x; } name##1;                                                         \
  typedef struct __align__(2 * sizeof(T)) name##2 { T x, y; } name##2;                             \
  typedef struct name##3 { T x, y, z; } name##3;                                                   \
  typedef struct __align__(sizeof(T) < 8 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; } name##4;  \
  static inline name##1 make_##name##1(T x) { name##1 v = {x}; return v; }                         \
  static inline name##2 make_##name##2(T x, T y) { name##2 v = {x, y}; return v; }                 \
  static inline name##3 make_##name##3(T x, T y, T z) { name##3 v = {x, y, z}; return v; }         \
  static inline name##4 make_##name##4(T x, T y, T z, T w) { name##4 v = {x, y, z, w}; return v; }
HL_VECTORS(char, signed char) HL_VECTORS(uchar, unsigned char)
HL_VECTORS(short, short) HL_VECTORS(ushort, unsigned short)
HL_VECTORS(int, int) HL_VECTORS(uint, unsigned)
HL_VECTORS(long, long) HL_VECTORS(ulong, unsigned long)
HL_VECTORS(longlong, long long) HL_VECTORS(ulonglong, unsigned long long)
HL_VECTORS(float, float) HL_VECTORS(double, double)
#undef HL_VECTORS

typedef struct dim3 {
  unsigned x, y, z;
#ifdef __cplusplus
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
#endif
} dim3;

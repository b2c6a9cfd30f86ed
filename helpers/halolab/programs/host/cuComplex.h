// Complex numbers for host code, in the layout that kernels expect.
#pragma once
#include "cuda_runtime.h"

#define HL_COMPLEX(Complex, Real, f)                                                                 \
  typedef Real##2 Complex;                                                                           \
  static inline Complex make_##Complex(Real re, Real im) { return make_##Real##2(re, im); }          \
  static inline Real cuCreal##f(Complex z) { return z.x; }                                           \
  static inline Real cuCimag##f(Complex z) { return z.y; }                                           \
  static inline Real cuCabs##f(Complex z) { return hypot##f(z.x, z.y); }                             \
  static inline Complex cuConj##f(Complex z) { return make_##Complex(z.x, -z.y); }                   \
  static inline Complex cuCadd##f(Complex a, Complex b) { return make_##Complex(a.x + b.x, a.y + b.y); } \
  static inline Complex cuCsub##f(Complex a, Complex b) { return make_##Complex(a.x - b.x, a.y - b.y); } \
  static inline Complex cuCmul##f(Complex a, Complex b) {                                            \
    return make_##Complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);                             \
  }                                                                                                  \
  static inline Complex cuCdiv##f(Complex a, Complex b) {                                            \
    Real size = cuCabs##f(b);                                                                        \
    Complex turned = cuCmul##f(a, make_##Complex(b.x / size, -b.y / size));                          \
    return make_##Complex(turned.x / size, turned.y / size);                                         \
  }
HL_COMPLEX(cuFloatComplex, float, f)
HL_COMPLEX(cuDoubleComplex, double, )
#undef HL_COMPLEX
typedef cuFloatComplex cuComplex;
#define make_cuComplex make_cuFloatComplex

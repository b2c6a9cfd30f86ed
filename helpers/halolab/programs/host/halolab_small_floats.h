// 16-bit floats for host code: storage, conversions that round to nearest even, and arithmetic.
#pragma once
#include "cuda_runtime.h"

namespace halolab {
template <int EXPONENT_BITS> struct SmallFloat {
  static constexpr int FRACTION_BITS = 15 - EXPONENT_BITS, BIAS = (1 << (EXPONENT_BITS - 1)) - 1;
  static constexpr unsigned INFINITE = ((1u << EXPONENT_BITS) - 1) << FRACTION_BITS;

  static unsigned short encode(double value) {
    if (value != value) return 0x7fff;
    unsigned sign = std::signbit(value) ? 0x8000 : 0;
    if (value == 0) return sign;
    if (std::isinf(value)) return sign | INFINITE;
    int exponent = std::ilogb(value) < 1 - BIAS ? 1 - BIAS : std::ilogb(value);
    // The leading 1 carries into the exponent's field, and so does rounding up to the next power.
    double significand = std::nearbyint(std::ldexp(std::fabs(value), FRACTION_BITS - exponent));
    double bits = std::ldexp(exponent + BIAS - 1, FRACTION_BITS) + significand;
    return sign | (bits < INFINITE ? unsigned(bits) : INFINITE);
  }

  static float decode(unsigned bits) {
    unsigned size = bits & 0x7fff, field = size >> FRACTION_BITS, one = 1u << FRACTION_BITS;
    float value = size > INFINITE    ? NAN
                  : size == INFINITE ? INFINITY
                  : field            ? std::ldexp(float(one + size % one), int(field) - BIAS - FRACTION_BITS)
                                     : std::ldexp(float(size), 1 - BIAS - FRACTION_BITS);
    return bits & 0x8000 ? -value : value;
  }
};
}  // namespace halolab

#define HL_SMALL_OPERATOR(T, sign)                                                                  \
  template <class A, typename std::enable_if<std::is_same<A, T>::value, T>::type* = nullptr>        \
  T operator sign(A a, A b) { return float(a) sign float(b); }                                      \
  inline T& operator sign##=(T& a, T b) { return a = a sign b; }

// `word` is what the type is called in the names of conversions.
#define HL_SMALL_FLOAT(T, word, exponent_bits)                                                      \
  struct T {                                                                                        \
    unsigned short bits;                                                                            \
    T() = default;                                                                                  \
    T(double value) : bits(halolab::SmallFloat<exponent_bits>::encode(value)) {}                    \
    operator float() const { return halolab::SmallFloat<exponent_bits>::decode(bits); }             \
  };                                                                                                \
  struct alignas(4) T##2 { T x, y; };                                                               \
  HL_SMALL_OPERATOR(T, +) HL_SMALL_OPERATOR(T, -) HL_SMALL_OPERATOR(T, *) HL_SMALL_OPERATOR(T, /)   \
  inline T __float2##word(float a) { return a; }                                                    \
  inline T __float2##word##_rn(float a) { return a; }                                               \
  inline T __double2##word(double a) { return a; }                                                  \
  inline T __int2##word##_rn(int a) { return a; }                                                   \
  inline float __##word##2float(T a) { return a; }                                                  \
  inline unsigned short __##word##_as_ushort(T a) { return a.bits; }                                \
  inline T __ushort_as_##word(unsigned short bits) { T a; a.bits = bits; return a; }                \
  inline T __hadd(T a, T b) { return a + b; }                                                       \
  inline T __hsub(T a, T b) { return a - b; }                                                       \
  inline T __hmul(T a, T b) { return a * b; }                                                       \
  inline T __hdiv(T a, T b) { return a / b; }                                                       \
  inline T##2 make_##word##2(T x, T y) { return {x, y}; }                                           \
  inline T##2 __halves2##word##2(T x, T y) { return {x, y}; }                                       \
  inline T##2 __floats2##word##2_rn(float x, float y) { return {x, y}; }                            \
  inline T##2 __float2##word##2_rn(float a) { return {a, a}; }                                      \
  inline T##2 __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                                \
  inline float2 __##word##22float2(T##2 a) { return {a.x, a.y}; }                                   \
  inline float __low2float(T##2 a) { return a.x; }                                                  \
  inline float __high2float(T##2 a) { return a.y; }                                                 \
  inline T __low2##word(T##2 a) { return a.x; }                                                     \
  inline T __high2##word(T##2 a) { return a.y; }

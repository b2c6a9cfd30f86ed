// Stands in for both cuda_fp16.h and cuda_bf16.h: supplied.py fills in each one's names.
// Kernels get the simulator's instructions. Host code computes the same results another way.
#define __CUDA_${constant}_TYPES_EXIST__
#define HL_ONE ${type}
#define HL_TWO ${type}2
#if defined(__CUDA__) || defined(__CUDACC_RTC__)
#define HL_NATIVE 1
#define HL __device__ __forceinline__
#define HL_BOTH __host__ __device__ __forceinline__
#else
#define HL_NATIVE 0
#define HL_BOTH inline
#endif

namespace hl_${ptx} {
typedef unsigned short Bits;
enum Mode { rn, rz, rd, ru };
constexpr int fraction_bits = ${digits} - 1, bias = (1 << (15 - ${digits})) - 1;
constexpr Bits sign = 0x8000, not_a_number = 0x7FFF, one = bias << fraction_bits;
constexpr Bits infinity = (2 * bias + 1) << fraction_bits;

template <class To, class From> HL_BOTH To same_bits(From value) {
  union { From from; To to; } both = {value};
  return both.to;
}

// Round digits * 2^scale, with integers alone.
HL_BOTH Bits round_scaled(bool negative, unsigned long long digits, int scale, Mode mode) {
  Bits zero = negative ? sign : 0;
  if (!digits) return zero;
  for (int by = 32; by; by /= 2)
    if (!(digits >> (64 - by))) digits <<= by, scale -= by;
  int exponent = scale + 63 + bias;
  int dropped = 63 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  unsigned long long kept = dropped < 64 ? digits >> dropped : 0, tie = 1ull << 63;
  unsigned long long rest = dropped <= 64 ? digits << (64 - dropped) : 1;
  bool outwards = mode == (negative ? rd : ru);
  if (mode == rn ? rest > tie || (rest == tie && kept % 2) : outwards && rest) ++kept;
  kept += (unsigned long long)(exponent < 1 ? 0 : exponent - 1) << fraction_bits;
  if (kept >= infinity) kept = mode == rn || outwards ? infinity : infinity - 1;
  return zero | kept;
}
HL_BOTH Bits round_slowly(double value, Mode mode) {
  unsigned long long bits = same_bits<unsigned long long>(value), fraction = bits << 12 >> 12;
  int exponent = bits >> 52 & 0x7FF;
  unsigned long long payload = fraction ? (fraction | 1ull << 51) >> (52 - fraction_bits) : 0;
  if (exponent == 0x7FF) return bits >> 48 & sign | infinity | payload;
  return round_scaled(bits >> 63, exponent ? fraction | 1ull << 52 : 2 * fraction, exponent - 1075, mode);
}
HL_BOTH double exactly(float value) {
#if HL_NATIVE
  double wide;  // a cast might flush subnormals
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
  return wide;
#else
  return value;
#endif
}
HL_BOTH Bits round_slowly(float value, Mode mode) {
  unsigned bits = same_bits<unsigned>(value);
  if (bits << 1 > 0xFF000000) return not_a_number;
  if (fraction_bits != 7 || mode != rn) return round_slowly(exactly(value), mode);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
template <class Integer> HL_BOTH Bits round_slowly(Integer value, Mode mode) {
  return round_scaled(value < 1 && value, value < 1 ? 0ull - value : value, 0, mode);
}

#if HL_NATIVE
#define HL_ROUND(From, kind, constraint, mode, rounding)                                   \
  HL_BOTH Bits round_##mode(From value) {                                                  \
    Bits bits;                                                                             \
    asm("cvt." rounding ".${ptx}." kind " %0, %1;" : "=h"(bits) : constraint(value));      \
    return bits;                                                                           \
  }
#else
#define HL_ROUND(From, kind, constraint, mode, rounding) \
  HL_BOTH Bits round_##mode(From value) { return round_slowly(value, mode); }
#endif
#define HL_ROUNDS(...) \
  HL_ROUND(__VA_ARGS__, rn, "rn") HL_ROUND(__VA_ARGS__, rz, "rz") HL_ROUND(__VA_ARGS__, rd, "rm") HL_ROUND(__VA_ARGS__, ru, "rp")
HL_ROUNDS(float, "f32", "f") HL_ROUNDS(double, "f64", "d") HL_ROUNDS(int, "s32", "r")
HL_ROUNDS(unsigned, "u32", "r") HL_ROUNDS(long long, "s64", "l") HL_ROUNDS(unsigned long long, "u64", "l")

HL_BOTH float widen(Bits bits) {
#if HL_NATIVE
  float value;
  asm("cvt.f32.${ptx} %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  unsigned size = bits & ~sign, moved = size << (23 - fraction_bits), negative = unsigned(bits & sign) << 16;
  if (fraction_bits == 7) return same_bits<float>(negative | moved);
  if (size >= infinity) return same_bits<float>(size > infinity ? 0x7FFFFFFF : negative | 0x7F800000);
  float value = size >> fraction_bits ? same_bits<float>(moved + ((127 - bias) << 23)) : size / 16777216.0f;
  return negative ? -value : value;
#endif
}

// Towards zero, and to the nearest end of the type's range. NaN gives 0, or in 64 bits the top one.
template <class Whole> HL_BOTH Whole saturate(float value) {
  constexpr int bits = 8 * sizeof(Whole), digits = bits - (Whole(-1) < 0);
  constexpr Whole most = Whole(~0ull >> (64 - digits)), least = Whole(~most);
  if (value != value) return bits == 64 ? Whole(1ull << 63) : 0;
  return value >= float(most) ? most : value <= float(least) ? least : Whole(value);
}
}  // namespace hl_${ptx}

struct __align__(2) ${type}_raw { unsigned short x; };
struct __align__(4) ${type}2_raw { unsigned short x, y; };

struct __align__(2) HL_ONE {
  unsigned short __x;
  HL_ONE() = default;
  HL_BOTH constexpr HL_ONE(${type}_raw raw) : __x(raw.x) {}
#define HL_FROM(From, Via) HL_BOTH HL_ONE(From value) : __x(hl_${ptx}::round_rn((Via)value)) {}
  HL_FROM(float, float) HL_FROM(double, double) HL_FROM(int, int) HL_FROM(unsigned, unsigned)
  HL_FROM(long, long long) HL_FROM(unsigned long, unsigned long long)
  HL_FROM(long long, long long) HL_FROM(unsigned long long, unsigned long long)
  HL_BOTH operator float() const { return hl_${ptx}::widen(__x); }
#define HL_AS(To) HL_BOTH operator To() const { return hl_${ptx}::saturate<To>(hl_${ptx}::widen(__x)); }
  HL_AS(char) HL_AS(signed char) HL_AS(unsigned char) HL_AS(short) HL_AS(unsigned short) HL_AS(int)
  HL_AS(unsigned) HL_AS(long) HL_AS(unsigned long) HL_AS(long long) HL_AS(unsigned long long)
  HL_BOTH constexpr operator bool() const { return __x & 0x7FFF; }
  HL_BOTH operator ${type}_raw() const { return {__x}; }
  // For volatile shared memory. As templates, these leave the plain copies trivial.
  template <int = 0> HL_BOTH HL_ONE(const volatile HL_ONE& other) : __x(other.__x) {}
  template <int = 0> HL_BOTH void operator=(const HL_ONE& other) volatile { __x = other.__x; }
  template <int = 0> HL_BOTH void operator=(const volatile HL_ONE& other) volatile { __x = other.__x; }
};

struct __align__(4) HL_TWO {
  HL_ONE x, y;
  HL_TWO() = default;
  HL_BOTH constexpr HL_TWO(const HL_ONE& x, const HL_ONE& y) : x(x), y(y) {}
  HL_BOTH constexpr HL_TWO(${type}2_raw raw) : x(${type}_raw{raw.x}), y(${type}_raw{raw.y}) {}
  HL_BOTH operator ${type}2_raw() const { return {x.__x, y.__x}; }
};
typedef HL_ONE ${alias};
typedef HL_TWO ${alias}2;

namespace hl_${ptx} {
HL_BOTH constexpr HL_ONE single(Bits bits) { return ${type}_raw{bits}; }
HL_BOTH HL_TWO pair(unsigned word) { return ${type}2_raw{Bits(word), Bits(word >> 16)}; }
HL_BOTH unsigned word(HL_TWO a) { return a.x.__x | unsigned(a.y.__x) << 16; }
HL_BOTH double exactly(HL_ONE a) { return exactly(widen(a.__x)); }
// Whole numbers in the order of the values, with both zeros at 0.
HL_BOTH int order(HL_ONE a) { return a.__x & sign ? -(a.__x & ~sign) : a.__x; }
}  // namespace hl_${ptx}
#define HL_SINGLE hl_${ptx}::single
#define HL_PAIR hl_${ptx}::pair
#define HL_WORD hl_${ptx}::word
#define HL_EXACTLY hl_${ptx}::exactly

// Conversions
HL_BOTH float __${name}2float(HL_ONE a) { return a; }
HL_BOTH HL_ONE __float2${name}(float a) { return a; }
HL_BOTH HL_ONE __double2${name}(double a) { return a; }
#define HL_FROM_AS(from, From, mode) \
  HL_BOTH HL_ONE __##from##2${name}_##mode(From a) { return HL_SINGLE(hl_${ptx}::round_##mode(a)); }
#define HL_FROM_ALL(from, From) \
  HL_FROM_AS(from, From, rn) HL_FROM_AS(from, From, rz) HL_FROM_AS(from, From, rd) HL_FROM_AS(from, From, ru)
#if HL_NATIVE
#define HL_TO_AS(to, To, kind, constraint, mode, rounding)                                  \
  HL To __${name}2##to##_##mode(HL_ONE a) {                                                 \
    To whole;                                                                               \
    asm("cvt." rounding "." kind ".f32 %0, %1;" : "=" constraint(whole) : "f"(float(a)));   \
    return whole;                                                                           \
  }
#else
#define HL_TO_AS(to, To, kind, constraint, mode, rounding) HL_TO_##mode(to, To)
#define HL_TO_rz(to, To) HL_BOTH To __${name}2##to##_rz(HL_ONE a) { return a; }
#define HL_TO_rn(to, To)
#define HL_TO_rd(to, To)
#define HL_TO_ru(to, To)
#endif
#define HL_INTEGER(to, To, ...)                                                             \
  HL_FROM_ALL(to, To) HL_TO_AS(to, To, __VA_ARGS__, rn, "rni") HL_TO_AS(to, To, __VA_ARGS__, rz, "rzi") \
  HL_TO_AS(to, To, __VA_ARGS__, rd, "rmi") HL_TO_AS(to, To, __VA_ARGS__, ru, "rpi")
HL_FROM_ALL(float, float)
HL_INTEGER(short, short, "s16", "h") HL_INTEGER(ushort, unsigned short, "u16", "h")
HL_INTEGER(int, int, "s32", "r") HL_INTEGER(uint, unsigned, "u32", "r")
HL_INTEGER(ll, long long, "s64", "l") HL_INTEGER(ull, unsigned long long, "u64", "l")
HL_BOTH short __${name}_as_short(HL_ONE a) { return a.__x; }
HL_BOTH unsigned short __${name}_as_ushort(HL_ONE a) { return a.__x; }
HL_BOTH HL_ONE __short_as_${name}(short bits) { return HL_SINGLE(bits); }
HL_BOTH HL_ONE __ushort_as_${name}(unsigned short bits) { return HL_SINGLE(bits); }

// Pairs
HL_BOTH HL_TWO make_${name}2(HL_ONE x, HL_ONE y) { return {x, y}; }
HL_BOTH HL_TWO __halves2${name}2(HL_ONE x, HL_ONE y) { return {x, y}; }
HL_BOTH HL_TWO __${name}2${name}2(HL_ONE a) { return {a, a}; }
HL_BOTH HL_TWO __float2${name}2_rn(float a) { return __${name}2${name}2(a); }
HL_BOTH HL_TWO __floats2${name}2_rn(float x, float y) { return {HL_ONE(x), HL_ONE(y)}; }
HL_BOTH HL_TWO __float22${name}2_rn(float2 a) { return __floats2${name}2_rn(a.x, a.y); }
HL_BOTH float2 __${name}22float2(HL_TWO a) { return {float(a.x), float(a.y)}; }
HL_BOTH float __low2float(HL_TWO a) { return a.x; }
HL_BOTH float __high2float(HL_TWO a) { return a.y; }
HL_BOTH HL_ONE __low2${name}(HL_TWO a) { return a.x; }
HL_BOTH HL_ONE __high2${name}(HL_TWO a) { return a.y; }
HL_BOTH HL_TWO __low2${name}2(HL_TWO a) { return {a.x, a.x}; }
HL_BOTH HL_TWO __high2${name}2(HL_TWO a) { return {a.y, a.y}; }
HL_BOTH HL_TWO __lows2${name}2(HL_TWO a, HL_TWO b) { return {a.x, b.x}; }
HL_BOTH HL_TWO __highs2${name}2(HL_TWO a, HL_TWO b) { return {a.y, b.y}; }
HL_BOTH HL_TWO __lowhigh2highlow(HL_TWO a) { return {a.y, a.x}; }

// Arithmetic. The assembler may fuse a product with a sum unless one of them says .rn.
#if HL_NATIVE
HL_BOTH HL_ONE __hfma(HL_ONE a, HL_ONE b, HL_ONE c) {
  unsigned short bits;
  asm("fma.rn.${ptx} %0, %1, %2, %3;" : "=h"(bits) : "h"(a.__x), "h"(b.__x), "h"(c.__x));
  return HL_SINGLE(bits);
}
HL_BOTH HL_TWO __hfma2(HL_TWO a, HL_TWO b, HL_TWO c) {
  unsigned word;
  asm("fma.rn.${ptx}x2 %0, %1, %2, %3;" : "=r"(word) : "r"(HL_WORD(a)), "r"(HL_WORD(b)), "r"(HL_WORD(c)));
  return HL_PAIR(word);
}
#else
HL_BOTH HL_ONE __hfma(HL_ONE a, HL_ONE b, HL_ONE c) {
  double product = HL_EXACTLY(a) * HL_EXACTLY(b), addend = HL_EXACTLY(c), sum = product + addend;
  double part = sum - product, lost = (product - (sum - part)) + (addend - part);
  if (sum != sum) return HL_SINGLE(hl_${ptx}::not_a_number);
  // An inexact sum must not pass for a tie: move it one step towards the true one.
  long long bits = hl_${ptx}::same_bits<long long>(sum);
  if ((lost < 0 || lost > 0) && bits % 2 == 0) bits += (lost < 0) == (sum < 0) ? 1 : -1;
  return hl_${ptx}::same_bits<double>(bits);
}
HL_BOTH HL_TWO __hfma2(HL_TWO a, HL_TWO b, HL_TWO c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
#endif

#if HL_NATIVE
#define HL_BINARY(single, pair, code, ...)                                                 \
  HL_BOTH HL_ONE single(HL_ONE a, HL_ONE b) {                                              \
    unsigned short bits;                                                                   \
    asm(code ".${ptx} %0, %1, %2;" : "=h"(bits) : "h"(a.__x), "h"(b.__x));                 \
    return HL_SINGLE(bits);                                                                \
  }                                                                                        \
  HL_BOTH HL_TWO pair(HL_TWO a, HL_TWO b) {                                                \
    unsigned word;                                                                         \
    asm(code ".${ptx}x2 %0, %1, %2;" : "=r"(word) : "r"(HL_WORD(a)), "r"(HL_WORD(b)));     \
    return HL_PAIR(word);                                                                  \
  }
#else
#define HL_BINARY(single, pair, code, constant, ...)                                       \
  HL_BOTH HL_ONE single(HL_ONE a, HL_ONE b) {                                              \
    HL_ONE k = HL_SINGLE(constant);                                                        \
    return __hfma(__VA_ARGS__);                                                            \
  }                                                                                        \
  HL_BOTH HL_TWO pair(HL_TWO a, HL_TWO b) {                                                \
    HL_TWO k = {HL_SINGLE(constant), HL_SINGLE(constant)};                                 \
    return __hfma2(__VA_ARGS__);                                                           \
  }
#endif
#define HL_BASIC(op, ...) \
  HL_BINARY(__h##op, __h##op##2, #op, __VA_ARGS__) HL_BINARY(__h##op##_rn, __h##op##2_rn, #op ".rn", __VA_ARGS__)
HL_BASIC(add, hl_${ptx}::one, a, k, b)
HL_BASIC(sub, hl_${ptx}::sign | hl_${ptx}::one, b, k, a)
HL_BASIC(mul, hl_${ptx}::sign, a, b, k)

HL_BOTH bool __hisnan(HL_ONE a) { return (a.__x & 0x7FFF) > hl_${ptx}::infinity; }
HL_BOTH int __hisinf(HL_ONE a) { return (a.__x & 0x7FFF) != hl_${ptx}::infinity ? 0 : a.__x >> 15 ? -1 : 1; }
#define HL_NAN HL_SINGLE(hl_${ptx}::not_a_number)
#if HL_NATIVE
#define HL_SIGN(single, pair, code, change)                                   \
  HL_BOTH HL_ONE single(HL_ONE a) {                                           \
    unsigned short bits;                                                      \
    asm(code ".${ptx} %0, %1;" : "=h"(bits) : "h"(a.__x));                    \
    return HL_SINGLE(bits);                                                   \
  }                                                                           \
  HL_BOTH HL_TWO pair(HL_TWO a) {                                             \
    unsigned word;                                                            \
    asm(code ".${ptx}x2 %0, %1;" : "=r"(word) : "r"(HL_WORD(a)));             \
    return HL_PAIR(word);                                                     \
  }
#else
#define HL_SIGN(single, pair, code, change)                                                  \
  HL_BOTH HL_ONE single(HL_ONE a) { return __hisnan(a) ? HL_NAN : HL_SINGLE(a.__x change); } \
  HL_BOTH HL_TWO pair(HL_TWO a) { return {single(a.x), single(a.y)}; }
#endif
HL_SIGN(__hneg, __hneg2, "neg", ^ 0x8000) HL_SIGN(__habs, __habs2, "abs", & 0x7FFF)

#define HL_EACH_2(single, pair) \
  HL_BOTH HL_TWO pair(HL_TWO a, HL_TWO b) { return {single(a.x, b.x), single(a.y, b.y)}; }
HL_BOTH HL_ONE __hdiv(HL_ONE a, HL_ONE b) {
#if HL_NATIVE
  float quotient;
  asm("div.rn.f32 %0, %1, %2;" : "=f"(quotient) : "f"(float(a)), "f"(float(b)));
  return quotient;
#else
  return float(a) / float(b);
#endif
}
HL_EACH_2(__hdiv, __h2div)
HL_BOTH HL_TWO __hcmadd(HL_TWO a, HL_TWO b, HL_TWO c) {  // complex numbers
  return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

// Comparisons. Those that end in u are true if either side is NaN.
#define HL_FLAG(test) HL_SINGLE((test) ? hl_${ptx}::one : 0)
#define HL_COMPARE_PAIRS(test)                                                                            \
  HL_BOTH HL_TWO __h##test##2(HL_TWO a, HL_TWO b) { return {HL_FLAG(__h##test(a.x, b.x)), HL_FLAG(__h##test(a.y, b.y))}; } \
  HL_BOTH bool __hb##test##2(HL_TWO a, HL_TWO b) { return __h##test(a.x, b.x) & __h##test(a.y, b.y); }    \
  HL_BOTH unsigned __h##test##2_mask(HL_TWO a, HL_TWO b) {                                                \
    return (__h##test(a.x, b.x) ? 0xFFFFu : 0) | (__h##test(a.y, b.y) ? 0xFFFF0000u : 0);                 \
  }
#if HL_NATIVE
#define HL_TEST(test, op, if_nan)                                                                  \
  HL_BOTH bool __h##test(HL_ONE a, HL_ONE b) {                                                     \
    int holds;                                                                                     \
    asm("{ .reg .pred p; setp." #test ".${ptx} p, %1, %2; selp.s32 %0, 1, 0, p; }"                 \
        : "=r"(holds) : "h"(a.__x), "h"(b.__x));                                                   \
    return holds;                                                                                  \
  }
#else
#define HL_TEST(test, op, if_nan)                                                                  \
  HL_BOTH bool __h##test(HL_ONE a, HL_ONE b) {                                                     \
    return __hisnan(a) | __hisnan(b) ? if_nan : hl_${ptx}::order(a) op hl_${ptx}::order(b);        \
  }
#endif
#define HL_COMPARE(test, op, as_operator)                                                  \
  HL_TEST(test, op, false) HL_TEST(test##u, op, true)                                      \
  HL_COMPARE_PAIRS(test) HL_COMPARE_PAIRS(test##u)                                         \
  HL_BOTH bool operator op(const HL_ONE& a, const HL_ONE& b) { return __h##as_operator(a, b); } \
  HL_BOTH bool operator op(const HL_TWO& a, const HL_TWO& b) { return __hb##as_operator##2(a, b); }
HL_COMPARE(eq, ==, eq) HL_COMPARE(ne, !=, neu) HL_COMPARE(lt, <, lt)
HL_COMPARE(le, <=, le) HL_COMPARE(gt, >, gt) HL_COMPARE(ge, >=, ge)
HL_BOTH HL_TWO __hisnan2(HL_TWO a) { return {HL_FLAG(__hisnan(a.x)), HL_FLAG(__hisnan(a.y))}; }

#if HL_NATIVE
HL_BINARY(__hmin, __hmin2, "min") HL_BINARY(__hmin_nan, __hmin2_nan, "min.NaN")
HL_BINARY(__hmax, __hmax2, "max") HL_BINARY(__hmax_nan, __hmax2_nan, "max.NaN")
#else
#define HL_EXTREME(which, beats, join)                                                           \
  HL_BOTH HL_ONE __h##which(HL_ONE a, HL_ONE b) {                                                \
    if (__hisnan(a)) return __hisnan(b) ? HL_NAN : b;                                            \
    return a == b ? HL_SINGLE(a.__x join b.__x) : b beats a ? b : a;                             \
  }                                                                                              \
  HL_BOTH HL_ONE __h##which##_nan(HL_ONE a, HL_ONE b) { return __hisnan(a) | __hisnan(b) ? HL_NAN : __h##which(a, b); } \
  HL_EACH_2(__h##which, __h##which##2) HL_EACH_2(__h##which##_nan, __h##which##2_nan)
HL_EXTREME(min, <, |) HL_EXTREME(max, >, &)
#endif

namespace hl_${ptx} {
HL_BOTH HL_ONE saturated(HL_ONE a) { return __hmin(__hmax(a, single(0)), single(one)); }
HL_BOTH HL_TWO saturated(HL_TWO a) { return {saturated(a.x), saturated(a.y)}; }
}  // namespace hl_${ptx}
#define HL_SATURATING(T, op) HL_BOTH T op##_sat(T a, T b) { return hl_${ptx}::saturated(op##_rn(a, b)); }
HL_SATURATING(HL_ONE, __hadd) HL_SATURATING(HL_ONE, __hsub) HL_SATURATING(HL_ONE, __hmul)
HL_SATURATING(HL_TWO, __hadd2) HL_SATURATING(HL_TWO, __hsub2) HL_SATURATING(HL_TWO, __hmul2)
HL_BOTH HL_ONE __hfma_sat(HL_ONE a, HL_ONE b, HL_ONE c) { return hl_${ptx}::saturated(__hfma(a, b, c)); }
HL_BOTH HL_TWO __hfma2_sat(HL_TWO a, HL_TWO b, HL_TWO c) { return hl_${ptx}::saturated(__hfma2(a, b, c)); }
HL_BOTH HL_ONE __hfma_relu(HL_ONE a, HL_ONE b, HL_ONE c) { return __hmax_nan(__hfma(a, b, c), HL_SINGLE(0)); }
HL_BOTH HL_TWO __hfma2_relu(HL_TWO a, HL_TWO b, HL_TWO c) { return __hmax2_nan(__hfma2(a, b, c), HL_PAIR(0)); }

#define HL_OPERATOR(T, op, function)                                      \
  HL_BOTH T operator op(const T& a, const T& b) { return function(a, b); } \
  HL_BOTH T& operator op##=(T& a, const T& b) { return a = function(a, b); }
#define HL_STEP(T, op, function, unit)                                    \
  HL_BOTH T& operator op(T& a) { return a = function(a, unit); }          \
  HL_BOTH T operator op(T& a, int) { T old = a; op a; return old; }
#define HL_OPERATORS(T, n, divide, unit)                                                 \
  HL_OPERATOR(T, +, __hadd##n) HL_OPERATOR(T, -, __hsub##n)                              \
  HL_OPERATOR(T, *, __hmul##n) HL_OPERATOR(T, /, divide)                                 \
  HL_STEP(T, ++, __hadd##n, unit) HL_STEP(T, --, __hsub##n, unit)                        \
  HL_BOTH T operator+(const T& a) { return a; }                                          \
  HL_BOTH T operator-(const T& a) { return __hneg##n(a); }
HL_OPERATORS(HL_ONE, , __hdiv, HL_SINGLE(hl_${ptx}::one))
HL_OPERATORS(HL_TWO, 2, __h2div, HL_PAIR(hl_${ptx}::one * 0x10001u))

#if HL_NATIVE
// Mathematics, rounded correctly. Float is enough, except near a tie and where it would flush.
#define HL_FUNCTION(function, result)                                 \
  HL HL_ONE h##function(HL_ONE a) { float x = a; return result; }     \
  HL HL_TWO h2##function(HL_TWO a) { return {h##function(a.x), h##function(a.y)}; }
#define HL_INSTRUCTION(function, code)                                                                 \
  namespace hl_${ptx} {                                                                                \
  HL float function##_of(float x) { asm(code ".f32 %0, %0;" : "+f"(x)); return x; }                    \
  }                                                                                                    \
  HL_FUNCTION(function, hl_${ptx}::function##_of(x))
HL_INSTRUCTION(floor, "cvt.rmi.f32") HL_INSTRUCTION(ceil, "cvt.rpi.f32")
HL_INSTRUCTION(trunc, "cvt.rzi.f32") HL_INSTRUCTION(rint, "cvt.rni.f32")
HL_INSTRUCTION(sqrt, "sqrt.rn") HL_INSTRUCTION(rcp, "rcp.rn") HL_INSTRUCTION(rsqrt, "rsqrt.approx")
namespace hl_${ptx} {
HL float exp10_of(float x) { return powf(10.0f, x); }
HL double exp10_of(double x) { return pow(10.0, x); }
HL bool is_in_doubt(HL_ONE a, float result) {
  bool is_flushed = fraction_bits == 7 && a.__x & ~sign && (fabsf(float(a)) < 2e-38f || fabsf(result) < 2e-38f);
  return is_flushed || round_rn(result * 0.999999f) != round_rn(result * 1.000001f);
}
}  // namespace hl_${ptx}
#define HL_ROUNDED(function, of)                                                    \
  HL HL_ONE h##function(HL_ONE a) {                                                 \
    float quick = of(float(a));                                                     \
    if (!hl_${ptx}::is_in_doubt(a, quick)) return quick;                            \
    double precise = of(HL_EXACTLY(a));                                             \
    return precise == precise ? HL_ONE(precise) : HL_NAN;                           \
  }                                                                                 \
  HL HL_TWO h2##function(HL_TWO a) { return {h##function(a.x), h##function(a.y)}; }
HL_ROUNDED(exp, exp) HL_ROUNDED(exp2, exp2) HL_ROUNDED(exp10, hl_${ptx}::exp10_of)
HL_ROUNDED(log, log) HL_ROUNDED(log2, log2) HL_ROUNDED(log10, log10)
HL_ROUNDED(sin, sin) HL_ROUNDED(cos, cos) HL_ROUNDED(tanh, tanh)

// Warps and memory
#define HL_SHUFFLE(function, By)                                                         \
  HL HL_ONE function(unsigned lanes, HL_ONE a, By by, int width = 32) {                  \
    return HL_SINGLE(function(lanes, unsigned(a.__x), by, width));                       \
  }                                                                                      \
  HL HL_TWO function(unsigned lanes, HL_TWO a, By by, int width = 32) {                  \
    return HL_PAIR(function(lanes, HL_WORD(a), by, width));                              \
  }
HL_SHUFFLE(__shfl_sync, int) HL_SHUFFLE(__shfl_up_sync, unsigned)
HL_SHUFFLE(__shfl_xor_sync, int) HL_SHUFFLE(__shfl_down_sync, unsigned)
#define HL_LOAD(function)                                                     \
  HL HL_ONE function(const HL_ONE* at) { return HL_SINGLE(function(&at->__x)); } \
  HL HL_TWO function(const HL_TWO* at) { return HL_PAIR(function((const unsigned*)at)); }
#define HL_STORE(function)                                                    \
  HL void function(HL_ONE* at, HL_ONE a) { function(&at->__x, a.__x); }       \
  HL void function(HL_TWO* at, HL_TWO a) { function((unsigned*)at, HL_WORD(a)); }
HL_LOAD(__ldg) HL_LOAD(__ldca) HL_LOAD(__ldcg) HL_LOAD(__ldcs) HL_STORE(__stcg) HL_STORE(__stcs)
HL HL_ONE atomicAdd(HL_ONE* at, HL_ONE a) {
  unsigned short old;
  asm volatile("atom.add.noftz.${ptx} %0, [%1], %2;" : "=h"(old) : "l"(at), "h"(a.__x) : "memory");
  return HL_SINGLE(old);
}
HL HL_TWO atomicAdd(HL_TWO* at, HL_TWO a) {
  unsigned old;
  asm volatile("atom.add.noftz.${ptx}x2 %0, [%1], %2;" : "=r"(old) : "l"(at), "r"(HL_WORD(a)) : "memory");
  return HL_PAIR(old);
}
#endif

#define CUDART_ZERO_${constant} __ushort_as_${name}(0)
#define CUDART_NEG_ZERO_${constant} __ushort_as_${name}(hl_${ptx}::sign)
#define CUDART_ONE_${constant} __ushort_as_${name}(hl_${ptx}::one)
#define CUDART_INF_${constant} __ushort_as_${name}(hl_${ptx}::infinity)
#define CUDART_NAN_${constant} __ushort_as_${name}(hl_${ptx}::not_a_number)
#define CUDART_MAX_NORMAL_${constant} __ushort_as_${name}(hl_${ptx}::infinity - 1)
#define CUDART_MIN_DENORM_${constant} __ushort_as_${name}(1)

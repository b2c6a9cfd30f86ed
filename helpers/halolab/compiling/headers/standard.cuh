// Stands in for the standard headers when a file includes any: the names that kernels use.
// HL_STD_x is defined if the file uses std::x. Such names could clash with a file's own.
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
typedef long long intptr_t;
typedef unsigned long long uintptr_t;
typedef unsigned short ushort;
typedef unsigned int uint;
#ifdef HL_WORD_uchar
typedef unsigned char uchar;
#endif
#ifdef HL_WORD_ulong
typedef unsigned long ulong;
#endif
#ifdef HL_WORD_ssize_t
typedef ptrdiff_t ssize_t;
#endif
#ifndef CUDART_VERSION
#define CUDART_VERSION 13000
#endif
#define CUDA_VERSION CUDART_VERSION
#ifndef NULL
#define NULL nullptr
#endif
#define CHAR_BIT 8
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define INT8_MAX 127
#define INT8_MIN (-128)
#define UCHAR_MAX 255
#define UINT8_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define INT16_MAX SHRT_MAX
#define INT16_MIN SHRT_MIN
#define USHRT_MAX 65535
#define UINT16_MAX USHRT_MAX
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define RAND_MAX INT_MAX
#define UINT_MAX 4294967295u
#define UINT32_MAX UINT_MAX
#define ULONG_MAX (~0ul)
#define LONG_MAX ((long)(ULONG_MAX >> 1))
#define LONG_MIN (-LONG_MAX - 1)
#define LLONG_MAX 9223372036854775807ll
#define LLONG_MIN (-LLONG_MAX - 1)
#define INT64_MAX LLONG_MAX
#define INT64_MIN LLONG_MIN
#define ULLONG_MAX 18446744073709551615ull
#define UINT64_MAX ULLONG_MAX
#define SIZE_MAX (~(size_t)0)
#define FLT_MAX 3.402823466e+38f
#define FLT_MIN 1.175494351e-38f
#define FLT_EPSILON 1.192092896e-07f
#define DBL_MAX 1.7976931348623158e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#define INFINITY __int_as_float(0x7f800000)
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define NAN __int_as_float(0x7fffffff)
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_LOG2E 1.4426950408889634074
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define CUDART_INF_F INFINITY
#define CUDART_INF HUGE_VAL
#define CUDART_NAN_F NAN
#define CUDART_PI_F 3.141592654f
#define CUDART_PI M_PI

#define HL __device__ constexpr
namespace std {
using ::size_t; using ::ptrdiff_t; using ::intptr_t; using ::uintptr_t;
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t;
using ::abs; using ::llabs; using ::printf; using ::memcpy; using ::memset;
using ::isnan; using ::isinf; using ::isfinite; using ::signbit;
#define HL_MATH(name) using ::name; using ::name##f;
HL_MATH(fabs) HL_MATH(fmin) HL_MATH(fmax) HL_MATH(fma) HL_MATH(fmod) HL_MATH(copysign) HL_MATH(pow)
HL_MATH(sqrt) HL_MATH(cbrt) HL_MATH(hypot) HL_MATH(erf) HL_MATH(exp) HL_MATH(exp2) HL_MATH(expm1)
HL_MATH(log) HL_MATH(log2) HL_MATH(log10) HL_MATH(log1p) HL_MATH(sin) HL_MATH(cos) HL_MATH(tan)
HL_MATH(asin) HL_MATH(acos) HL_MATH(atan) HL_MATH(atan2) HL_MATH(sinh) HL_MATH(cosh) HL_MATH(tanh)
HL_MATH(floor) HL_MATH(ceil) HL_MATH(round) HL_MATH(trunc) HL_MATH(rint)
#ifndef __clang__
HL_MATH(asinh) HL_MATH(acosh) HL_MATH(atanh) HL_MATH(erfc) HL_MATH(lgamma) HL_MATH(tgamma)
HL_MATH(lround) HL_MATH(llround) HL_MATH(lrint) HL_MATH(llrint) HL_MATH(nearbyint) HL_MATH(fdim)
HL_MATH(remainder) HL_MATH(remquo) HL_MATH(nextafter) HL_MATH(logb) HL_MATH(ilogb) HL_MATH(frexp)
HL_MATH(ldexp) HL_MATH(modf) HL_MATH(scalbn) HL_MATH(scalbln) HL_MATH(nan)
using ::labs;
#endif
#undef HL_MATH

// Unlike CUDA's min and max, these give their first argument if either is NaN.
template <class T> HL const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> HL const T& max(const T& a, const T& b) { return a < b ? b : a; }
// For mixed types. The leading int keeps these out of a call that names its type.
template <int = 0, class A, class B, class... None> __device__ auto min(A a, B b, None...) { return ::min(a, b); }
template <int = 0, class A, class B, class... None> __device__ auto max(A a, B b, None...) { return ::max(a, b); }
template <class T, size_t N> HL T min(const T (&all)[N]) {
  T least = all[0];
  for (const T& each : all) least = each < least ? each : least;
  return least;
}
template <class T, size_t N> HL T max(const T (&all)[N]) {
  T most = all[0];
  for (const T& each : all) most = most < each ? each : most;
  return most;
}

template <class T, T v> struct integral_constant { static constexpr T value = v; };
typedef integral_constant<bool, true> true_type;
typedef integral_constant<bool, false> false_type;
template <class A, class B> struct is_same : false_type {};
template <class A> struct is_same<A, A> : true_type {};
template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool b, class T = void> using enable_if_t = typename enable_if<b, T>::type;
template <class T, class... Any> constexpr bool hl_among = (is_same_v<const volatile T, const volatile Any> || ...);
template <class T> constexpr bool is_floating_point_v = hl_among<T, float, double>;
template <class T> constexpr bool is_unsigned_v =
    hl_among<T, bool, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>;
template <class T> constexpr bool is_integral_v =
    is_unsigned_v<T> || hl_among<T, char, signed char, short, int, long, long long>;
template <class T> constexpr bool is_arithmetic_v = is_integral_v<T> || is_floating_point_v<T>;
template <class T> constexpr bool is_signed_v = is_arithmetic_v<T> && !is_unsigned_v<T>;
template <class T> struct is_floating_point : integral_constant<bool, is_floating_point_v<T>> {};
template <class T> struct is_unsigned : integral_constant<bool, is_unsigned_v<T>> {};
template <class T> struct is_integral : integral_constant<bool, is_integral_v<T>> {};
template <class T> struct is_arithmetic : integral_constant<bool, is_arithmetic_v<T>> {};
template <class T> struct is_signed : integral_constant<bool, is_signed_v<T>> {};

#if defined(HL_STD_conditional) || defined(HL_STD_conditional_t)
template <bool, class A, class B> struct conditional { typedef A type; };
template <class A, class B> struct conditional<false, A, B> { typedef B type; };
template <bool b, class A, class B> using conditional_t = typename conditional<b, A, B>::type;
#endif

#ifdef HL_STD_numeric_limits
template <class T, bool = is_integral_v<T>> struct numeric_limits;
template <class T> struct numeric_limits<T, true> {
  static constexpr bool is_integer = true, is_signed = is_signed_v<T>, has_infinity = false;
  static constexpr int digits = is_same_v<T, bool> ? 1 : 8 * sizeof(T) - (is_signed ? 1 : 0);
  static HL T max() { return T(~0ull >> (64 - digits)); }
  static HL T min() { return is_signed ? T(-max() - 1) : T(0); }
  static HL T lowest() { return min(); }
  static HL T epsilon() { return 0; }
  static HL T infinity() { return 0; }
};
template <class T> struct numeric_limits<T, false> {
  static_assert(is_floating_point_v<T>, "numeric_limits needs an integer, float or double");
  static constexpr bool is_integer = false, is_signed = true, has_infinity = true;
  static constexpr int digits = sizeof(T) == 4 ? 24 : 53;
  static HL T max() { return T(sizeof(T) == 4 ? FLT_MAX : DBL_MAX); }
  static HL T min() { return T(sizeof(T) == 4 ? FLT_MIN : DBL_MIN); }
  static HL T lowest() { return -max(); }
  static HL T epsilon() { return T(sizeof(T) == 4 ? FLT_EPSILON : DBL_EPSILON); }
  static __device__ T infinity() { return INFINITY; }
  static __device__ T quiet_NaN() { return NAN; }
};
#endif

#ifdef HL_STD_byte
enum class byte : unsigned char {};
template <class T> HL T to_integer(byte a) { return T(a); }
HL byte operator~(byte a) { return byte(~unsigned(a)); }
#define HL_OPERATOR(op, Right)                                                 \
  HL byte operator op(byte a, Right b) { return byte(unsigned(a) op unsigned(b)); } \
  HL byte& operator op##=(byte& a, Right b) { return a = a op b; }
HL_OPERATOR(&, byte) HL_OPERATOR(|, byte) HL_OPERATOR(^, byte) HL_OPERATOR(<<, int) HL_OPERATOR(>>, int)
#undef HL_OPERATOR
#endif

#ifdef HL_STD_swap
template <class T> HL void swap(T& a, T& b) { T old = a; a = b; b = old; }
#endif

#ifdef HL_STD_clamp
template <class T> HL const T& clamp(const T& a, const T& low, const T& high) {
  return a < low ? low : high < a ? high : a;
}
#endif

#ifdef HL_STD_array
template <class T, size_t N> struct array {
  T items[N];
  HL T& operator[](size_t i) { return items[i]; }
  HL const T& operator[](size_t i) const { return items[i]; }
  HL T* data() { return items; }
  HL const T* data() const { return items; }
  HL T* begin() { return items; }
  HL const T* begin() const { return items; }
  HL T* end() { return items + N; }
  HL const T* end() const { return items + N; }
  HL size_t size() const { return N; }
  HL void fill(const T& value) { for (T& item : items) item = value; }
};
#endif

#if defined(HL_STD_pair) || defined(HL_STD_make_pair)
template <class A, class B> struct pair {
  A first;
  B second;
  HL pair() : first(), second() {}
  HL pair(const A& a, const B& b) : first(a), second(b) {}
};
template <class A, class B> HL pair<A, B> make_pair(A a, B b) { return {a, b}; }
#endif
}  // namespace std

// nvcc takes these two with any mix of numbers, as doubles. Clang's prelude does too.
template <class A, class B> using hl_as_double = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, double>;
#ifndef __clang__
template <class A, class B> __device__ hl_as_double<A, B> pow(A a, B b) { return pow(double(a), double(b)); }
template <class A, class B> __device__ hl_as_double<A, B> copysign(A a, B b) { return copysign(double(a), double(b)); }
namespace std { using ::pow; using ::copysign; }
#endif
#ifdef HL_WORD_cuda
namespace cuda { namespace std = ::std; }
#endif
#undef HL

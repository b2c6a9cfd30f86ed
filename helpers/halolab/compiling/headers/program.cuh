// For the kernels of a whole program, which the host's preprocessor has been through: what the
// system's macros have turned into, and what nvcc takes from the system's headers.
#define __null nullptr
#define __builtin_inff() __int_as_float(0x7f800000)
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_inf() __longlong_as_double(0x7ff0000000000000)
#define __builtin_huge_val() __builtin_inf()
#define __builtin_nanf(payload) __int_as_float(0x7fc00000)
#define __builtin_nan(payload) __longlong_as_double(0x7ff8000000000000)
#ifndef __clang__
#define __builtin_offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
#endif
#define register

// Overloads and templates can tell long from long long.
#ifdef __linux__
typedef long hl_int64_t;
typedef unsigned long hl_uint64_t;
namespace std { using ::hl_int64_t; using ::hl_uint64_t; }
#define int64_t hl_int64_t
#define uint64_t hl_uint64_t
#endif

// NVRTC gives pow(float, int) as a float, and C++ as a double.
__device__ inline float hl_pow(float a, float b) { return powf(a, b); }
__device__ inline double hl_pow(double a, double b) { return pow(a, b); }
template <class A, class B> __device__ hl_as_double<A, B> hl_pow(A a, B b) { return pow(double(a), double(b)); }
namespace std { using ::hl_pow; }
#define pow hl_pow

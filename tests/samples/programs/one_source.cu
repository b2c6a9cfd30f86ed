// Host and device must make the same of the same text: of macros, types and <cmath>.
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#define NAME_OF(header) #header
#include NAME_OF(one_source.h)

template <class T> struct Kind { static constexpr int value = 0; };
template <> struct Kind<int64_t> { static constexpr int value = 1; };
struct Padded { char c; double d; };
namespace counts { __device__ int first(ARM), second(ARM * ARM); }
__device__ int twice(Padded);

constexpr int VALUES = 24;
template <class T> __host__ __device__ void fill(double* out, int n, float x) {
  assert(out != NULL);
  double all[VALUES] = {
      ARM, OF_THE_SYSTEM, EXIT_FAILURE, RAND_MAX, SHRT_MIN, FLT_DIG, DBL_MAX, FLT_MIN * x * x, M_SQRT2,
      offsetof(Padded, d), Kind<T>::value, -INFINITY, HUGE_VAL, double(std::isnan(NAN)),
      sizeof(pow(x, n)), sizeof(std::pow(x, x)), std::pow(n, 2), std::sqrt(n + 1.0), double(std::signbit(-x)),
      copysign(x, -1.0), std::round(x * 5), pow(x, 1e-9), std::fmod(7.0f, x + 1), std::fma(x, x, x)};
  for (int i = 0; i < VALUES; ++i) out[i] = all[i];
}
template <class T> __global__ void on_device(double* out, int n, float x) {
  fill<T>(out, n, x);
  counts::first += twice({0, 2}), ++counts::second;
}
__device__ int twice(Padded p) { return 2 * p.d; }

int main() {
  double host[VALUES], *device;
  cudaMallocManaged(&device, sizeof host);
  fill<int64_t>(host, 3, 0.5f);
  on_device<int64_t><<<1, 1>>>(device, 3, 0.5f);
  cudaDeviceSynchronize();
  for (int i = 0; i < VALUES; ++i) printf("%.9g %.9g\n", host[i], device[i]);
  int first, second;
  cudaMemcpyFromSymbol(&first, counts::first, sizeof first);
  cudaMemcpyFromSymbol(&second, counts::second, sizeof second);
  printf("%d %d\n", first, second);
}

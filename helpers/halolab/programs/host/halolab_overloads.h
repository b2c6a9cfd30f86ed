// What C++ adds to the runtime, and what translation.py puts in place of CUDA's own syntax.
#pragma once
#include <cmath>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <typeinfo>
#include <utility>

template <class T> cudaError_t cudaMalloc(T** p, size_t size) { return cudaMalloc((void**)p, size); }
template <class T> cudaError_t cudaMallocAsync(T** p, size_t size, cudaStream_t stream) { return cudaMallocAsync((void**)p, size, stream); }
template <class T> cudaError_t cudaMallocPitch(T** p, size_t* pitch, size_t width, size_t height) { return cudaMallocPitch((void**)p, pitch, width, height); }
template <class T> cudaError_t cudaMallocManaged(T** p, size_t size, unsigned flags = cudaMemAttachGlobal) { return cudaMallocManaged((void**)p, size, flags); }
template <class T> cudaError_t cudaMallocHost(T** p, size_t size, unsigned = 0) { return cudaMallocHost((void**)p, size); }
template <class T> cudaError_t cudaHostAlloc(T** p, size_t size, unsigned flags) { return cudaHostAlloc((void**)p, size, flags); }
template <class T> cudaError_t cudaHostGetDevicePointer(T** p, void* host, unsigned flags) { return cudaHostGetDevicePointer((void**)p, host, flags); }
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags) { return cudaEventCreateWithFlags(event, flags); }
inline cudaError_t cudaMemPrefetchAsync(const void* p, size_t size, cudaMemLocation to, unsigned, cudaStream_t stream = 0) {
  return cudaMemPrefetchAsync(p, size, to.type == cudaMemLocationTypeDevice ? to.id : cudaCpuDeviceId, stream);
}
inline cudaError_t cudaMemAdvise(const void* p, size_t size, cudaMemoryAdvise advice, cudaMemLocation where) { return cudaMemAdvise(p, size, advice, where.id); }
inline cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) { return {width, height, depth}; }
inline cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaPitchedPtr make_cudaPitchedPtr(void* p, size_t pitch, size_t xsize, size_t ysize) { return {p, pitch, xsize, ysize}; }

// A symbol is passed by name, and known by the address of its stand-in on the host.
template <class T> cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpyToSymbol((const void*)&symbol, from, size, offset, kind);
}
template <class T> cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0) {
  return cudaMemcpyToSymbolAsync((const void*)&symbol, from, size, offset, kind, stream);
}
template <class T> cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpyFromSymbol(to, (const void*)&symbol, size, offset, kind);
}
template <class T> cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = 0) {
  return cudaMemcpyFromSymbolAsync(to, (const void*)&symbol, size, offset, kind, stream);
}
template <class T> cudaError_t cudaGetSymbolAddress(void** p, const T& symbol) { return cudaGetSymbolAddress(p, (const void*)&symbol); }
template <class T> cudaError_t cudaGetSymbolSize(size_t* size, const T& symbol) { return cudaGetSymbolSize(size, (const void*)&symbol); }

template <class T> cudaError_t cudaLaunchKernel(T* kernel, dim3 grid, dim3 block, void** arguments, size_t shared = 0, cudaStream_t stream = 0) {
  return cudaLaunchKernel((const void*)kernel, grid, block, arguments, shared, stream);
}
template <class T> cudaError_t cudaFuncSetCacheConfig(T* kernel, cudaFuncCache cache) { return cudaFuncSetCacheConfig((const void*)kernel, cache); }
template <class T> cudaError_t cudaFuncSetAttribute(T* kernel, cudaFuncAttribute attribute, int value) { return cudaFuncSetAttribute((const void*)kernel, attribute, value); }
template <class T> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* found, T* kernel) { return cudaFuncGetAttributes(found, (const void*)kernel); }
template <class T> cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, T* kernel, int threads, size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, threads, shared);
}
template <class T> cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* threads, T* kernel, size_t shared = 0, int most = 0) {
  return cudaOccupancyMaxPotentialBlockSize(grid, threads, (const void*)kernel, shared, most);
}

namespace halolab {
struct Bytes { const volatile void* start; size_t size; };
struct Unnamed {};  // a parameter that the kernel cannot read
template <class T> Bytes bytes_of(const T& value) { return {(const volatile void*)__builtin_addressof(value), sizeof value}; }
inline Bytes bytes_of(Unnamed) { return {nullptr, 0}; }
// A kernel gets a parameter that is a reference as an address.
template <class Declared, class T> decltype(auto) passed(T& value) {
  if constexpr (std::is_reference<Declared>::value) return __builtin_addressof(value);
  else return (value);
}

void configure(int site, dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);
bool identifying(int unit, const std::type_info& kernel);
void send_launch(int unit, const std::type_info& kernel, const Bytes* arguments, size_t count);
int declare_variable(int site, const volatile void* stand_in, size_t size);
[[noreturn]] void device_only(int site);

// A kernel is known by a type that is declared inside it: the type's name holds the kernel's.
template <class... T> void launch(int unit, const std::type_info& kernel, const T&... arguments) {
  const Bytes all[] = {bytes_of(arguments)..., {}};
  send_launch(unit, kernel, all, sizeof...(T));
}
}  // namespace halolab

#ifdef __CUDACC__
// These stay in the text until translation.py has seen them.
#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __constant__ __constant__
#define __managed__ __managed__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline

// Names that the parts of device code which the host compiler still sees may use.
extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;
extern const int warpSize;

// nvcc gives host code these too. As templates, they give way to a program's own.
namespace halolab_mathematics {
template <class A, class B> using Common = typename std::enable_if<
    std::is_convertible<A, double>::value && std::is_convertible<B, double>::value, decltype(A() + B())>::type;
template <class A, class B> Common<A, B> min(A a, B b) { return a != a || Common<A, B>(b) < Common<A, B>(a) ? b : a; }
template <class A, class B> Common<A, B> max(A a, B b) { return a != a || Common<A, B>(a) < Common<A, B>(b) ? b : a; }
template <class A, class B> unsigned umin(A a, B b) { return min(unsigned(a), unsigned(b)); }
template <class A, class B> unsigned umax(A a, B b) { return max(unsigned(a), unsigned(b)); }
#define HL_FUNCTION(name, value)                                                 \
  template <class T> double name(T given) { double x = given; return value; }    \
  template <class T> float name##f(T x) { return float(name(float(x))); }
HL_FUNCTION(rsqrt, 1 / ::sqrt(x))
HL_FUNCTION(rcbrt, 1 / ::cbrt(x))
HL_FUNCTION(normcdf, ::erfc(-x / ::sqrt(2.0)) / 2)
HL_FUNCTION(sinpi, ::fmod(x, 1) == 0 ? 0 * x : ::sin(M_PI * ::fmod(x, 2)))
HL_FUNCTION(cospi, ::fabs(::fmod(x, 1)) == 0.5 ? 0 : ::cos(M_PI * ::fmod(x, 2)))
#undef HL_FUNCTION
}  // namespace halolab_mathematics
using namespace halolab_mathematics;
#else
#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#endif

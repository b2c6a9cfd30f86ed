// What a .cu file needs to compile as host C++. gpu.cpp has the other half.
typedef unsigned long size_t;
typedef _Float16 half;
struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 {
  float x, y, z, w;
  float4() = default;
  float4(float x, float y = 0, float z = 0, float w = 0) : x(x), y(y), z(z), w(w) {}
  // GCC has no hook for loading an argument, or for storing what a function returns.
  float4(const float4&);
  float4& operator=(const float4&);
};
struct alignas(16) uint4 { unsigned x, y, z, w; };
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
template <class A, class B> auto min(A a, B b) { return a < b ? a + 0 * b : b + 0 * a; }
template <class A, class B> auto max(A a, B b) { return a > b ? a + 0 * b : b + 0 * a; }
extern "C" float fmaf(float, float, float), fmaxf(float, float), fabsf(float);
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__
#define __launch_bounds__(...)
#define __align__(bytes)
#define __syncthreads() wait_for_block(__LINE__)

void wait_for_block(int line);
void __syncwarp(unsigned mask = 0);
float __shfl_down_sync(unsigned mask, float value, int distance);
float __shfl_xor_sync(unsigned mask, float value, int bits);
float atomicAdd(float* to, float value);
unsigned __cvta_generic_to_shared(const void* pointer);
void __pipeline_memcpy_async(void* to, const void* from, size_t bytes);
void __pipeline_commit();
void __pipeline_wait_prior(size_t groups);
void* shared_array(const void* site, size_t bytes);  // 0 bytes: as many as the launch gives
void ptx(const char* text, ...);                     // with the address of each operand
template <class T> void* operand(const T& value) { return (void*)&value; }

// Streams are left out: all work is done when it is asked for.
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
typedef int cudaStream_t;
struct Shape {
  dim3 grid, block;
  size_t shared;
  Shape(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t = 0)
      : grid(grid), block(block), shared(shared) {}
};
void run_grid(Shape shape, void (*thread)(void*), void* context);
template <class Kernel> void launch(Shape shape, Kernel kernel) {
  run_grid(shape, [](void* each) { (*(Kernel*)each)(); }, &kernel);
}
void* allocate(size_t bytes);
template <class T> int cudaMalloc(T** pointer, size_t bytes) { return *pointer = (T*)allocate(bytes), 0; }
int cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind);
int cudaMemset(void* to, int value, size_t bytes);
template <class T> int cudaMemcpyToSymbol(T& to, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return offset + bytes > sizeof to || cudaMemcpy((char*)&to + offset, from, bytes, kind);
}
inline int cudaFree(void*) { return 0; }
inline int cudaDeviceSynchronize() { return 0; }

// The oracle adds this function to each file.
struct Pointer {
  void* address;
  size_t bytes;
  template <class T> operator T*() const { return (T*)address; }
};
void call(Shape shape, const Pointer* arrays, const double* scalars);

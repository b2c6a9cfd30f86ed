// Right. The ways in which C++ can name, declare and launch a kernel.
#include <algorithm>
#include <cassert>
#include <iostream>
#include <memory>
#include <numeric>
#include <string>
#include <vector>
using namespace std;
#define HD __host__ __device__
#define RUN(kernel, ...) kernel<<<1, N>>>(__VA_ARGS__)
constexpr int N = 8;
enum class Mode { add, subtract };
typedef float (*Operation)(float);

struct Complex {
  float re, im;
  __device__ Complex(float a, float b) : re(a), im{b} { assert(threadIdx.x < N); }
  __device__ Complex operator*(const Complex& o) const { return Complex(re * o.re - im * o.im, re * o.im + im * o.re); }
};
struct Triple { HD float operator()(float x) const { return 3 * x; } };
HD inline int side() {
#ifdef __CUDA_ARCH__
  return 1;
#else
  return 2;
#endif
}
template <class T> __device__ __forceinline__ auto halve(T x) { return x / 2; }
__device__ float negate_it(float x) { return -x; }
__device__ Operation chosen = negate_it;

namespace lab { namespace {
__constant__ float2 shift = {1, 2};
template <typename T, Mode M = Mode::add> __global__ void offset(T* data, T by = 1) { data[threadIdx.x] += M == Mode::add ? by : -by; }
} }
__global__ void fill(float* data, float value);
__global__ void fill(int* data, int, int value) { data[threadIdx.x] = value + side(); }
extern "C" __global__ void iota_c(float* data) { data[threadIdx.x] = threadIdx.x + lab::shift.y; }
static __global__ void spin(float (*rows)[4], const std::size_t n) {
  Complex z = Complex(rows[threadIdx.x / 4][threadIdx.x % 4], 1) * Complex(0, n);
  rows[threadIdx.x / 4][threadIdx.x % 4] = chosen(halve(z.im));
}
template <class F, class... More> __global__ void apply(float* data, F f, More... more) { data[threadIdx.x] = f(data[threadIdx.x]) + (0 + ... + more); }
__global__ void gather(float** rows, float* out) { out[threadIdx.x] = rows[threadIdx.x % 2][N - 1 - threadIdx.x]; }
__global__ void fill(float* data, float value) { data[threadIdx.x] = value; }

template <class T> class Buffer {
 public:
  Buffer() { ::cudaMalloc(reinterpret_cast<void**>(&data_), N * sizeof(T)); }
  ~Buffer() { cudaFree(data_); }
  T* get() const { return data_; }
  void show(const string& title) const {
    vector<T> host(N);
    cudaMemcpy(&host[0], data_, N * sizeof(T), cudaMemcpyDeviceToHost);
    cout << title << ":";
    for (T x : host) cout << " " << x;
    cout << endl;
  }
 private:
  T* data_;
};

int main() {
  Buffer<float> a, b, c;
  Buffer<int> whole;
  fill<<<1, N>>>(b.get(), 2);
  fill << <1, N >> > (whole.get(), 0, 5);
  RUN(iota_c, a.get());
  lab::offset<<<1, min(N, 100u)>>>(a.get());
  if (side() == 2) ::lab::offset<int, Mode::subtract><<<dim3(1), max(1.0, 8.0)>>>(whole.get(), 10); else abort();
  whole.show("whole");
  spin<<<1, N>>>((float (*)[4])a.get(), 4);
  apply<<<1, N>>>(a.get(), Triple(), 1, 0.5f);
  a.show("a");
  void (*table[])(float*) = {iota_c};
  table[0]<<<1, N>>>(c.get());
  (*table[0])<<<1, N>>>(c.get());
  float* rows[] = {a.get(), b.get()}, **d_rows;
  cudaMalloc(&d_rows, sizeof rows);
  unique_ptr<float*, decltype(&cudaFree)> owner(d_rows, cudaFree);
  cudaMemcpy(d_rows, rows, sizeof rows, cudaMemcpyDefault);
  [&] { gather<<<1, N>>>(d_rows, c.get()); }();
  c.show("c");
}

// One case a run, chosen by the argument. "finds" marks each line that must be reported, and how.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vector>
const int N = 64;
const size_t BYTES = N * sizeof(float);
struct Signal { int n; float* samples; };
__device__ float scratch[N];
__constant__ float filter[5];
float host[N], *in, *out;

__global__ void twice(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
#define CASE(name) void name(); Case case_##name(#name, name); void name()
struct Case { Case(const char* name, void (*run)()); };
struct Entry { const char* name; void (*run)(); } cases[64];
int count;
Case::Case(const char* name, void (*run)()) { cases[count++] = {name, run}; }
void show(cudaError_t code) { printf("%s\n", cudaGetErrorName(code)); }
void fill() { cudaMemcpy(in, host, BYTES, cudaMemcpyHostToDevice); }

CASE(allocation_in_elements) {
  float* small;
  cudaMalloc(&small, N);
  show(cudaMemcpy(small, host, BYTES, cudaMemcpyHostToDevice));  // finds allocation-too-small: 256 bytes of `small`; only 64; not elements
}
__global__ void number(float* y) { y[threadIdx.x] = threadIdx.x; }  // in output_too_small finds out-of-bounds: y[16]; `small` has 64 bytes
CASE(output_too_small) {
  float* small;
  cudaMalloc(&small, N);
  number<<<1, N>>>(small);
  show(cudaDeviceSynchronize());
}
CASE(host_block_too_small) {
  fill();
  float* result = (float*)malloc(BYTES - 4);
  show(cudaMemcpy(result, in, BYTES, cudaMemcpyDeviceToHost));  // finds allocation-too-small: only 252 on the host
}
CASE(host_vector_too_small) {
  std::vector<float> values(N / 2);
  show(cudaMemcpy(in, values.data(), BYTES, cudaMemcpyHostToDevice));  // finds allocation-too-small: only 128 on the host
}
CASE(address_of_a_pointer) {
  float* values = host;
  show(cudaMemcpy(in, &values, BYTES, cudaMemcpyHostToDevice));  // finds allocation-too-small: needs no &
}
CASE(filter_too_large) {
  show(cudaMemcpyToSymbol(filter, host, 7 * sizeof(float)));  // finds allocation-too-small: 28 bytes of `filter`; only 20
}
CASE(address_of_a_symbol) {
  show(cudaMemcpyToSymbol(&filter, host, 4));  // finds bad-argument: with no &
}
CASE(fetch_in_elements) {
  fill();
  twice<<<1, N>>>(in, out);
  cudaMemcpy(host, out, N, cudaMemcpyDeviceToHost);  // finds copy-too-small: 64 bytes; 64 elements take 256; not elements
  printf("%g %g\n", host[15], host[16]);
}
CASE(size_of_a_pointer) {
  float* result = (float*)calloc(N, sizeof(float));
  number<<<1, N>>>(out);
  cudaMemcpy(result, out, sizeof(result), cudaMemcpyDeviceToHost);  // finds copy-too-small: size of a pointer
  printf("%g %g\n", result[1], result[2]);
  cudaFree(out);
}
__global__ void count_on(float* y) { y[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
CASE(grid_too_small) {
  count_on<<<N / 48, 48>>>(out);
  show(cudaMemcpy(host, out, BYTES, cudaMemcpyDeviceToHost));  // finds uninitialized-global: 16 of them; element 48; rounded up
}
CASE(wrong_array_fetched) {
  number<<<1, N>>>(out);
  show(cudaMemcpy(host, in, BYTES, cudaMemcpyDeviceToHost));  // finds uninitialized-global: none of which
}
__global__ void accumulate(const float* x, float* y) { y[threadIdx.x] += x[threadIdx.x]; }  // in sum_not_cleared finds uninitialized-global: y[0]; does not start as zeros
CASE(sum_not_cleared) { fill(); accumulate<<<1, N>>>(in, out); show(cudaDeviceSynchronize()); }
__global__ void tally(float* bins) { atomicAdd(bins + threadIdx.x % 4, 1); }  // in bins_not_cleared finds uninitialized-global: bins[0]; atomic
CASE(bins_not_cleared) { tally<<<2, N>>>(out); show(cudaDeviceSynchronize()); }
__global__ void last_of(const float* x, float* y) { *y = x[N - 1]; }  // in unwritten_through_a_copy finds uninitialized-global: x[63]
CASE(unwritten_through_a_copy) {
  number<<<1, N - 1>>>(in);
  cudaMemcpy(out, in, BYTES, cudaMemcpyDeviceToDevice);
  last_of<<<1, 1>>>(out, in);
  show(cudaDeviceSynchronize());
}
CASE(swapped_pointers) {
  show(cudaMemcpy(host, in, BYTES, cudaMemcpyHostToDevice));  // finds copy-direction: `host` is on the host and `in` is on the device; destination comes first
}
CASE(wrong_direction) {
  fill();
  show(cudaMemcpy(in, host, BYTES, cudaMemcpyDeviceToHost));  // finds copy-direction: cudaMemcpyDeviceToHost
}
CASE(host_array_to_kernel) {
  float local[N] = {};
  twice<<<1, N>>>(local, out);  // finds host-pointer: `local`; through `x` on line 14
  show(cudaGetLastError());
  show(cudaDeviceSynchronize());
  show(cudaGetLastError());
  show(cudaGetLastError());
  show(cudaMalloc(&in, 4));
  show(cudaFree(out));
  show(cudaPeekAtLastError());
  show(cudaSetDevice(0));
}
__global__ void clear(Signal s) { s.samples[threadIdx.x] = 0; }  // in host_pointer_in_a_struct finds host-pointer: writes host memory
CASE(host_pointer_in_a_struct) { clear<<<1, N>>>(Signal{N, host}); show(cudaDeviceSynchronize()); }
CASE(variable_as_argument) {
  number<<<1, N>>>(scratch);  // finds host-pointer: cudaGetSymbolAddress
  show(cudaDeviceSynchronize());
}
CASE(never_allocated) {
  float* missing = NULL;
  number<<<1, N>>>(missing);  // finds bad-argument: `missing`; null pointer
  show(cudaDeviceSynchronize());
}
CASE(host_writes_device) {
  in[3] = 1;  // finds device-pointer-on-host: `in`
}
CASE(host_copies_device) {
  volatile size_t size = BYTES;
  memcpy(host, out, size);  // finds device-pointer-on-host: `out`
}
CASE(host_frees_device) {
  free(in);  // finds bad-free: only CUDA can free it
}
CASE(device_frees_host) {
  show(cudaFree(malloc(4)));  // finds bad-free: did not come from a CUDA allocation
}
CASE(freed_twice) {
  cudaFree(in);
  show(cudaFree(in));  // finds use-after-free: freed already
}
CASE(copy_after_free) {
  cudaFree(out);
  show(cudaMemcpy(host, out, BYTES, cudaMemcpyDeviceToHost));  // finds use-after-free: `out` was freed
}
__global__ void first(float* y) { *y = 1; }  // in kernel_after_free finds use-after-free: writes `out`
CASE(kernel_after_free) {
  cudaFree(out);
  first<<<1, 1>>>(out);
  show(cudaDeviceSynchronize());
}
CASE(managed_after_free) {
  float* shared;
  cudaMallocManaged(&shared, 4 << 20);
  cudaFree(shared);
  printf("%g\n", shared[1]);  // finds use-after-free: `shared`
}
CASE(launch_unchecked) {
  number<<<1, 2048>>>(out);  // finds unchecked-error: cudaGetLastError
  show(cudaDeviceSynchronize());
  cudaMemcpy(host, out, BYTES, cudaMemcpyDeviceToHost);
}
CASE(error_thrown_away) {
  number<<<N / 128, 128>>>(out);  // finds unchecked-error: the launch of number failed
  cudaGetLastError();
}
CASE(allocation_unchecked) {
  int n = -N;
  cudaMalloc(&in, n * sizeof(float));  // finds unchecked-error: cudaMalloc failed
}
__global__ void hello() { printf("hello\n"); }
CASE(printed_and_lost) {
  hello<<<1, 1>>>();  // finds missing-synchronize: is lost
}
CASE(managed_too_soon) {
  float* shared;
  cudaMallocManaged(&shared, BYTES);
  number<<<1, N>>>(shared);
  host[0] = shared[5];  // finds missing-synchronize: `shared`
}
CASE(async_too_soon) {
  float* pinned;
  cudaMallocHost(&pinned, BYTES);
  fill();
  cudaMemcpyAsync(pinned, in, BYTES, cudaMemcpyDeviceToHost);
  host[0] = pinned[5];  // finds missing-synchronize: the copy on line
}
__global__ void insist(int n) { assert(n > 0); }  // in failed_assert finds assert: n > 0
CASE(failed_assert) { insist<<<1, 1>>>(0); show(cudaDeviceSynchronize()); }
__global__ void wide(float4* y) { *y = make_float4(1, 2, 3, 4); }  // in misaligned finds misaligned: multiple of 16
CASE(misaligned) { wide<<<1, 1>>>((float4*)(out + 1)); show(cudaDeviceSynchronize()); }
__global__ void before(float* y) { y[threadIdx.x - 1] = 0; }  // in index_wraps finds out-of-bounds: `out`
CASE(index_wraps) { before<<<1, N>>>(out); show(cudaDeviceSynchronize()); }
__global__ void rotate(float* y, int turn) { if (turn == 40) y[threadIdx.x] = y[(threadIdx.x + 1) % N]; }  // in late_race finds race: y[
CASE(late_race) {
  fill();
  for (int turn = 0; turn < 50; ++turn) rotate<<<1, N>>>(in, turn);
  show(cudaDeviceSynchronize());
}

// These look like bugs, and are not.
__global__ void maybe(const float* x, float* y, bool use) { y[threadIdx.x] = use ? x[threadIdx.x] : 1; }
CASE(unused_host_pointer) { maybe<<<1, N>>>(host, out, false); show(cudaMemcpy(host, out, BYTES, cudaMemcpyDeviceToHost)); }
CASE(border_left_alone) { number<<<1, N - 2>>>(out + 1); show(cudaMemcpy(host, out, BYTES, cudaMemcpyDeviceToHost)); }
CASE(first_element_only) { number<<<1, N>>>(out); show(cudaMemcpy(host, out, sizeof(float), cudaMemcpyDeviceToHost)); }
CASE(fetched_in_quarters) {
  number<<<1, N>>>(out);
  for (int part = 0; part < 4; ++part) cudaMemcpy(host + 16 * part, out + 16 * part, 64, cudaMemcpyDeviceToHost);
  printf("%g\n", host[63]);
}
__global__ void staged(const float* x, float* y) {
  __shared__ float tile[N];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = tile[threadIdx.x / 2];
}
CASE(garbage_loaded_but_unused) { number<<<1, N / 2>>>(in); staged<<<1, N>>>(in, out); show(cudaDeviceSynchronize()); }
CASE(failure_checked_later) { number<<<1, 2048>>>(out); number<<<1, N>>>(out); printf("%d\n", cudaGetLastError() != cudaSuccess); }

int main(int argc, char** argv) {
  for (int i = 0; i < N; ++i) host[i] = i;
  cudaMalloc(&in, BYTES);
  cudaMalloc(&out, BYTES);
  for (int i = 0; i < count; ++i)
    if (!strcmp(argv[1], cases[i].name)) return cases[i].run(), 0;
  return 99;
}

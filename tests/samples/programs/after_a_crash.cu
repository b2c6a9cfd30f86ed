// What each call gives after a kernel has crashed, and after cudaDeviceReset. The argument picks the crash.
#include <assert.h>
#include <stdio.h>
#include <string.h>
#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName(call))
__device__ int counter;
__global__ void put(char* where) { *(int*)where = 1; }
__global__ void insist(int n) { assert(n); }
__global__ void stop() { __trap(); }
__global__ void nothing() {}

void try_calls() {
  int number = 0, *memory;
  size_t size;
  cudaDeviceProp properties;
  cudaStream_t stream;
  cudaEvent_t event;
  SHOW(cudaPeekAtLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  SHOW(cudaGetDeviceCount(&number));
  SHOW(cudaGetDevice(&number));
  SHOW(cudaGetDeviceProperties(&properties, 0));
  SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
  SHOW(cudaRuntimeGetVersion(&number));
  SHOW(cudaSetDevice(0));
  SHOW(cudaMalloc(&memory, 4));
  SHOW(cudaMallocHost(&memory, 4));
  SHOW(cudaMallocManaged(&memory, 4));
  SHOW(cudaMemcpyToSymbol(counter, &number, 4));
  SHOW(cudaMemGetInfo(&size, &size));
  SHOW(cudaStreamCreate(&stream));
  SHOW(cudaEventCreate(&event));
  SHOW(cudaFree(nullptr));
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  nothing<<<1, 1>>>();
  SHOW(cudaGetLastError());
  SHOW(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  char* bytes;
  cudaMalloc(&bytes, 8);
  if (!strcmp(argv[1], "null")) put<<<1, 1>>>(nullptr);
  if (!strcmp(argv[1], "misaligned")) put<<<1, 1>>>(bytes + 6);
  if (!strcmp(argv[1], "assert")) insist<<<1, 1>>>(0);
  if (!strcmp(argv[1], "trap")) stop<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
  try_calls();
  for (int again = 0; again < 2; ++again) {
    SHOW(cudaDeviceReset());
    try_calls();
  }
}

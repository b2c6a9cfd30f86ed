// The codes that runtime calls give, right and wrong. Each line is compared with an H100's.
#include <stdio.h>
#define SHOW(call) do { cudaError_t code = (call), last = cudaGetLastError(); \
  printf("%s: %s%s\n", #call, cudaGetErrorName(code), code == last ? "" : ", and the last error differs"); } while (0)
#define LAUNCH(...) do { __VA_ARGS__; printf("%s: %s\n", #__VA_ARGS__, cudaGetErrorName(cudaGetLastError())); } while (0)
__constant__ float table[4];
__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void far_cell(int* out, int at) { extern __shared__ int cells[]; cells[at] = 5; *out = cells[at]; }

int main() {
  char host[1024] = {}, other[1024] = {}, *d, *e, *managed, *pinned, *p = host;
  size_t pitch = 0;
  setbuf(stdout, NULL);
  SHOW(cudaMalloc(&p, 0));
  printf("null %d\n", p == NULL);
  SHOW(cudaMalloc(&p, 1ull << 45));
  SHOW(cudaMalloc((void**)NULL, 4));
  SHOW(cudaMallocManaged(&p, 0));
  SHOW(cudaMallocManaged(&p, 4, 0));
  SHOW(cudaMallocHost(&p, 0));
  SHOW(cudaHostAlloc(&p, 4, 64));
  SHOW(cudaMallocPitch(&p, &pitch, 600, 3));
  printf("pitch %zu\n", pitch);
  cudaMalloc(&d, 1024), cudaMalloc(&e, 1024), cudaMallocManaged(&managed, 1024), cudaMallocHost(&pinned, 1024);
  cudaMemset(d, 0, 1024), cudaMemset(e, 0, 1024);
  printf("aligned %d\n", (size_t)d % 256 == 0);

  char* to[] = {host, d, managed, pinned};
  char* from[] = {other, e, managed + 512, pinned + 512};
  const char* names[] = {"host", "device", "managed", "pinned"};
  for (int t = 0; t < 4; ++t)
    for (int f = 0; f < 4; ++f) {
      printf("to %s from %s, by kind:", names[t], names[f]);
      for (int kind = 0; kind < 6; ++kind) printf(" %d", cudaMemcpy(to[t], from[f], 16, (cudaMemcpyKind)kind));
      printf("\n");
    }
  cudaGetLastError();
  SHOW(cudaMemcpy(d, host, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(NULL, NULL, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(NULL, host, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(d, NULL, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(d + 1, host, 1024, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(host, d + 1, 1024, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(pinned + 1, d, 1024, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy2D(d, 8, host, 16, 16, 2, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2D(d, 8, host, 16, 16, 1, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2D(d, 512, host, 16, 16, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2D(d, 512, host, 16, 0, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpyPeer(d, 0, e, 0, 16));
  SHOW(cudaMemcpyPeer(d, 9, e, 0, 16));
  SHOW(cudaMemcpyToSymbol(table, host, 16));
  SHOW(cudaMemcpyToSymbol(table, host, 20));
  SHOW(cudaMemcpyToSymbol(table, host, 8, 12));
  SHOW(cudaMemcpyToSymbol(&table, host, 4));
  SHOW(cudaMemcpyToSymbol("table", host, 4));
  SHOW(cudaMemcpyToSymbol(d, host, 4));
  SHOW(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpyToSymbol(table, d, 4, 0, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemcpyToSymbol(table, d, 4));
  SHOW(cudaMemcpyFromSymbol(host, table, 4, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(table, host, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemset(d, 0, 1025));
  SHOW(cudaMemset(host, 0, 4));
  SHOW(cudaMemset(pinned, 0, 4));
  SHOW(cudaMemset(NULL, 0, 0));
  SHOW(cudaMemset2D(d, 8, 0, 16, 2));
  SHOW(cudaMemAdvise(d, 4, cudaMemAdviseSetReadMostly, cudaMemLocation{cudaMemLocationTypeDevice, 0}));
  SHOW(cudaMemPrefetchAsync(managed, 1024, cudaMemLocation{cudaMemLocationTypeDevice, 0}, 0));
  SHOW(cudaMemPrefetchAsync(d, 4, cudaMemLocation{cudaMemLocationTypeDevice, 0}, 0));
  SHOW(cudaHostGetDevicePointer(&p, host, 0));
  SHOW(cudaHostUnregister(host));
  SHOW(cudaHostRegister(host, 1024, 0));
  SHOW(cudaHostRegister(host, 1024, 0));
  SHOW(cudaHostUnregister(host));
  for (char* each : to) {
    cudaPointerAttributes found;
    cudaPointerGetAttributes(&found, each);
    printf("type %d, device %d, host %d, device %d\n", found.type, found.device, !!found.hostPointer, !!found.devicePointer);
  }

  LAUNCH(nothing<<<0, 1>>>());
  LAUNCH(nothing<<<1, 0>>>());
  LAUNCH(nothing<<<1, 1025>>>());
  LAUNCH(nothing<<<1, dim3(64, 64)>>>());
  LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>());
  LAUNCH(nothing<<<dim3(1, 65536), 1>>>());
  LAUNCH(bounded<<<1, 65>>>());
  LAUNCH(far_cell<<<1, 1, 100000>>>((int*)d, 20000));
  SHOW(cudaFuncSetAttribute(far_cell, cudaFuncAttributeMaxDynamicSharedMemorySize, 300000));
  SHOW(cudaFuncSetAttribute(far_cell, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
  LAUNCH(far_cell<<<1, 1, 100000>>>((int*)d, 20000));
  nothing<<<1, 2000>>>();
  printf("a sync after a bad launch: %d\n", cudaDeviceSynchronize());
  nothing<<<1, 1>>>();
  printf("kept after a good one: %d\n", cudaGetLastError() != cudaSuccess);
  int blocks, threads, number;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, far_cell, 96, 20000);
  printf("blocks %d\n", blocks);
  cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, far_cell);
  printf("best %d of %d\n", blocks, threads);
  cudaFuncAttributes kernel;
  cudaFuncGetAttributes(&kernel, bounded);
  printf("most %d, shared %zu\n", kernel.maxThreadsPerBlock, kernel.sharedSizeBytes);

  cudaEvent_t start, stop, untimed;
  cudaStream_t stream;
  float ms;
  cudaEventCreate(&start), cudaEventCreate(&stop), cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
  SHOW(cudaEventQuery(start));
  SHOW(cudaEventSynchronize(start));
  SHOW(cudaEventElapsedTime(&ms, start, stop));
  cudaEventRecord(start), cudaEventRecord(untimed), cudaDeviceSynchronize();
  SHOW(cudaEventElapsedTime(&ms, start, untimed));
  SHOW(cudaEventRecord(NULL));
  SHOW(cudaEventDestroy(NULL));
  SHOW(cudaEventCreateWithFlags(&stop, 64));
  SHOW(cudaStreamCreateWithFlags(&stream, 8));
  SHOW(cudaStreamDestroy(0));
  SHOW(cudaStreamQuery(0));
  cudaDeviceGetStreamPriorityRange(&blocks, &threads);
  printf("priorities %d %d\n", blocks, threads);

  cudaDeviceProp properties;
  SHOW(cudaSetDevice(9));
  SHOW(cudaSetDevice(-1));
  SHOW(cudaGetDeviceProperties(&properties, 9));
  SHOW(cudaDeviceGetAttribute(&number, (cudaDeviceAttr)0, 0));
  SHOW(cudaDeviceCanAccessPeer(&number, 0, 0));
  SHOW(cudaDeviceEnablePeerAccess(0, 0));
  SHOW(cudaDeviceDisablePeerAccess(0));
  for (int limit = 0; limit < 3; ++limit) cudaDeviceGetLimit(&pitch, (cudaLimit)limit), printf("limit %zu\n", pitch);
  SHOW(cudaDeviceGetLimit(&pitch, (cudaLimit)99));

  SHOW(cudaFree(NULL));
  SHOW(cudaFreeHost(NULL));
  SHOW(cudaFree(host));
  SHOW(cudaFree(d + 4));
  SHOW(cudaFree(pinned));
  SHOW(cudaFreeHost(d));
  SHOW(cudaFreeHost(managed));
  SHOW(cudaFreeHost(host));
  SHOW(cudaFree(d));
  SHOW(cudaFree(d));
  SHOW(cudaMemcpy(d, host, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemset(d, 0, 4));
  SHOW(cudaDeviceReset());
}

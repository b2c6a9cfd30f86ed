// Right. Pitched, 3D, pinned, mapped and registered memory; offsets, symbols, streams and callbacks.
#include <cuda.h>
#include "device_launch_parameters.h"
#include <stdint.h>
#include <stdio.h>
#define CHECK(call) { cudaError_t e = call; if (e) { printf("line %d: %s\n", __LINE__, cudaGetErrorString(e)); return 1; } }
const int W = 37, H = 5, D = 3;
__constant__ int weights[6] = {1, 1, 1, 1, 1, 1}, bias = 7;
__device__ unsigned long long total;
__device__ int history[8];
__managed__ int visits = 3;

__global__ void scale_rows(float* image, size_t pitch) {
  float* row = (float*)((char*)image + blockIdx.x * pitch);
  if (threadIdx.x < W) row[threadIdx.x] = row[threadIdx.x] * weights[blockIdx.x] + bias;
}
__global__ void mark_volume(cudaPitchedPtr volume) {
  int* row = (int*)((char*)volume.ptr + (blockIdx.y * volume.ysize + blockIdx.x) * volume.pitch);
  row[threadIdx.x] += 100 * blockIdx.y + blockIdx.x;
}
__global__ void add_up(const int* __restrict__ in, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&total, in[i]);
  if (threadIdx.x == 0) visits += 1;
}
__global__ void square(int* data) { data[threadIdx.x] *= data[threadIdx.x]; }
void CUDART_CB say(void* word) { printf("%s\n", (char*)word); }

int main() {
  float image[H][W], *d_image;
  size_t pitch;
  for (int i = 0; i < H * W; ++i) image[i / W][i % W] = i;
  int later[3] = {2, 3, 4};
  CHECK(cudaMemcpyToSymbol(weights, later, sizeof later, 2 * sizeof(int)));
  CHECK(cudaMallocPitch(&d_image, &pitch, sizeof image[0], H));
  CHECK(cudaMemcpy2D(d_image, pitch, image, sizeof image[0], sizeof image[0], H, cudaMemcpyHostToDevice));
  CHECK(cudaMemset2D(d_image + 1, pitch, 0, 2 * sizeof(float), H - 1));
  scale_rows<<<H, 64>>>(d_image, pitch);
  CHECK(cudaMemcpy2D(image, sizeof image[0], d_image, pitch, sizeof image[0], H, cudaMemcpyDeviceToHost));
  for (auto& row : image) printf("%g %g %g %g\n", row[0], row[2], row[3], row[W - 1]);

  int cube[D][H][W];
  cudaPitchedPtr volume;
  cudaExtent extent = make_cudaExtent(sizeof cube[0][0], H, D);
  CHECK(cudaMalloc3D(&volume, extent));
  CHECK(cudaMemset3D(volume, 0, extent));
  mark_volume<<<dim3(H, D), W>>>(volume);
  cudaMemcpy3DParms copy = {0};
  copy.srcPtr = volume, copy.dstPtr = make_cudaPitchedPtr(cube, sizeof cube[0][0], W, H);
  copy.extent = extent, copy.kind = cudaMemcpyDeviceToHost;
  CHECK(cudaMemcpy3D(&copy));
  printf("cube %d %d\n", cube[1][4][36], cube[2][3][0]);

  int *pinned, *d_data, *d_history, *mapped;
  cudaStream_t streams[4];
  CHECK(cudaHostAlloc((void**)&pinned, 64 * sizeof(int), cudaHostAllocMapped));
  CHECK(cudaMalloc(&d_data, 64 * sizeof(int)));
  for (int i = 0; i < 64; ++i) pinned[i] = i;
  for (int s = 0; s < 4; ++s) {
    CHECK(cudaStreamCreate(&streams[s]));
    CHECK(cudaMemcpyAsync(d_data + 16 * s, pinned + 16 * s, 64, cudaMemcpyHostToDevice, streams[s]));
    square<<<1, 16, 0, streams[s]>>>(d_data + 16 * s);
    CHECK(cudaMemcpyAsync(pinned + 16 * s, d_data + 16 * s, 64, cudaMemcpyDeviceToHost, streams[s]));
  }
  CHECK(cudaLaunchHostFunc(streams[3], say, (void*)"called back"));
  for (cudaStream_t stream : streams) { CHECK(cudaStreamSynchronize(stream)); CHECK(cudaStreamDestroy(stream)); }
  CHECK(cudaHostGetDevicePointer(&mapped, pinned, 0));
  add_up<<<1, 32>>>(mapped, 64);
  CHECK(cudaGetSymbolAddress((void**)&d_history, history));
  CHECK(cudaMemcpy(d_history, d_data + 3, 8 * sizeof(int), cudaMemcpyDeviceToDevice));
  square<<<1, 8>>>(d_history);
  int last;
  uint64_t sum;
  CHECK(cudaMemcpyFromSymbol(&last, history, sizeof last, 7 * sizeof(int)));
  CHECK(cudaMemcpyFromSymbol(&sum, total, sizeof sum));
  printf("pinned %d, last %d, sum %llu, visits %d\n", pinned[63], last, (unsigned long long)sum, visits);

  int* own = (int*)malloc(8192);
  for (int i = 0; i < 8; ++i) own[i] = i + 1;
  CHECK(cudaHostRegister(own, 8192, cudaHostRegisterMapped));
  CHECK(cudaHostGetDevicePointer(&mapped, own, 0));
  void* arguments[] = {&mapped};
  CHECK(cudaLaunchKernel((void*)square, 1, 8, arguments));
  CHECK(cudaDeviceSynchronize());
  printf("own %d\n", own[7]);
  CHECK(cudaHostUnregister(own));
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaDeviceReset());
}

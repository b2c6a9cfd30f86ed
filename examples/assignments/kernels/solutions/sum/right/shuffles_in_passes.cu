// As written for another site: doubles, warp tiles, passes until one number is left, and a main().
#include "solve.h"
#include <cooperative_groups.h>
#include <cuda_runtime.h>
#include <stdio.h>

namespace cg = cooperative_groups;

template <class In, class Out>
__global__ void add_warp(const In* in, Out* out, int n) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  double sum = 0;
  for (int i = blockIdx.x * 32 + threadIdx.x; i < n; i += gridDim.x * 32) sum += in[i];
  for (int offset = 16; offset > 0; offset /= 2) sum += warp.shfl_down(sum, offset);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

extern "C" void solve(const float* in, float* out, int n) {
  int left = (n + 255) / 256;
  double *from, *to;
  cudaMallocManaged(&from, left * sizeof(double));
  cudaMalloc(&to, left * sizeof(double));
  add_warp<<<left, 32>>>(in, from, n);
  while (left > 256) {
    const int blocks = (left + 255) / 256;
    add_warp<<<blocks, 32>>>(from, to, left);
    cudaMemcpy(from, to, blocks * sizeof(double), cudaMemcpyDeviceToDevice);
    left = blocks;
  }
  add_warp<<<1, 32>>>(from, out, left);
}

int main() { puts("Nothing calls this."); }

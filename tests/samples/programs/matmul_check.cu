// Right. A tiled product whose last bits depend on fused multiply-adds, timed in a loop.
#include <chrono>
#include <cstdio>
#include <random>
#include <vector>
#ifndef TILE
#define TILE 8
#endif
__global__ void product(const float* a, const float* b, float* c, int n) {
  __shared__ float as[TILE][TILE], bs[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  float sum = 0;
  for (int k0 = 0; k0 < n; k0 += TILE) {
    as[y][x] = row < n && k0 + x < n ? a[row * n + k0 + x] : 0;
    bs[y][x] = col < n && k0 + y < n ? b[(k0 + y) * n + col] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += as[y][k] * bs[k][x];
    __syncthreads();
  }
  if (row < n && col < n) c[row * n + col] = sum;
}

int main() {
  const int n = 21;
  std::mt19937 random(1);
  float *a, *b, *c, ms = 0;
  for (float** each : {&a, &b, &c}) cudaMallocManaged(each, n * n * sizeof(float));
  for (int i = 0; i < n * n; ++i) a[i] = random() / 4e9f - 0.5f, b[i] = random() / 4e9f - 0.5f;
  cudaEvent_t start, stop;
  cudaEventCreate(&start), cudaEventCreate(&stop);
  cudaEventRecord(start);
  dim3 grid((n + TILE - 1) / TILE, (n + TILE - 1) / TILE);
  for (int i = 0; i < 20; ++i) product<<<grid, dim3(TILE, TILE)>>>(a, b, c, n);
  cudaEventRecord(stop);
  cudaEventSynchronize(stop);
  cudaEventElapsedTime(&ms, start, stop);
  for (int i = 0; i < n * n; i += 55) printf("%a\n", c[i]);
  a[0] = 100;
  product<<<grid, dim3(TILE, TILE)>>>(a, b, c, n);
  cudaDeviceSynchronize();
  printf("%a, timed %d\n", c[0], ms > 0);
}

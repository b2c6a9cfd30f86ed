#include "signal.cuh"
static __constant__ float step = 0.5f;
static __global__ void halve(float* samples) { samples[threadIdx.x] *= step; }
void smooth(float* samples, int n) {
  halve<<<1, n>>>(samples);
  amplify<<<1, n>>>(samples);
}

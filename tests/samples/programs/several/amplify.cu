#include <signal.cuh>
static __constant__ float step = 100;
__global__ void amplify(float* samples) { samples[threadIdx.x] = samples[threadIdx.x] * GAIN + step; }

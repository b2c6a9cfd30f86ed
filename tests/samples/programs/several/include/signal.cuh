#pragma once
#include <cuda_runtime.h>
extern "C" void make_signal(float* samples, int n);
void smooth(float* device_samples, int n);
#ifdef __CUDACC__
__global__ void amplify(float* samples);
#endif

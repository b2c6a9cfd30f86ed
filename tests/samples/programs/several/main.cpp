// Right. C++, C and two CUDA files, with a folder of headers and a define.
#include <cstdio>
#include "signal.cuh"

int main(int argc, char** argv) {
  float samples[16], *device;
  make_signal(samples, 16);
  cudaMalloc(&device, sizeof samples);
  cudaMemcpy(device, samples, sizeof samples, cudaMemcpyHostToDevice);
  smooth(device, 16);
  cudaMemcpy(samples, device, sizeof samples, cudaMemcpyDeviceToHost);
  printf("%g %g, gain %d\n", samples[3], samples[15], GAIN);
  for (int i = 1; i < argc; ++i) printf("[%s]\n", argv[i]);
}

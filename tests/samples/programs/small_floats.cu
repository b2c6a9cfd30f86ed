// Right. The host converts to half and bfloat16 as the device does.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdio.h>
#include <string.h>
__global__ void twice(__half* data, half by) { data[threadIdx.x] = __hmul(data[threadIdx.x], by); }

int main() {
  const float values[] = {0.1f, -2049, 2051, 65519, 65520, 1e-7f, 6.1e-5f, -0.0f, 3e38f, 1.00390625f};
  half host[10], *device;
  for (int i = 0; i < 10; ++i) {
    host[i] = __float2half(values[i]);
    __nv_bfloat16 brain = __float2bfloat16(values[i]);
    unsigned short bits[2];
    memcpy(bits, host + i, 2), memcpy(bits + 1, &brain, 2);
    printf("%04x %04x %g %g\n", bits[0], bits[1], __half2float(host[i]), __bfloat162float(brain));
  }
  cudaMalloc(&device, sizeof host);
  cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
  twice<<<1, 3>>>(device, __float2half(2));
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  printf("%g %g\n", (float)host[0], __half2float(host[2]));
}

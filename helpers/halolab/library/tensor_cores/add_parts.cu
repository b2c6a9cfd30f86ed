// The second half of a sum that was split among blocks. Each part is laid out as the output is.
#include <cuda_fp16.h>
#include "nchw/layer.cuh"

constexpr Layer FIXED = {SIZES};
constexpr int OUTPUTS = FIXED.N * FIXED.K * FIXED.P * FIXED.Q;

template <typename T>
struct alignas(WIDTH * sizeof(T)) Several {
  T value[WIDTH];
};

extern "C" __global__ void tensor_add_parts(const float* parts, real* out, const real* bias) {
  const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) * WIDTH;
  if (first >= OUTPUTS) return;
  float sum[WIDTH] = {};
#pragma unroll
  for (int part = 0; part < PARTS; ++part) {
    const auto some = *(const Several<float>*)(parts + part * OUTPUTS + first);
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) sum[i] += some.value[i];
  }
  Several<real> result;
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) {
    const int k = (first + i) / (CHANNELS_LAST ? 1 : FIXED.P * FIXED.Q) % FIXED.K;
    result.value[i] = ADDS_BIAS ? sum[i] + (float)bias[k] : sum[i];
  }
  *(Several<real>*)(out + first) = result;
}

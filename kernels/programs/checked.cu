// This program has a bug in its host code too. It checks every call, and every call succeeds.
#include "../2d/output_tile.cu"
#include "check.cuh"
#include "reference.cuh"

int main() {
  const int height = 70, width = 93, pixels = height * width;
  const std::vector<float> image = random_floats(pixels, 1);
  const std::vector<float> filter = random_floats(TAPS * TAPS, 2);
  std::vector<float> result(pixels);

  float *d_image, *d_filter, *d_result;
  CHECK(cudaMalloc(&d_image, sizeof(float) * pixels));
  CHECK(cudaMalloc(&d_filter, sizeof(float) * TAPS * TAPS));
  CHECK(cudaMalloc(&d_result, sizeof(float) * pixels));
  CHECK(cudaMemcpy(d_image, image.data(), image.size(), cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(d_filter, filter.data(), sizeof(float) * TAPS * TAPS, cudaMemcpyHostToDevice));
  const dim3 block(TILE, TILE);
  const dim3 grid((width + TILE - 1) / TILE, (height + TILE - 1) / TILE);
  conv2d_output_tile<<<grid, block>>>(d_image, d_filter, d_result, height, width);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(result.data(), d_result, sizeof(float) * pixels, cudaMemcpyDeviceToHost));

  count_wrong(image.data(), filter.data(), result.data(), height, width, RADIUS);
  CHECK(cudaFree(d_image));
  CHECK(cudaFree(d_filter));
  CHECK(cudaFree(d_result));
}

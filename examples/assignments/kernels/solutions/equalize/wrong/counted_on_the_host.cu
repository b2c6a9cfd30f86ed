// The host counts, and a kernel only looks up.
#include <vector>

__constant__ unsigned char table[256];

__global__ void look_up(const unsigned char* in, unsigned char* out, int pixels) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < pixels) out[i] = table[in[i]];
}

extern "C" void solve(const unsigned char* in, unsigned char* out, int height, int width) {
  std::vector<unsigned char> image(height * width);
  cudaMemcpy(image.data(), in, image.size(), cudaMemcpyDeviceToHost);
  long long counts[256] = {}, no_brighter = 0;
  for (unsigned char pixel : image) ++counts[pixel];
  unsigned char values[256];
  for (int grey = 0; grey < 256; ++grey) values[grey] = 255 * (no_brighter += counts[grey]) / image.size();
  cudaMemcpyToSymbol(table, values, sizeof values);
  look_up<<<(image.size() + 255) / 256, 256>>>(in, out, image.size());
}

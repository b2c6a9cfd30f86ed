// Floats in managed memory, C++ streams, and a comment in what it prints.
#include <iostream>
#include <string>

__global__ void blur(const float* in, float* out, int height, int width) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int sum = 0, count = 0;
  for (int row = max(y - 1, 0); row <= min(y + 1, height - 1); ++row) {
    for (int col = max(x - 1, 0); col <= min(x + 1, width - 1); ++col) {
      sum += in[row * width + col];
      ++count;
    }
  }
  out[y * width + x] = sum / count;
}

int main() {
  std::string magic;
  int width, height, white;
  std::cin >> magic >> width >> height >> white;
  float *in, *out;
  cudaMallocManaged(&in, height * width * sizeof(float));
  cudaMallocManaged(&out, height * width * sizeof(float));
  for (int i = 0; i < height * width; ++i) std::cin >> in[i];
  blur<<<dim3((width + 31) / 32, (height + 7) / 8), dim3(32, 8)>>>(in, out, height, width);
  cudaDeviceSynchronize();
  std::cout << "P2\n# blurred\n" << width << ' ' << height << ' ' << white;
  for (int i = 0; i < height * width; ++i) std::cout << '\n' << int(out[i]);
}

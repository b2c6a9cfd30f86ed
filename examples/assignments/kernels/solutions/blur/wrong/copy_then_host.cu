// Passes the image through a kernel, and blurs on the host.
#include <cstdio>
#include <vector>

__global__ void copy(const int* in, int* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i];
}

std::vector<int> through_a_kernel(std::vector<int> image) {
  const int n = image.size();
  int* memory;
  cudaMalloc(&memory, 2 * n * sizeof(int));
  cudaMemcpy(memory, image.data(), n * sizeof(int), cudaMemcpyHostToDevice);
  copy<<<(n + 255) / 256, 256>>>(memory, memory + n, n);
  cudaMemcpy(image.data(), memory + n, n * sizeof(int), cudaMemcpyDeviceToHost);
  return image;
}

std::vector<int> blurred(const std::vector<int>& image, int height, int width) {
  std::vector<int> result;
  for (int i = 0; i < height * width; ++i) {
    int sum = 0, count = 0;
    for (int k = 0; k < 9; ++k) {
      const int row = i / width + k / 3 - 1, col = i % width + k % 3 - 1;
      if (row >= 0 && row < height && col >= 0 && col < width) sum += image[row * width + col], ++count;
    }
    result.push_back(sum / count);
  }
  return result;
}

int main() {
  int width, height;
  scanf("%*s %d %d %*d", &width, &height);
  std::vector<int> image(height * width);
  for (int& pixel : image) scanf("%d", &pixel);
  printf("P2 %d %d 255", width, height);
  for (int pixel : blurred(through_a_kernel(image), height, width)) printf(" %d", pixel);
}

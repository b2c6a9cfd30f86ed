#include <cstdio>
#include <vector>

__global__ void blur(const unsigned char* in, unsigned char* out, int height, int width) {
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
  int width, height, white;
  if (scanf(" P2 %d %d %d", &width, &height, &white) != 3) return 1;
  std::vector<unsigned char> image(height * width);
  for (unsigned char& pixel : image) scanf("%hhu", &pixel);

  unsigned char *in, *out;
  cudaMalloc(&in, image.size());
  cudaMalloc(&out, image.size());
  cudaMemcpy(in, image.data(), image.size(), cudaMemcpyHostToDevice);
  blur<<<dim3((width + 15) / 16, (height + 15) / 16), dim3(16, 16)>>>(in, out, height, width);
  cudaMemcpy(image.data(), out, image.size(), cudaMemcpyDeviceToHost);
  cudaFree(in);
  cudaFree(out);

  printf("P2\n%d %d\n%d\n", width, height, white);
  for (int i = 0; i < height * width; ++i) printf("%d%c", image[i], (i + 1) % width ? ' ' : '\n');
}

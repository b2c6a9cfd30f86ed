// Uploads ints column by column, inside a border of -1, and blurs along each axis in turn.
#include <cstdio>
#include <vector>

__global__ void along_columns(const int* in, int2* sums, int cells) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= cells) return;
  int2 sum = {0, 0};
  for (int j = max(i - 1, 0); j <= min(i + 1, cells - 1); ++j) {
    if (in[j] >= 0) sum = {sum.x + in[j], sum.y + 1};
  }
  sums[i] = sum;
}

__global__ void along_rows(const int2* sums, short* out, int height, int width) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, pitch = height + 2;
  if (i >= height * width) return;
  const int2* left = sums + i % width * pitch + i / width + 1;
  out[i] = (left[0].x + left[pitch].x + left[2 * pitch].x) / (left[0].y + left[pitch].y + left[2 * pitch].y);
}

int main() {
  int width, height;
  scanf("%*s %d %d %*d", &width, &height);
  const int cells = (height + 2) * (width + 2), pixels = height * width;
  std::vector<int> padded(cells, -1);
  for (int i = 0; i < pixels; ++i) scanf("%d", &padded[(i % width + 1) * (height + 2) + i / width + 1]);
  int* in;
  int2* sums;
  short* out;
  cudaMalloc(&in, cells * sizeof(int));
  cudaMalloc(&sums, cells * sizeof(int2));
  cudaMalloc(&out, pixels * sizeof(short));
  cudaMemcpy(in, padded.data(), cells * sizeof(int), cudaMemcpyHostToDevice);
  along_columns<<<(cells + 127) / 128, 128>>>(in, sums, cells);
  along_rows<<<(pixels + 127) / 128, 128>>>(sums, out, height, width);
  std::vector<short> result(pixels);
  cudaMemcpy(result.data(), out, pixels * sizeof(short), cudaMemcpyDeviceToHost);
  printf("P2 %d %d 255", width, height);
  for (short pixel : result) printf(" %d", pixel);
}

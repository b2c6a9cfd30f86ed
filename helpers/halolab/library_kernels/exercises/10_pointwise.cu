// A layer of 1 x 1 filters is a matrix product for each image: (K x C) times (C x H * W).
// Launched with TILE x TILE threads; grid.x covers the pixels, grid.y the filters, grid.z is N.
// Budget: 0.125 global loads per multiply-add.
#define TILE 16

extern "C" __global__ void layer(const float* in, const float* filter, float* out,
                                 int N, int C, int H, int W, int K) {
  const int pixels = H * W, n = blockIdx.z;
  const int pixel = blockIdx.x * TILE + threadIdx.x, k = blockIdx.y * TILE + threadIdx.y;

  float sum = 0.0f;
  // This is right, but it makes two global loads for every multiply-add.
  if (pixel < pixels && k < K)
    for (int c = 0; c < C; ++c) sum += filter[k * C + c] * in[(n * C + c) * pixels + pixel];
  if (pixel < pixels && k < K) out[(n * K + k) * pixels + pixel] = sum;
}

// A layer of 1 x 1 filters is a matrix product for each image: (K x C) times (C x H * W).
// Launched with TILE x TILE threads; grid.x covers the pixels, grid.y the filters, grid.z is N.
// Budget: 0.125 global loads per multiply-add.
#define TILE 16

extern "C" __global__ void layer(const float* in, const float* filter, float* out,
                                 int N, int C, int H, int W, int K) {
  const int pixels = H * W, n = blockIdx.z;
  const int pixel = blockIdx.x * TILE + threadIdx.x, k = blockIdx.y * TILE + threadIdx.y;

  float sum = 0.0f;
  __shared__ float weights[TILE][TILE], values[TILE][TILE];
  for (int first_c = 0; first_c < C; first_c += TILE) {
    const int weight_c = first_c + threadIdx.x, value_c = first_c + threadIdx.y;
    weights[threadIdx.y][threadIdx.x] = k < K && weight_c < C ? filter[k * C + weight_c] : 0.0f;
    values[threadIdx.y][threadIdx.x] =
        pixel < pixels && value_c < C ? in[(n * C + value_c) * pixels + pixel] : 0.0f;
    __syncthreads();  // both tiles are full
    for (int c = 0; c < TILE; ++c) sum += weights[threadIdx.y][c] * values[c][threadIdx.x];
    __syncthreads();  // both tiles may be refilled
  }
  if (pixel < pixels && k < K) out[(n * K + k) * pixels + pixel] = sum;
}

// A 3 x 3 filter in which each thread computes ROWS outputs of one column.
// Launched with 32 x 8 threads a block; a block covers 32 x 32 outputs.
// Budget: 4.5 loads from `in` and one store per output, with no shared or local memory.
#define ROWS 4

__constant__ float c_filter[3][3];

extern "C" __global__ void convolve(const float* in, const float* unused, float* out,
                                    int height, int width) {
  const int first_row = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
  const int out_col = blockIdx.x * blockDim.x + threadIdx.x;
  if (out_col >= width) return;

  // This is right, but it loads nine inputs for each output.
  for (int out_row = first_row; out_row < min(first_row + ROWS, height); ++out_row) {
    float sum = 0.0f;
    for (int r = 0; r < 3; ++r)
      for (int s = 0; s < 3; ++s) {
        const int in_row = out_row - 1 + r, in_col = out_col - 1 + s;
        if (in_row >= 0 && in_row < height && in_col >= 0 && in_col < width)
          sum += in[in_row * width + in_col] * c_filter[r][s];
      }
    out[out_row * width + out_col] = sum;
  }
}

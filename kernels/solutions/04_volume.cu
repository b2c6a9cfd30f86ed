// 3D convolution with a 3 x 3 x 3 filter, which is also in c_filter. Ghost cells are zero.
// Launched with TILE x TILE x TILE threads a block; x is the width, y the height, z the depth.
// Budget: 2 loads from `in` per output.
#define TILE 8
#define IN_TILE (TILE + 2)

__constant__ float c_filter[3][3][3];

extern "C" __global__ void convolve(const float* in, const float* unused, float* out,
                                    int depth, int height, int width) {
  __shared__ float tile[IN_TILE][IN_TILE][IN_TILE];
  const int first_x = blockIdx.x * TILE, first_y = blockIdx.y * TILE, first_z = blockIdx.z * TILE;
  for (int k = threadIdx.z; k < IN_TILE; k += TILE)
    for (int j = threadIdx.y; j < IN_TILE; j += TILE)
      for (int i = threadIdx.x; i < IN_TILE; i += TILE) {
        const int x = first_x - 1 + i, y = first_y - 1 + j, z = first_z - 1 + k;
        const bool inside = x >= 0 && x < width && y >= 0 && y < height && z >= 0 && z < depth;
        tile[k][j][i] = inside ? in[(z * height + y) * width + x] : 0.0f;
      }
  __syncthreads();  // the tile is full

  const int x = first_x + threadIdx.x, y = first_y + threadIdx.y, z = first_z + threadIdx.z;
  if (x >= width || y >= height || z >= depth) return;
  float sum = 0.0f;
  for (int k = 0; k < 3; ++k)
    for (int j = 0; j < 3; ++j)
      for (int i = 0; i < 3; ++i)
        sum += tile[threadIdx.z + k][threadIdx.y + j][threadIdx.x + i] * c_filter[k][j][i];
  out[(z * height + y) * width + x] = sum;
}

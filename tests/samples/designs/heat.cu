// Ways to take a step of the heat equation. Each host function at the end could be a `solve`.
struct Cells {
  const float* in;
  float* out;
  int depth, height, width;
  float alpha;

  __device__ bool has(int z, int y, int x) const {
    return z >= 0 && z < depth && y >= 0 && y < height && x >= 0 && x < width;
  }
  __device__ bool is_inner(int z, int y, int x) const { return has(z - 1, y - 1, x - 1) && has(z + 1, y + 1, x + 1); }
  __device__ int index(int z, int y, int x) const { return (z * height + y) * width + x; }
  __device__ float at(int z, int y, int x) const { return has(z, y, x) ? in[index(z, y, x)] : 0.0f; }
  __device__ float nearest(int z, int y, int x) const {
    return in[index(min(max(z, 0), depth - 1), min(max(y, 0), height - 1), min(max(x, 0), width - 1))];
  }
  __device__ void put(int z, int y, int x, float own, float around) const {
    if (is_inner(z, y, x)) out[index(z, y, x)] = own + alpha * (around - 6 * own);
    else if (has(z, y, x)) out[index(z, y, x)] = own;
  }
};

#define AROUND(t, k, j, i) (t[k - 1][j][i] + t[k + 1][j][i] + IN_PLANE(t[k], j, i))
#define IN_PLANE(t, j, i) (t[j - 1][i] + t[j + 1][i] + t[j][i - 1] + t[j][i + 1])

__device__ bool within(int i, int side) { return i > 0 && i < side - 1; }

__global__ void by_input_tiles(Cells c, bool clamps) {
  __shared__ float tile[8][8][8];
  const int k = threadIdx.z, j = threadIdx.y, i = threadIdx.x;
  const int z = blockIdx.z * 6 + k - 1, y = blockIdx.y * 6 + j - 1, x = blockIdx.x * 6 + i - 1;
  tile[k][j][i] = clamps ? c.nearest(z, y, x) : c.at(z, y, x);
  __syncthreads();
  if (within(k, 8) && within(j, 8) && within(i, 8)) c.put(z, y, x, tile[k][j][i], AROUND(tile, k, j, i));
}

__global__ void by_output_tiles(Cells c) {
  __shared__ float tile[10][10][10];
  const int z = blockIdx.z * 8 - 1, y = blockIdx.y * 8 - 1, x = blockIdx.x * 8 - 1;
  for (int n = (threadIdx.z * 8 + threadIdx.y) * 8 + threadIdx.x; n < 1000; n += 512)
    tile[n / 100][n / 10 % 10][n % 10] = c.nearest(z + n / 100, y + n / 10 % 10, x + n % 10);
  __syncthreads();
  const int k = threadIdx.z + 1, j = threadIdx.y + 1, i = threadIdx.x + 1;
  c.put(z + k, y + j, x + i, tile[k][j][i], AROUND(tile, k, j, i));
}

__global__ void by_cached_halos(Cells c) {
  __shared__ float tile[8][8][8];
  const int k = threadIdx.z, j = threadIdx.y, i = threadIdx.x;
  const int z = blockIdx.z * 8 + k, y = blockIdx.y * 8 + j, x = blockIdx.x * 8 + i;
  tile[k][j][i] = c.at(z, y, x);
  __syncthreads();
  const float around = (k > 0 ? tile[k - 1][j][i] : c.at(z - 1, y, x)) + (k < 7 ? tile[k + 1][j][i] : c.at(z + 1, y, x)) +
                       (j > 0 ? tile[k][j - 1][i] : c.at(z, y - 1, x)) + (j < 7 ? tile[k][j + 1][i] : c.at(z, y + 1, x)) +
                       (i > 0 ? tile[k][j][i - 1] : c.at(z, y, x - 1)) + (i < 7 ? tile[k][j][i + 1] : c.at(z, y, x + 1));
  c.put(z, y, x, tile[k][j][i], around);
}

__global__ void by_three_planes(Cells c, int planes) {
  __shared__ float tile[3][32][32];
  const int j = threadIdx.y, i = threadIdx.x, side = blockDim.x, first = blockIdx.z * planes;
  const int y = blockIdx.y * (side - 2) + j - 1, x = blockIdx.x * (side - 2) + i - 1;
  tile[1][j][i] = c.at(first - 1, y, x), tile[2][j][i] = c.at(first, y, x);
  for (int z = first; z < min(first + planes, c.depth); ++z) {
    tile[0][j][i] = tile[1][j][i], tile[1][j][i] = tile[2][j][i], tile[2][j][i] = c.at(z + 1, y, x);
    __syncthreads();
    if (within(j, side) && within(i, side)) c.put(z, y, x, tile[1][j][i], AROUND(tile, 1, j, i));
    __syncthreads();
  }
}

__global__ void by_one_plane(Cells c, int planes) {
  __shared__ float tile[32][32];
  const int j = threadIdx.y, i = threadIdx.x, side = blockDim.x, first = blockIdx.z * planes;
  const int y = blockIdx.y * (side - 2) + j - 1, x = blockIdx.x * (side - 2) + i - 1;
  float before = c.nearest(first - 1, y, x), own = c.nearest(first, y, x);
  for (int z = first; z < min(first + planes, c.depth); ++z) {
    const float after = c.nearest(z + 1, y, x);
    tile[j][i] = own;
    __syncthreads();
    if (within(j, side) && within(i, side)) c.put(z, y, x, own, before + after + IN_PLANE(tile, j, i));
    __syncthreads();
    before = own, own = after;
  }
}

__global__ void by_cells(Cells c) {
  const int z = blockIdx.z, y = blockIdx.y * 16 + threadIdx.y, x = blockIdx.x * 16 + threadIdx.x;
  float around = 0.0f;
  if (c.is_inner(z, y, x))
    for (int d = -1; d <= 1; d += 2) around += c.at(z + d, y, x) + c.at(z, y + d, x) + c.at(z, y, x + d);
  c.put(z, y, x, c.at(z, y, x), around);
}

__global__ void by_columns(Cells c) {
  const int y = blockIdx.y * 16 + threadIdx.y, x = blockIdx.x * 16 + threadIdx.x;
  float before = 0.0f, own = c.at(0, y, x);
  for (int z = 0; z < c.depth; ++z) {
    const float after = c.at(z + 1, y, x);
    float around = before + after;
    if (c.is_inner(z, y, x)) around += c.at(z, y - 1, x) + c.at(z, y + 1, x) + c.at(z, y, x - 1) + c.at(z, y, x + 1);
    c.put(z, y, x, own, around);
    before = own, own = after;
  }
}

static dim3 cover(Cells c, int planes, int side) {
  return dim3((c.width + side - 1) / side, (c.height + side - 1) / side, (c.depth + planes - 1) / planes);
}

#define DESIGN(name, ...)                                                               \
  void name(const float* in, float* out, int depth, int height, int width, float alpha) { \
    const Cells c = {in, out, depth, height, width, alpha};                             \
    __VA_ARGS__;                                                                        \
  }

DESIGN(input_tiles, by_input_tiles<<<cover(c, 6, 6), dim3(8, 8, 8)>>>(c, false))
DESIGN(clamped_input_tiles, by_input_tiles<<<cover(c, 6, 6), dim3(8, 8, 8)>>>(c, true))
DESIGN(output_tiles, by_output_tiles<<<cover(c, 8, 8), dim3(8, 8, 8)>>>(c))
DESIGN(cached_halos, by_cached_halos<<<cover(c, 8, 8), dim3(8, 8, 8)>>>(c))
DESIGN(coarsened, by_three_planes<<<cover(c, 30, 30), dim3(32, 32)>>>(c, 30))
DESIGN(register_tiles, by_one_plane<<<cover(c, 30, 30), dim3(32, 32)>>>(c, 30))
DESIGN(small_register_tiles, by_one_plane<<<cover(c, 6, 6), dim3(8, 8)>>>(c, 6))
DESIGN(no_tile, by_cells<<<cover(c, 1, 16), dim3(16, 16)>>>(c))
DESIGN(registers_alone, by_columns<<<cover(c, depth, 16), dim3(16, 16)>>>(c))

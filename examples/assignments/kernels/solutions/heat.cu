#include <cuda_runtime.h>

constexpr int IN_TILE = 16, OUT_TILE = IN_TILE - 2;

// A block walks through OUT_TILE planes. The present one is in shared memory, and each thread keeps
// the cells before and behind its own in registers.
__global__ void step(const float* in, float* out, int depth, int height, int width, float alpha) {
  __shared__ float plane[IN_TILE][IN_TILE];
  const int tx = threadIdx.x, ty = threadIdx.y, first = blockIdx.z * OUT_TILE;
  const int x = blockIdx.x * OUT_TILE + tx - 1, y = blockIdx.y * OUT_TILE + ty - 1;
  const bool inside = x >= 0 && x < width && y >= 0 && y < height;
  const bool stores = inside && tx > 0 && tx <= OUT_TILE && ty > 0 && ty <= OUT_TILE;
  auto cell = [&](int z) { return inside && z >= 0 && z < depth ? in[(z * height + y) * width + x] : 0.0f; };

  float before = cell(first - 1), here = cell(first);
  for (int z = first; z < first + OUT_TILE && z < depth; ++z) {
    const float behind = cell(z + 1);
    plane[ty][tx] = here;
    __syncthreads();  // the plane is full
    if (stores) {
      const bool on_face = x == 0 || x == width - 1 || y == 0 || y == height - 1 || z == 0 || z == depth - 1;
      const float around = plane[ty][tx - 1] + plane[ty][tx + 1] + plane[ty - 1][tx] + plane[ty + 1][tx];
      out[(z * height + y) * width + x] = on_face ? here : here + alpha * (around + before + behind - 6 * here);
    }
    __syncthreads();  // the plane has been read
    before = here;
    here = behind;
  }
}

extern "C" void solve(const float* in, float* out, int depth, int height, int width, float alpha) {
  auto tiles = [](int side) { return (side + OUT_TILE - 1) / OUT_TILE; };
  const dim3 grid(tiles(width), tiles(height), tiles(depth));
  step<<<grid, dim3(IN_TILE, IN_TILE)>>>(in, out, depth, height, width, alpha);
}

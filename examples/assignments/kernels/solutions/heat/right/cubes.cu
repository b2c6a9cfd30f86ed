// A copy does the faces. Blocks of 8 x 8 x 8 threads do 6 x 6 x 6 inner cells each.
__global__ void inner(const float* in, float* out, int depth, int height, int width, float alpha) {
  __shared__ float tile[8][8][8];
  const int i = threadIdx.z, j = threadIdx.y, k = threadIdx.x;
  const int z = blockIdx.z * 6 + i, y = blockIdx.y * 6 + j, x = blockIdx.x * 6 + k;
  if (z < depth && y < height && x < width) tile[i][j][k] = in[(z * height + y) * width + x];
  __syncthreads();  // the tile is full
  if (i % 7 == 0 || j % 7 == 0 || k % 7 == 0 || z >= depth - 1 || y >= height - 1 || x >= width - 1) return;
  const float around = tile[i - 1][j][k] + tile[i + 1][j][k] + tile[i][j - 1][k] + tile[i][j + 1][k] +
                       tile[i][j][k - 1] + tile[i][j][k + 1];
  out[(z * height + y) * width + x] = tile[i][j][k] + alpha * (around - 6 * tile[i][j][k]);
}

extern "C" void solve(const float* in, float* out, int depth, int height, int width, float alpha) {
  cudaMemcpy(out, in, sizeof(float) * depth * height * width, cudaMemcpyDeviceToDevice);
  if (depth < 3 || height < 3 || width < 3) return;
  const dim3 grid((width + 3) / 6, (height + 3) / 6, (depth + 3) / 6);
  inner<<<grid, dim3(8, 8, 8)>>>(in, out, depth, height, width, alpha);
}

__global__ void step(const float* in, float* out, int depth, int height, int width, float alpha) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, plane = height * width;
  const int x = i % width, y = i / width % height, z = i / plane;
  if (z >= depth) return;
  float cell = in[i];
  if (x > 0 && x < width - 1 && y > 0 && y < height - 1 && z > 0 && z < depth - 1) {
    cell += alpha * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width] + in[i - plane] + in[i + plane] - 6 * cell);
  }
  out[i] = cell;
}

extern "C" void solve(const float* in, float* out, int depth, int height, int width, float alpha) {
  step<<<(depth * height * width + 255) / 256, 256>>>(in, out, depth, height, width, alpha);
}

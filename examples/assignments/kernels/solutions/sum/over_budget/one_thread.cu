__global__ void add_all(const float* in, float* out, int n) {
  float sum = 0.0f;
  for (int i = 0; i < n; ++i) sum += in[i];
  *out = sum;
}

extern "C" void solve(const float* in, float* out, int n) { add_all<<<1, 1>>>(in, out, n); }

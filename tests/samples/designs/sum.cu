// Ways to add n numbers. Each host function at the end could be an answer's `solve`.
#define BLOCK 256

static int cover(int n, int each) { return (n + each - 1) / each; }

__device__ float cell(const float* in, int i, int n) { return i < n ? in[i] : 0.0f; }

__device__ float strided_sum(const float* in, int n) {
  float sum = 0.0f;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += in[i];
  return sum;
}

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0u, value, step);
  return value;
}

__device__ float tree_sum(float value) {
  __shared__ float sums[BLOCK];
  sums[threadIdx.x] = value;
  for (int step = BLOCK / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) sums[threadIdx.x] += sums[threadIdx.x + step];
  }
  return threadIdx.x == 0 ? sums[0] : 0.0f;
}

__global__ void interleaved_in_place(float* data, float* out, int n) {
  const int first = blockIdx.x * 2 * BLOCK, i = first + 2 * threadIdx.x;
  for (int step = 1; step <= BLOCK; step *= 2) {
    if (threadIdx.x % step == 0 && i + step < n) data[i] += data[i + step];
    __syncthreads();
  }
  if (threadIdx.x == 0) atomicAdd(out, data[first]);
}

__global__ void convergent_in_place(float* data, float* out, int n) {
  const int i = blockIdx.x * 2 * BLOCK + threadIdx.x;
  for (int step = BLOCK; step > 0; step /= 2) {
    if (threadIdx.x < step && i + step < n) data[i] += data[i + step];
    __syncthreads();
  }
  if (threadIdx.x == 0) atomicAdd(out, data[i]);
}

__global__ void tree_and_atomic(const float* in, float* out, int n) {
  const float sum = tree_sum(strided_sum(in, n));
  if (threadIdx.x == 0) atomicAdd(out, sum);
}

__global__ void tree_for_each_block(const float* in, float* out, int n) {
  const float sum = tree_sum(strided_sum(in, n));
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void atomic_for_each_warp(const float* in, float* out, int n) {
  const float sum = warp_sum(strided_sum(in, n));
  if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

__global__ void shuffles_twice(const float* in, float* out, int n) {
  __shared__ float sums[32];
  const float sum = warp_sum(strided_sum(in, n));
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  const float total = warp_sum(cell(sums, threadIdx.x, blockDim.x / 32));
  if (threadIdx.x == 0) atomicAdd(out, total);
}

__global__ void first_thread_adds_the_block(const float* in, float* out, int n) {
  __shared__ float sums[1024];
  sums[threadIdx.x] = strided_sum(in, n);
  __syncthreads();
  if (threadIdx.x > 0) return;
  float sum = 0.0f;
  for (int i = 0; i < blockDim.x; ++i) sum += sums[i];
  atomicAdd(out, sum);
}

__global__ void fold(float* data, int half, int n) {
  const int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i + half < n) data[i] += data[i + half];
}

__global__ void atomic_for_each_thread(const float* in, float* out, int n) {
  atomicAdd(out, strided_sum(in, n));
}

__global__ void shared_atomic_for_each_thread(const float* in, float* out, int n) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0.0f;
  __syncthreads();
  atomicAdd(&sum, strided_sum(in, n));
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(out, sum);
}

__global__ void alone(const float* in, float* out, int n) {
  float sum = 0.0f;
  for (int i = 0; i < n; ++i) sum += in[i];
  *out += sum;
}

__global__ void alone_by_fours(const float* in, float* out, int n) {
  float sum = 0.0f;
#pragma unroll 16
  for (int i = 0; i < n / 4; ++i) {
    const float4 four = ((const float4*)in)[i];
    sum += four.x + four.y + four.z + four.w;
  }
  for (int i = n / 4 * 4; i < n; ++i) sum += in[i];
  *out = sum;
}

static float* scratch(int n, const float* from = nullptr) {
  float* data;
  cudaMalloc(&data, n * sizeof(float));
  if (from) cudaMemcpy(data, from, n * sizeof(float), cudaMemcpyDeviceToDevice);
  return data;
}

static float* zeroed(float* out) {
  cudaMemset(out, 0, sizeof(float));
  return out;
}

#define DESIGN(name) void name(const float* in, float* out, int n)

DESIGN(interleaved_tree) { interleaved_in_place<<<cover(n, 2 * BLOCK), BLOCK>>>(scratch(n, in), zeroed(out), n); }
DESIGN(convergent_tree) { convergent_in_place<<<cover(n, 2 * BLOCK), BLOCK>>>(scratch(n, in), zeroed(out), n); }
DESIGN(shared_tree) { tree_and_atomic<<<cover(n, BLOCK), BLOCK>>>(in, zeroed(out), n); }
DESIGN(coarsened_tree) { tree_and_atomic<<<cover(n, 8 * BLOCK), BLOCK>>>(in, zeroed(out), n); }
DESIGN(one_block) { tree_for_each_block<<<1, BLOCK>>>(in, out, n); }
DESIGN(one_small_block) { shuffles_twice<<<1, 64>>>(in, zeroed(out), n); }
DESIGN(one_warp) { atomic_for_each_warp<<<1, 32>>>(in, zeroed(out), n); }
DESIGN(shuffles) { shuffles_twice<<<cover(n, BLOCK), BLOCK>>>(in, zeroed(out), n); }
DESIGN(an_atomic_a_warp) { atomic_for_each_warp<<<cover(n, BLOCK), BLOCK>>>(in, zeroed(out), n); }
DESIGN(a_grid_for_the_gpu) { atomic_for_each_warp<<<528, 1024>>>(in, zeroed(out), n); }
DESIGN(coarsened_atomics) { atomic_for_each_thread<<<cover(n, 4 * BLOCK), BLOCK>>>(in, zeroed(out), n); }
DESIGN(a_loop_over_the_block) { first_thread_adds_the_block<<<cover(n, 1024), 1024>>>(in, zeroed(out), n); }

DESIGN(several_passes) {
  do {
    const int blocks = cover(n, BLOCK);
    float* sums = scratch(blocks);
    tree_for_each_block<<<blocks, BLOCK>>>(in, sums, n);
    in = sums, n = blocks;
  } while (n > 1);
  cudaMemcpy(out, in, sizeof(float), cudaMemcpyDeviceToDevice);
}

DESIGN(a_last_pass_in_one_thread) {
  float* sums = scratch(1024);
  tree_for_each_block<<<1024, BLOCK>>>(in, sums, n);
  alone<<<1, 1>>>(sums, zeroed(out), 1024);
}

DESIGN(a_launch_for_each_level) {
  float* data = scratch(n, in);
  for (; n > 1; n = cover(n, 2)) fold<<<cover(n, 2 * BLOCK), BLOCK>>>(data, cover(n, 2), n);
  alone<<<1, 1>>>(data, zeroed(out), 1);
}

DESIGN(one_thread) { alone<<<1, 1>>>(in, zeroed(out), n); }
DESIGN(one_thread_by_fours) { alone_by_fours<<<1, 1>>>(in, out, n); }
DESIGN(an_atomic_a_number) { atomic_for_each_thread<<<cover(n, BLOCK), BLOCK>>>(in, zeroed(out), n); }
DESIGN(a_shared_atomic_a_number) { shared_atomic_for_each_thread<<<cover(n, BLOCK), BLOCK>>>(in, zeroed(out), n); }

DESIGN(one_thread_in_many_launches) {
  zeroed(out);
  for (int first = 0; first < n; first += 1024) alone<<<1, 1>>>(in + first, out, n - first < 1024 ? n - first : 1024);
}

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void sum_atomic(const float *in, float *total, int n) {
    if (INDEX < n) atomicAdd(total, in[INDEX]);
}

__global__ void sum_modulo(const float *in, float *total, int n) {
    extern __shared__ float s[];
    int t = threadIdx.x;
    s[t] = INDEX < n ? in[INDEX] : 0;
    for (int d = 1; d < blockDim.x; d *= 2) {
        __syncthreads();
        if (t % (2 * d) == 0) s[t] += s[t + d];
    }
    if (t == 0) atomicAdd(total, s[0]);
}

__global__ void sum_halving(const float *in, float *total, int n) {
    extern __shared__ float s[];
    int t = threadIdx.x;
    float sum = 0;
    for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) sum += in[i];
    s[t] = sum;
    for (int d = blockDim.x / 2; d; d /= 2) {
        __syncthreads();
        if (t < d) s[t] += s[t + d];
    }
    if (t == 0) atomicAdd(total, s[0]);
}

__global__ void sum_shuffle(const float *in, float *total, int n) {
    float sum = 0;
    for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) sum += in[i];
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__global__ void sum_shared_atomic(const float *in, float *total, int n) {
    __shared__ float sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    if (INDEX < n) atomicAdd(&sum, in[INDEX]);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

__global__ void scan_doubling(const float *in, float *out, int n) {
    __shared__ float s[512];
    int t = threadIdx.x;
    s[t] = in[INDEX];
    for (int d = 1; d < 512; d *= 2) {
        __syncthreads();
        float before = t >= d ? s[t - d] : 0;
        __syncthreads();
        s[t] += before;
    }
    out[INDEX] = s[t];
}

__global__ void scan_triangle(const float *in, float *out, int n) {
    float sum = 0;
    for (int j = INDEX / 512 * 512; j <= INDEX; j++) sum += in[j];
    out[INDEX] = sum;
}

__global__ void scan_serial(const float *in, float *out, int n) {
    if (INDEX >= n / 512) return;
    float sum = 0;
    for (int j = 0; j < 512; j++) out[INDEX * 512 + j] = sum += in[INDEX * 512 + j];
}

__global__ void columns_by_thread(const float *in, float *out, int h, int w) {
    if (INDEX >= w) return;
    float sum = 0;
    for (int y = 0; y < h; y++) sum += in[y * w + INDEX];
    out[INDEX] = sum;
}

__global__ void columns_atomic(const float *in, float *out, int h, int w) {
    if (INDEX < w) atomicAdd(&out[INDEX], in[blockIdx.y * w + INDEX]);
}

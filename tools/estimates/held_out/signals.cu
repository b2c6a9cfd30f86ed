__constant__ float c_filter[2048];

__global__ void convolve(float *N, float *M, float *P, int width, int mask_width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= width) return;
    float value = 0;
    int start = i - mask_width / 2;
    for (int j = 0; j < mask_width; j++) {
        if (start + j >= 0 && start + j < width) value += N[start + j] * M[j];
    }
    P[i] = value;
}

__global__ void convolve_constant_halo(float *N, float *, float *P, int width, int mask_width) {
    extern __shared__ float staged[];
    int n = mask_width / 2, i = blockIdx.x * blockDim.x + threadIdx.x;
    int left = i - blockDim.x, right = i + blockDim.x;
    if (threadIdx.x >= blockDim.x - n) staged[threadIdx.x - (blockDim.x - n)] = left < 0 ? 0 : N[left];
    staged[n + threadIdx.x] = i < width ? N[i] : 0;
    if (threadIdx.x < n) staged[n + blockDim.x + threadIdx.x] = right >= width ? 0 : N[right];
    __syncthreads();
    float value = 0;
    for (int j = 0; j < mask_width; j++) value += staged[threadIdx.x + j] * c_filter[j];
    if (i < width) P[i] = value;
}

__global__ void convolve_scatter(float *N, float *M, float *P, int width, int mask_width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= width) return;
    for (int j = 0; j < mask_width; j++) {
        int to = i - j + mask_width / 2;
        if (to >= 0 && to < width) atomicAdd(P + to, N[i] * M[j]);
    }
}

__global__ void convolve_four_each(float *N, float *M, float *P, int width, int mask_width) {
    int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    float sums[4] = {0, 0, 0, 0};
    for (int j = 0; j < mask_width; j++)
        for (int k = 0; k < 4; k++) {
            int from = first + k + j - mask_width / 2;
            if (from >= 0 && from < width) sums[k] += N[from] * M[j];
        }
    for (int k = 0; k < 4; k++)
        if (first + k < width) P[first + k] = sums[k];
}

__global__ void gelu(const float *x, float *y, size_t n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 0.5f * x[i] * (1.0f + tanhf(0.7978845608f * (x[i] + 0.044715f * x[i] * x[i] * x[i])));
}

__global__ void gelu_careless(const float *x, float *y, size_t n) {
    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += (size_t)blockDim.x * gridDim.x)
        y[i] = 0.5 * x[i] * (1 + tanh(sqrt(2 / 3.141592653589793) * (x[i] + 0.044715 * x[i] * x[i] * x[i])));
}

__global__ void cosine_transform(const float *x, float *y, int n) {
    int k = blockIdx.x * blockDim.x + threadIdx.x;
    if (k >= n) return;
    float sum = 0.0f;
    for (int t = 0; t < n; t++) sum += x[t] * cosf(6.2831853f * ((k * t) % n) / n);
    y[k] = sum;
}

__global__ void dot_tree(const double *a, const double *b, double *result, int n) {
    __shared__ double cache[256];
    double mine = 0;
    for (int i = threadIdx.x + blockIdx.x * 256; i < n; i += 256 * gridDim.x) mine += a[i] * b[i];
    cache[threadIdx.x] = mine;
    __syncthreads();
    for (unsigned s = 1; s < 256; s *= 2) {
        unsigned index = 2 * s * threadIdx.x;
        if (index < 256) cache[index] += cache[index + s];
        __syncthreads();
    }
    if (threadIdx.x == 0) atomicAdd(result, cache[0]);
}

__global__ void dot_thread_zero(const double *a, const double *b, double *result, int n) {
    __shared__ double products[256];
    int i = threadIdx.x + blockIdx.x * 256;
    products[threadIdx.x] = i < n ? a[i] * b[i] : 0.0;
    __syncthreads();
    if (threadIdx.x == 0) {
        double sum = 0;
        for (int j = 0; j < 256; j++) sum += products[j];
        atomicAdd(result, sum);
    }
}

__global__ void largest_each(const int *values, int *largest, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicMax(largest, values[i]);
}

__global__ void largest_two_levels(const int *values, int *largest, int n) {
    __shared__ int best[32];
    int i = 2 * blockIdx.x * blockDim.x + threadIdx.x;
    int v = max(i < n ? values[i] : 0, i + blockDim.x < n ? values[i + blockDim.x] : 0);
    for (int offset = 16; offset > 0; offset >>= 1) v = max(v, __shfl_xor_sync(0xffffffff, v, offset));
    if ((threadIdx.x & 31) == 0) best[threadIdx.x >> 5] = v;
    __syncthreads();
    if (threadIdx.x < 32) {
        v = threadIdx.x < blockDim.x / 32 ? best[threadIdx.x] : 0;
        for (int offset = 16; offset > 0; offset >>= 1) v = max(v, __shfl_xor_sync(0xffffffff, v, offset));
        if (threadIdx.x == 0) atomicMax(largest, v);
    }
}

__global__ void bin_direct(const float *x, int *bins, int n, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[min((int)(x[i] * count), count - 1)], 1);
}

__global__ void bin_private(const float *x, int *bins, int n, int count) {
    extern __shared__ int local[];
    for (int b = threadIdx.x; b < count; b += blockDim.x) local[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        atomicAdd(&local[min((int)(x[i] * count), count - 1)], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < count; b += blockDim.x) atomicAdd(&bins[b], local[b]);
}

__global__ void sort_pieces(const float *in, float *out) {
    __shared__ float s[256];
    unsigned t = threadIdx.x;
    s[t] = in[blockIdx.x * 256 + t];
    __syncthreads();
    for (unsigned k = 2; k <= 256; k <<= 1)
        for (unsigned j = k >> 1; j > 0; j >>= 1) {
            unsigned other = t ^ j;
            if (other > t) {
                float low = fminf(s[t], s[other]), high = fmaxf(s[t], s[other]);
                s[t] = t & k ? high : low;
                s[other] = t & k ? low : high;
            }
            __syncthreads();
        }
    out[blockIdx.x * 256 + t] = s[t];
}

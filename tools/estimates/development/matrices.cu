template <typename T>
__global__ void product(const T *a, const T *b, T *c, int m, int n, int k) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= m || col >= n) return;
    T sum = 0;
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = sum;
}

template <typename T>
__global__ void product_swapped(const T *a, const T *b, T *c, int m, int n, int k) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= m || col >= n) return;
    T sum = 0;
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = sum;
}

template <typename T, int TILE>
__global__ void product_tiled(const T *a, const T *b, T *c, int m, int n, int k) {
    __shared__ T as[TILE][TILE], bs[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y, col = blockIdx.x * TILE + tx, row = blockIdx.y * TILE + ty;
    T sum = 0;
    for (int first = 0; first < k; first += TILE) {
        as[ty][tx] = row < m && first + tx < k ? a[row * k + first + tx] : 0;
        bs[ty][tx] = col < n && first + ty < k ? b[(first + ty) * n + col] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += as[ty][i] * bs[i][tx];
        __syncthreads();
    }
    if (row < m && col < n) c[row * n + col] = sum;
}

template <typename T, int EACH>
__global__ void product_registers(const T *a, const T *b, T *c, int m, int n, int k) {
    const int SIDE = 16 * EACH;
    __shared__ T as[SIDE][8], bs[8][SIDE];
    int id = threadIdx.y * 16 + threadIdx.x, top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;
    T sums[EACH][EACH] = {};
    for (int first = 0; first < k; first += 8) {
        for (int e = id; e < 8 * SIDE; e += 256) {
            as[e / 8][e % 8] = top + e / 8 < m && first + e % 8 < k ? a[(top + e / 8) * k + first + e % 8] : 0;
            bs[e / SIDE][e % SIDE] = first + e / SIDE < k && left + e % SIDE < n ? b[(first + e / SIDE) * n + left + e % SIDE] : 0;
        }
        __syncthreads();
        for (int i = 0; i < 8; i++)
            for (int y = 0; y < EACH; y++)
                for (int x = 0; x < EACH; x++) sums[y][x] += as[threadIdx.y * EACH + y][i] * bs[i][threadIdx.x * EACH + x];
        __syncthreads();
    }
    for (int y = 0; y < EACH; y++)
        for (int x = 0; x < EACH; x++) {
            int row = top + threadIdx.y * EACH + y, col = left + threadIdx.x * EACH + x;
            if (row < m && col < n) c[row * n + col] = sums[y][x];
        }
}

__global__ void flip_reading_rows(const float *in, float *out, int h, int w) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < w && y < h) out[x * h + y] = in[y * w + x];
}

__global__ void flip_writing_rows(const float *in, float *out, int h, int w) {
    int y = blockIdx.x * blockDim.x + threadIdx.x, x = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < w && y < h) out[x * h + y] = in[y * w + x];
}

template <int PAD>
__global__ void flip_tiled(const float *in, float *out, int h, int w) {
    __shared__ float tile[32][32 + PAD];
    int left = blockIdx.x * 32, top = blockIdx.y * 32, tx = threadIdx.x;
    for (int y = threadIdx.y; y < 32; y += blockDim.y)
        if (top + y < h && left + tx < w) tile[y][tx] = in[(top + y) * w + left + tx];
    __syncthreads();
    for (int x = threadIdx.y; x < 32; x += blockDim.y)
        if (left + x < w && top + tx < h) out[(left + x) * h + top + tx] = tile[tx][x];
}

__global__ void apply_by_thread(const float *a, const float *x, float *y, int m, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m) return;
    float sum = 0;
    for (int j = 0; j < n; j++) sum += a[row * n + j] * x[j];
    y[row] = sum;
}

__global__ void apply_by_warp(const float *a, const float *x, float *y, int m, int n) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= m) return;
    float sum = 0;
    for (int j = threadIdx.x; j < n; j += 32) sum += a[row * n + j] * x[j];
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    if (threadIdx.x == 0) y[row] = sum;
}

__global__ void softmax_by_thread(const float *in, float *out, int m, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m) return;
    float sum = 0;
    for (int j = 0; j < n; j++) sum += expf(in[row * n + j]);
    for (int j = 0; j < n; j++) out[row * n + j] = expf(in[row * n + j]) / sum;
}

__global__ void softmax_by_block(const float *in, float *out, int m, int n) {
    __shared__ float sums[256];
    int row = blockIdx.x, t = threadIdx.x;
    float sum = 0;
    for (int j = t; j < n; j += 256) sum += expf(in[row * n + j]);
    sums[t] = sum;
    for (int d = 128; d; d /= 2) {
        __syncthreads();
        if (t < d) sums[t] += sums[t + d];
    }
    __syncthreads();
    for (int j = t; j < n; j += 256) out[row * n + j] = expf(in[row * n + j]) / sums[0];
}

// C = A times the transpose of B, where A and B both have rows of length K.
__global__ void gram(const float *A, const float *B, float *C, int N, int K) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < N && j < N) {
        float dot = 0;
        for (int k = 0; k < K; k++) dot += A[i * K + k] * B[j * K + k];
        C[i * N + j] = dot;
    }
}

template <int PAD>
__global__ void gram_tiled(const float *A, const float *B, float *C, int N, int K) {
    __shared__ float a[32][32], b[32][32 + PAD];
    int tx = threadIdx.x, ty = threadIdx.y, i = blockIdx.y * 32 + ty, j = blockIdx.x * 32 + tx;
    float dot = 0;
    for (int phase = 0; phase < (K + 31) / 32; phase++) {
        int k = phase * 32 + tx;
        a[ty][tx] = (i < N && k < K) ? A[i * K + k] : 0.0f;
        b[ty][tx] = (blockIdx.x * 32 + ty < N && k < K) ? B[(blockIdx.x * 32 + ty) * K + k] : 0.0f;
        __syncthreads();
        for (int e = 0; e < 32; e++) dot += a[ty][e] * b[tx][e];
        __syncthreads();
    }
    if (i < N && j < N) C[i * N + j] = dot;
}

__global__ void multiply_flat(const int *A, const int *B, int *C, int N) {
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id >= N * N) return;
    int sum = 0;
    for (int k = 0; k < N; k++) sum += A[id / N * N + k] * B[k * N + id % N];
    C[id] = sum;
}

__global__ void multiply_in_memory(const int *A, const int *B, int *C, int N) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= N || col >= N) return;
    C[row * N + col] = 0;
    for (int k = 0; k < N; k++) C[row * N + col] += A[row * N + k] * B[k * N + col];
}

__global__ void multiply_column_each(const int *A, const int *B, int *C, int N) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col >= N) return;
    for (int row = 0; row < N; row++) {
        int sum = 0;
        for (int k = 0; k < N; k++) sum += A[row * N + k] * B[k * N + col];
        C[row * N + col] = sum;
    }
}

__global__ void multiply_coarse(const int *A, const int *B, int *C, int N) {
    __shared__ int a[16][16], b[16][16];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 16 + ty, first = blockIdx.x * 64 + tx;
    int sums[4] = {0};
    for (int k0 = 0; k0 < N; k0 += 16) {
        a[ty][tx] = row < N && k0 + tx < N ? A[row * N + k0 + tx] : 0;
        for (int c = 0; c < 4; c++) {
            b[ty][tx] = k0 + ty < N && first + 16 * c < N ? B[(k0 + ty) * N + first + 16 * c] : 0;
            __syncthreads();
            for (int k = 0; k < 16; k++) sums[c] += a[ty][k] * b[k][tx];
            __syncthreads();
        }
    }
    for (int c = 0; c < 4; c++)
        if (row < N && first + 16 * c < N) C[row * N + first + 16 * c] = sums[c];
}

__global__ void turn_flat(const double *in, double *out, int rows, int cols) {
    long long id = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (id < (long long)rows * cols) out[id % cols * rows + id / cols] = in[id];
}

__global__ void turn_row_each(const double *in, double *out, int rows, int cols) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < rows)
        for (int c = 0; c < cols; c++) out[c * rows + r] = in[r * cols + c];
}

template <int PAD>
__global__ void turn_shared(const double *in, double *out, int rows, int cols) {
    __shared__ double block[16][16 + PAD];
    int c = blockIdx.x * 16 + threadIdx.x, r = blockIdx.y * 16 + threadIdx.y;
    if (r < rows && c < cols) block[threadIdx.y][threadIdx.x] = in[r * cols + c];
    __syncthreads();
    r = blockIdx.y * 16 + threadIdx.x;
    c = blockIdx.x * 16 + threadIdx.y;
    if (r < rows && c < cols) out[c * rows + r] = block[threadIdx.x][threadIdx.y];
}

__global__ void normalise_row_each(const float *x, float *y, int rows, int cols) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) return;
    float mean = 0, variance = 0;
    for (int c = 0; c < cols; c++) mean += x[r * cols + c];
    mean /= cols;
    for (int c = 0; c < cols; c++) variance += (x[r * cols + c] - mean) * (x[r * cols + c] - mean);
    for (int c = 0; c < cols; c++) y[r * cols + c] = (x[r * cols + c] - mean) * rsqrtf(variance / cols + 1e-5f);
}

__global__ void normalise_warp_each(const float *x, float *y, int rows, int cols) {
    int r = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (r >= rows) return;
    float sum = 0, squares = 0;
    for (int c = lane; c < cols; c += 32) {
        sum += x[r * cols + c];
        squares += x[r * cols + c] * x[r * cols + c];
    }
    for (int m = 16; m > 0; m /= 2) {
        sum += __shfl_xor_sync(0xffffffff, sum, m);
        squares += __shfl_xor_sync(0xffffffff, squares, m);
    }
    float mean = sum / cols, scale = rsqrtf(squares / cols - mean * mean + 1e-5f);
    for (int c = lane; c < cols; c += 32) y[r * cols + c] = (x[r * cols + c] - mean) * scale;
}

__global__ void nearest(const float *points, const float *centres, float *distance, int n, int k) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float best = 1e30f;
    for (int c = 0; c < k; c++) {
        float d = 0;
        for (int axis = 0; axis < 8; axis++) d += powf(points[i * 8 + axis] - centres[c * 8 + axis], 2);
        best = fminf(best, d);
    }
    distance[i] = best;
}

__constant__ float c_filter[1024];

template <typename T>
__global__ void filter_naive(const T *in, const T *f, T *out, int h, int w, int r) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= h || col >= w) return;
    T sum = 0;
    for (int i = -r; i <= r; i++)
        for (int j = -r; j <= r; j++)
            if (row + i >= 0 && row + i < h && col + j >= 0 && col + j < w)
                sum += in[(row + i) * w + col + j] * f[(i + r) * (2 * r + 1) + j + r];
    out[row * w + col] = sum;
}

template <int R>
__global__ void filter_swapped(const float *in, const float *f, float *out, int h, int w, int) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= h || col >= w) return;
    float sum = 0;
    for (int i = 0; i <= 2 * R; i++)
        for (int j = 0; j <= 2 * R; j++) {
            int y = row + i - R, x = col + j - R;
            if (y >= 0 && y < h && x >= 0 && x < w) sum += in[y * w + x] * f[i * (2 * R + 1) + j];
        }
    out[row * w + col] = sum;
}

template <int R>
__global__ void filter_constant(const float *in, const float *, float *out, int h, int w, int) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
#pragma unroll
    for (int i = -R; i <= R; i++)
#pragma unroll
        for (int j = -R; j <= R; j++) {
            bool inside = row + i >= 0 && row + i < h && col + j >= 0 && col + j < w;
            sum += (inside ? in[(row + i) * w + col + j] : 0) * c_filter[(i + R) * (2 * R + 1) + j + R];
        }
    if (row < h && col < w) out[row * w + col] = sum;
}

__global__ void filter_in_place(const float *in, const float *f, float *out, int h, int w, int r) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, side = 2 * r + 1;
    if (i >= h * w) return;
    out[i] = 0;
    for (int tap = 0; tap < side * side; tap++) {
        int y = i / w + tap / side - r, x = i % w + tap % side - r;
        if (y >= 0 && y < h && x >= 0 && x < w) out[i] += in[y * w + x] * f[tap];
    }
}

__global__ void filter_dynamic_constant(const float *in, const float *, float *out, int h, int w, int r) {
    extern __shared__ float tile[];
    int tw = blockDim.x + 2 * r, th = blockDim.y + 2 * r;
    for (int y = threadIdx.y; y < th; y += blockDim.y)
        for (int x = threadIdx.x; x < tw; x += blockDim.x) {
            int gy = blockIdx.y * blockDim.y + y - r, gx = blockIdx.x * blockDim.x + x - r;
            tile[y * tw + x] = gy >= 0 && gy < h && gx >= 0 && gx < w ? in[gy * w + gx] : 0;
        }
    __syncthreads();
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int i = 0; i <= 2 * r; i++)
        for (int j = 0; j <= 2 * r; j++)
            sum += tile[(threadIdx.y + i) * tw + threadIdx.x + j] * c_filter[i * (2 * r + 1) + j];
    if (row < h && col < w) out[row * w + col] = sum;
}

template <int R, int TILE>
__global__ void filter_tile_constant(const float *in, const float *, float *out, int h, int w, int) {
    __shared__ float tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int col = blockIdx.x * (TILE - 2 * R) + tx - R, row = blockIdx.y * (TILE - 2 * R) + ty - R;
    tile[ty][tx] = row >= 0 && row < h && col >= 0 && col < w ? in[row * w + col] : 0;
    __syncthreads();
    if (tx < R || ty < R || tx >= TILE - R || ty >= TILE - R || row >= h || col >= w) return;
    float sum = 0;
    for (int i = -R; i <= R; i++)
        for (int j = -R; j <= R; j++) sum += tile[ty + i][tx + j] * c_filter[(i + R) * (2 * R + 1) + j + R];
    out[row * w + col] = sum;
}

template <int R>
__global__ void filter_one_loader(const float *in, const float *f, float *out, int h, int w, int) {
    __shared__ float tile[8 + 2 * R][16 + 2 * R];
    if (threadIdx.x == 0 && threadIdx.y == 0)
        for (int y = 0; y < 8 + 2 * R; y++)
            for (int x = 0; x < 16 + 2 * R; x++) {
                int gy = blockIdx.y * 8 + y - R, gx = blockIdx.x * 16 + x - R;
                tile[y][x] = gy >= 0 && gy < h && gx >= 0 && gx < w ? in[gy * w + gx] : 0;
            }
    __syncthreads();
    int col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
    float sum = 0;
    for (int i = 0; i <= 2 * R; i++)
        for (int j = 0; j <= 2 * R; j++) sum += tile[threadIdx.y + i][threadIdx.x + j] * f[i * (2 * R + 1) + j];
    if (row < h && col < w) out[row * w + col] = sum;
}

template <int R>
__global__ void filter_strip_constant(const float *__restrict__ in, const float *, float *out, int h, int w, int) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, top = blockIdx.y * 16;
    if (col >= w) return;
    for (int row = top; row < min(top + 16, h); row++) {
        float sum = 0;
        for (int i = -R; i <= R; i++)
            for (int j = -R; j <= R; j++)
                if ((unsigned)(row + i) < h && (unsigned)(col + j) < w)
                    sum += in[(row + i) * w + col + j] * c_filter[(i + R) * (2 * R + 1) + j + R];
        out[row * w + col] = sum;
    }
}

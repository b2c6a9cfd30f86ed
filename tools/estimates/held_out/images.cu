__constant__ float c_filter[1024];

__device__ int clampi(int v, int low, int high) { return v < low ? low : (v > high ? high : v); }

__global__ void sobel(const unsigned char *src, unsigned char *dst, int height, int width) {
    int x = threadIdx.x + blockIdx.x * blockDim.x, y = threadIdx.y + blockIdx.y * blockDim.y;
    if (x >= width || y >= height) return;
    const int across[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
    float gx = 0, gy = 0;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            int pixel = src[clampi(y + i - 1, 0, height - 1) * width + clampi(x + j - 1, 0, width - 1)];
            gx += across[i][j] * pixel;
            gy += across[j][i] * pixel;
        }
    dst[y * width + x] = fminf(255.0f, sqrtf(gx * gx + gy * gy));
}

__global__ void sobel_shared(const unsigned char *src, unsigned char *dst, int height, int width) {
    __shared__ unsigned char t[18][18];
    for (int e = threadIdx.y * 16 + threadIdx.x; e < 18 * 18; e += 256)
        t[e / 18][e % 18] = src[clampi(blockIdx.y * 16 + e / 18 - 1, 0, height - 1) * width +
                                clampi(blockIdx.x * 16 + e % 18 - 1, 0, width - 1)];
    __syncthreads();
    int j = threadIdx.x, i = threadIdx.y, x = blockIdx.x * 16 + j, y = blockIdx.y * 16 + i;
    int gx = t[i][j + 2] + 2 * t[i + 1][j + 2] + t[i + 2][j + 2] - t[i][j] - 2 * t[i + 1][j] - t[i + 2][j];
    int gy = t[i + 2][j] + 2 * t[i + 2][j + 1] + t[i + 2][j + 2] - t[i][j] - 2 * t[i][j + 1] - t[i][j + 2];
    if (x < width && y < height) dst[y * width + x] = min(255, (int)sqrtf(gx * gx + gy * gy));
}

__global__ void invert_bytes(const unsigned char *src, unsigned char *dst, int height, int width) {
    int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= height * width) return;
    for (int c = 0; c < 4; c++) dst[4 * pixel + c] = 255 - src[4 * pixel + c];
}

__global__ void invert_pixels(const unsigned char *src, unsigned char *dst, int height, int width) {
    int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= height * width) return;
    uchar4 p = ((const uchar4 *)src)[pixel];
    ((uchar4 *)dst)[pixel] = make_uchar4(255 - p.x, 255 - p.y, 255 - p.z, 255 - p.w);
}

__global__ void invert_rows(const unsigned char *src, unsigned char *dst, int height, int width) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y < height)
        for (int i = 0; i < 4 * width; i++) dst[y * 4 * width + i] = 255 - src[y * 4 * width + i];
}

__global__ void rotate(const unsigned char *src, unsigned char *dst, int height, int width) {
    int x = threadIdx.x + blockIdx.x * blockDim.x, y = threadIdx.y + blockIdx.y * blockDim.y;
    if (x < width && y < height)
        for (int c = 0; c < 3; c++) dst[((width - 1 - x) * height + y) * 3 + c] = src[(y * width + x) * 3 + c];
}

__global__ void life(const int *now, int *next, int height, int width) {
    int x = threadIdx.x + blockIdx.x * blockDim.x, y = threadIdx.y + blockIdx.y * blockDim.y;
    if (x >= width || y >= height) return;
    int alive = -now[y * width + x];
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) alive += now[(y + dy + height) % height * width + (x + dx + width) % width];
    next[y * width + x] = (alive == 3) | ((alive == 2) & now[y * width + x]);
}

__global__ void smooth(const float *src, const float *mask, float *dst, int height, int width, int size) {
    int x = threadIdx.x + blockIdx.x * blockDim.x, y = threadIdx.y + blockIdx.y * blockDim.y;
    if (x >= width || y >= height) return;
    float acc = 0.0f;
    for (int kx = 0; kx < size; kx++)
        for (int ky = 0; ky < size; ky++)
            acc += mask[ky * size + kx] *
                   src[clampi(y + ky - size / 2, 0, height - 1) * width + clampi(x + kx - size / 2, 0, width - 1)];
    dst[y * width + x] = acc;
}

__global__ void smooth_constant(const float *src, const float *, float *dst, int height, int width, int size) {
    int x = threadIdx.x + blockIdx.x * blockDim.x, y = threadIdx.y + blockIdx.y * blockDim.y;
    if (x >= width || y >= height) return;
    float acc = 0.0f;
    for (int ky = 0; ky < size; ky++) {
        const float *row = src + clampi(y + ky - size / 2, 0, height - 1) * width;
        for (int kx = 0; kx < size; kx++) acc += c_filter[ky * size + kx] * row[clampi(x + kx - size / 2, 0, width - 1)];
    }
    dst[y * width + x] = acc;
}

template <int SIZE>
__global__ void smooth_four_corners(const float *src, const float *mask, float *dst, int height, int width, int) {
    __shared__ float tile[16 + SIZE - 1][16 + SIZE - 1], weights[SIZE * SIZE];
    int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * 16 + tx, y = blockIdx.y * 16 + ty;
    if (ty * 16 + tx < SIZE * SIZE) weights[ty * 16 + tx] = mask[ty * 16 + tx];
    int x0 = clampi(x - SIZE / 2, 0, width - 1), x1 = clampi(x + SIZE / 2, 0, width - 1);
    int y0 = clampi(y - SIZE / 2, 0, height - 1), y1 = clampi(y + SIZE / 2, 0, height - 1);
    tile[ty][tx] = src[y0 * width + x0];
    tile[ty][tx + SIZE - 1] = src[y0 * width + x1];
    tile[ty + SIZE - 1][tx] = src[y1 * width + x0];
    tile[ty + SIZE - 1][tx + SIZE - 1] = src[y1 * width + x1];
    __syncthreads();
    float acc = 0.0f;
    for (int i = 0; i < SIZE; i++)
        for (int j = 0; j < SIZE; j++) acc += weights[i * SIZE + j] * tile[ty + i][tx + j];
    if (x < width && y < height) dst[y * width + x] = acc;
}

template <int SIZE>
__global__ void smooth_constant_coarse(const float *src, const float *, float *dst, int height, int width, int) {
    const int SIDE = 32 + SIZE - 1;
    __shared__ float tile[SIDE][SIDE];
    for (int i = threadIdx.y; i < SIDE; i += 8)
        for (int j = threadIdx.x; j < SIDE; j += 32)
            tile[i][j] = src[clampi(blockIdx.y * 32 + i - SIZE / 2, 0, height - 1) * width +
                             clampi(blockIdx.x * 32 + j - SIZE / 2, 0, width - 1)];
    __syncthreads();
    for (int k = 0; k < 4; k++) {
        int ty = threadIdx.y * 4 + k, x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + ty;
        float acc = 0.0f;
#pragma unroll
        for (int i = 0; i < SIZE * SIZE; i++) acc += c_filter[i] * tile[ty + i / SIZE][threadIdx.x + i % SIZE];
        if (x < width && y < height) dst[y * width + x] = acc;
    }
}

__global__ void bilateral(const float *src, float *dst, int height, int width, int radius) {
    int x = threadIdx.x + blockIdx.x * blockDim.x, y = threadIdx.y + blockIdx.y * blockDim.y;
    if (x >= width || y >= height) return;
    float centre = src[y * width + x], total = 0, norm = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            float v = src[clampi(y + dy, 0, height - 1) * width + clampi(x + dx, 0, width - 1)];
            float weight = expf(-(dx * dx + dy * dy) / 8.0f - (v - centre) * (v - centre));
            total += weight * v;
            norm += weight;
        }
    dst[y * width + x] = total / norm;
}

__global__ void pool(const float *src, float *dst, int height, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, x = i % (width / 2), y = i / (width / 2);
    if (y >= height / 2) return;
    const float *p = src + 2 * y * width + 2 * x;
    dst[i] = fmaxf(fmaxf(p[0], p[1]), fmaxf(p[width], p[width + 1]));
}

typedef unsigned char byte;
#define COL (blockIdx.x * blockDim.x + threadIdx.x)
#define ROW (blockIdx.y * blockDim.y + threadIdx.y)

__global__ void grey(const byte *rgb, byte *out, int h, int w) {
    int i = ROW * w + COL;
    if (COL < w && ROW < h) out[i] = 0.21f * rgb[3 * i] + 0.72f * rgb[3 * i + 1] + 0.07f * rgb[3 * i + 2];
}

__global__ void grey_double(const byte *rgb, byte *out, int h, int w) {
    int i = ROW * w + COL;
    if (COL < w && ROW < h) out[i] = 0.21 * rgb[3 * i] + 0.72 * rgb[3 * i + 1] + 0.07 * rgb[3 * i + 2];
}

__device__ byte mean(const byte *in, int h, int w, int r, int row, int col, int channel) {
    int sum = 0, count = 0;
    for (int i = -r; i <= r; i++)
        for (int j = -r; j <= r; j++) {
            int y = min(max(row + i, 0), h - 1), x = min(max(col + j, 0), w - 1);
            sum += in[3 * (y * w + x) + channel];
            count++;
        }
    return sum / count;
}

__global__ void blur(const byte *in, byte *out, int h, int w, int r) {
    if (COL >= w || ROW >= h) return;
    for (int c = 0; c < 3; c++) out[3 * (ROW * w + COL) + c] = mean(in, h, w, r, ROW, COL, c);
}

__global__ void blur_channel_in_z(const byte *in, byte *out, int h, int w, int r) {
    if (COL < w && ROW < h) out[3 * (ROW * w + COL) + blockIdx.z] = mean(in, h, w, r, ROW, COL, blockIdx.z);
}

__global__ void median(const byte *in, byte *out, int h, int w, int r) {
    if (COL >= w || ROW >= h) return;
    int window[25], n = 0;
    for (int i = -r; i <= r; i++)
        for (int j = -r; j <= r; j++)
            window[n++] = in[min(max((int)ROW + i, 0), h - 1) * w + min(max((int)COL + j, 0), w - 1)];
    for (int i = 0; i <= n / 2; i++)
        for (int j = i + 1; j < n; j++)
            if (window[j] < window[i]) {
                int held = window[i];
                window[i] = window[j];
                window[j] = held;
            }
    out[ROW * w + COL] = window[n / 2];
}

__global__ void planes_channel_in_z(const float *in, float *out, int h, int w) {
    if (COL < w && ROW < h) out[(blockIdx.z * h + ROW) * w + COL] = in[4 * (ROW * w + COL) + blockIdx.z];
}

__global__ void planes(const float *in, float *out, int h, int w) {
    if (COL >= w || ROW >= h) return;
    for (int c = 0; c < 4; c++) out[(c * h + ROW) * w + COL] = in[4 * (ROW * w + COL) + c];
}

__global__ void count_global(const byte *in, int *bins, int n) {
    for (int i = COL; i < n; i += gridDim.x * blockDim.x) atomicAdd(&bins[in[i]], 1);
}

__global__ void count_shared(const byte *in, int *bins, int n) {
    __shared__ int own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = COL; i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[in[i]], 1);
    __syncthreads();
    if (own[threadIdx.x]) atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__constant__ float c_filter[125];

__global__ void jacobi(const double *u, double *v, int ny, int nx) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i > 0 && i < nx - 1 && j > 0 && j < ny - 1)
        v[j * nx + i] = 0.25 * (u[j * nx + i - 1] + u[j * nx + i + 1] + u[(j - 1) * nx + i] + u[(j + 1) * nx + i]);
}

__global__ void jacobi_by_columns(const double *u, double *v, int ny, int nx) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i > 0 && i < nx - 1 && j > 0 && j < ny - 1)
        v[j * nx + i] = (u[j * nx + i - 1] + u[j * nx + i + 1] + u[(j - 1) * nx + i] + u[(j + 1) * nx + i]) / 4;
}

__global__ void jacobi_edges_by_hand(const double *u, double *v, int ny, int nx) {
    __shared__ double s[18][18];
    int tx = threadIdx.x + 1, ty = threadIdx.y + 1, i = blockIdx.x * 16 + tx - 1, j = blockIdx.y * 16 + ty - 1;
    bool inner = i > 0 && i < nx - 1 && j > 0 && j < ny - 1;
    if (i < nx && j < ny) s[ty][tx] = u[j * nx + i];
    if (inner) {
        if (tx == 1) s[ty][0] = u[j * nx + i - 1];
        if (tx == 16) s[ty][17] = u[j * nx + i + 1];
        if (ty == 1) s[0][tx] = u[(j - 1) * nx + i];
        if (ty == 16) s[17][tx] = u[(j + 1) * nx + i];
    }
    __syncthreads();
    if (inner) v[j * nx + i] = 0.25 * (s[ty][tx - 1] + s[ty][tx + 1] + s[ty - 1][tx] + s[ty + 1][tx]);
}

__global__ void volume_constant(const float *in, const float *, float *out, int n, int size) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z, r = size / 2;
    if (x >= n || y >= n || z >= n) return;
    float sum = 0;
    for (int a = 0; a < size; a++)
        for (int b = 0; b < size; b++)
            for (int c = 0; c < size; c++) {
                int zz = z + a - r, yy = y + b - r, xx = x + c - r;
                if (zz >= 0 && zz < n && yy >= 0 && yy < n && xx >= 0 && xx < n)
                    sum += in[(zz * n + yy) * n + xx] * c_filter[(a * size + b) * size + c];
            }
    out[(z * n + y) * n + x] = sum;
}

template <int SIZE>
__global__ void volume_constant_tiled(const float *in, const float *, float *out, int n, int) {
    const int SIDE = 8 + SIZE - 1;
    __shared__ float s[SIDE * SIDE * SIDE];
    for (int e = (threadIdx.z * 8 + threadIdx.y) * 8 + threadIdx.x; e < SIDE * SIDE * SIDE; e += 512) {
        int x = blockIdx.x * 8 + e % SIDE - SIZE / 2, y = blockIdx.y * 8 + e / SIDE % SIDE - SIZE / 2;
        int z = blockIdx.z * 8 + e / (SIDE * SIDE) - SIZE / 2;
        s[e] = x >= 0 && x < n && y >= 0 && y < n && z >= 0 && z < n ? in[(z * n + y) * n + x] : 0.0f;
    }
    __syncthreads();
    int x = blockIdx.x * 8 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y, z = blockIdx.z * 8 + threadIdx.z;
    float sum = 0;
    for (int a = 0; a < SIZE; a++)
        for (int b = 0; b < SIZE; b++)
            for (int c = 0; c < SIZE; c++)
                sum += s[((threadIdx.z + a) * SIDE + threadIdx.y + b) * SIDE + threadIdx.x + c] * c_filter[(a * SIZE + b) * SIZE + c];
    if (x < n && y < n && z < n) out[(z * n + y) * n + x] = sum;
}

__global__ void layer(const float *x, const float *w, float *y, int batch, int C, int M, int side) {
    int out = side - 4, tiles = (out + blockDim.x - 1) / blockDim.x, m = blockIdx.x, b = blockIdx.z;
    int row = blockIdx.y / tiles * blockDim.y + threadIdx.y, col = blockIdx.y % tiles * blockDim.x + threadIdx.x;
    if (row >= out || col >= out) return;
    float acc = 0;
    for (int c = 0; c < C; c++)
        for (int p = 0; p < 5; p++)
            for (int q = 0; q < 5; q++) acc += x[((b * C + c) * side + row + p) * side + col + q] * w[((m * C + c) * 5 + p) * 5 + q];
    y[((b * M + m) * out + row) * out + col] = acc;
}

__global__ void layer_image_each(const float *x, const float *w, float *y, int batch, int C, int M, int side) {
    int out = side - 4, b = blockIdx.x * blockDim.x + threadIdx.x, m = blockIdx.y, row = blockIdx.z;
    if (b >= batch) return;
    for (int col = 0; col < out; col++) {
        float acc = 0;
        for (int c = 0; c < C; c++)
            for (int p = 0; p < 5; p++)
                for (int q = 0; q < 5; q++) acc += x[((b * C + c) * side + row + p) * side + col + q] * w[((m * C + c) * 5 + p) * 5 + q];
        y[((b * M + m) * out + row) * out + col] = acc;
    }
}

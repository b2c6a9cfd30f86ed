#define AT(z, y, x) (((z) * n + (y)) * n + (x))

template <typename T>
__device__ T cell(const T *in, int n, int z, int y, int x) {
    return z >= 0 && z < n && y >= 0 && y < n && x >= 0 && x < n ? in[AT(z, y, x)] : 0;
}

template <typename T>
__device__ T laplacian(const T *in, int n, int z, int y, int x) {
    return cell(in, n, z - 1, y, x) + cell(in, n, z + 1, y, x) + cell(in, n, z, y - 1, x) +
           cell(in, n, z, y + 1, x) + cell(in, n, z, y, x - 1) + cell(in, n, z, y, x + 1) - 6 * in[AT(z, y, x)];
}

template <typename T>
__global__ void seven(const T *in, T *out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < n && y < n && z < n) out[AT(z, y, x)] = laplacian(in, n, z, y, x);
}

template <typename T>
__global__ void seven_swapped(const T *in, T *out, int n) {
    int z = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int x = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < n && y < n && z < n) out[AT(z, y, x)] = laplacian(in, n, z, y, x);
}

template <typename T>
__global__ void seven_marching(const T *in, T *out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    for (int z = 0; z < n; z++) out[AT(z, y, x)] = laplacian(in, n, z, y, x);
}

template <typename T>
__global__ void seven_cube(const T *in, T *out, int n) {
    __shared__ T s[8][8][8];
    int i = threadIdx.z, j = threadIdx.y, k = threadIdx.x;
    int z = blockIdx.z * 6 + i - 1, y = blockIdx.y * 6 + j - 1, x = blockIdx.x * 6 + k - 1;
    s[i][j][k] = cell(in, n, z, y, x);
    __syncthreads();
    if (i > 0 && i < 7 && j > 0 && j < 7 && k > 0 && k < 7 && x < n && y < n && z < n)
        out[AT(z, y, x)] = s[i - 1][j][k] + s[i + 1][j][k] + s[i][j - 1][k] + s[i][j + 1][k] +
                           s[i][j][k - 1] + s[i][j][k + 1] - 6 * s[i][j][k];
}

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

template <typename T>
__global__ void add(const T *a, const T *b, T *c, int n) {
    int i = INDEX;
    if (i < n) c[i] = a[i] + b[i];
}

template <typename T>
__global__ void add_grid_stride(const T *a, const T *b, T *c, int n) {
    for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) c[i] = a[i] + b[i];
}

template <typename T, int RUN>
__global__ void add_runs(const T *a, const T *b, T *c, int n) {
    int first = INDEX * RUN;
    for (int i = first; i < first + RUN && i < n; i++) c[i] = a[i] + b[i];
}

__global__ void add_quads(const float *a, const float *b, float *c, int n) {
    int i = INDEX;
    if (4 * i >= n) return;
    float4 x = ((const float4 *)a)[i], y = ((const float4 *)b)[i];
    ((float4 *)c)[i] = make_float4(x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w);
}

__global__ void take_every(const float *in, float *out, int n, int stride) {
    int i = INDEX;
    if (i < n) out[i] = in[(size_t)i * stride];
}

__global__ void gather(const float *in, const int *where, float *out, int n) {
    int i = INDEX;
    if (i < n) out[i] = in[where[i]];
}

__global__ void wave(const float *in, float *out, int n, int terms) {
    int i = INDEX;
    if (i >= n) return;
    float x = in[i], sum = 0;
    for (int k = 1; k <= terms; k++) sum += sinf(k * x) / k;
    out[i] = sum;
}

__global__ void wave_fast(const float *in, float *out, int n, int terms) {
    int i = INDEX;
    if (i >= n) return;
    float x = in[i], sum = 0;
    for (int k = 1; k <= terms; k++) sum += __fdividef(__sinf(k * x), k);
    out[i] = sum;
}

__global__ void wave_double(const float *in, float *out, int n, int terms) {
    int i = INDEX;
    if (i >= n) return;
    double sum = 0.0;
    for (int k = 1; k <= terms; k++) sum += sin((double)k * in[i]) / k;
    out[i] = sum;
}

__global__ void decay(const float *in, float *out, int n) {
    int i = INDEX;
    if (i < n) out[i] = expf(-in[i]) * sqrtf(in[i]) + powf(in[i], 1.7f) + logf(1 + in[i]);
}

__global__ void decay_double(const float *in, float *out, int n) {
    int i = INDEX;
    if (i >= n) return;
    double x = in[i];
    out[i] = exp(-x) * sqrt(x) + pow(x, 1.7) + log(1 + x);
}

template <typename T>
__global__ void horner(const T *in, T *out, int n, int degree) {
    int i = INDEX;
    if (i >= n) return;
    T x = in[i], y = 0;
    for (int k = 0; k < degree; k++) y = y * x + 1;
    out[i] = y;
}

__global__ void pull(const float *xyz, float *out, int n) {
    int i = INDEX;
    if (i >= n) return;
    float sum = 0;
    for (int j = 0; j < n; j++) {
        float dx = xyz[3 * j] - xyz[3 * i], dy = xyz[3 * j + 1] - xyz[3 * i + 1];
        float dz = xyz[3 * j + 2] - xyz[3 * i + 2];
        sum += 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + 0.1f);
    }
    out[i] = sum;
}

__global__ void pull_tiled(const float *xyz, float *out, int n) {
    __shared__ float3 others[128];
    int i = INDEX;
    float3 me = ((const float3 *)xyz)[i];
    float sum = 0;
    for (int first = 0; first < n; first += 128) {
        others[threadIdx.x] = ((const float3 *)xyz)[first + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < 128; j++) {
            float dx = others[j].x - me.x, dy = others[j].y - me.y, dz = others[j].z - me.z;
            sum += rsqrtf(dx * dx + dy * dy + dz * dz + 0.1f);
        }
        __syncthreads();
    }
    out[i] = sum;
}

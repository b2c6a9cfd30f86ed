// Each kernel keeps one unit of the GPU busy, or waits on one, and does little else.

__constant__ float c_table[16384];

// ---- Starting kernels and blocks

__global__ void empty() {}

__global__ void wait(long long cycles, long long *waited) {
    long long start = clock64(), now;
    do now = clock64(); while (now - start < cycles);
    if (threadIdx.x == 0 && blockIdx.x == 0) *waited = now - start;
}

// ---- Latency: each step needs the result of the one before

enum Step { GLOBAL, SHARED, CONSTANT, SHUFFLE, SPECIAL, ATOMIC, BARRIER, SHARED_ATOMIC };

template <int STEP>
__global__ void chain(unsigned *next, int warm_up, int steps, long long *cycles) {
    __shared__ unsigned table[32];
    table[threadIdx.x % 32] = next[1];
    __syncthreads();
    unsigned at = next[1];
    long long start = 0;
    for (int round = 0; round < 2; round++) {
        int count = round ? steps : warm_up;
        start = clock64();
        for (int sixteen = 0; sixteen < count; sixteen += 16)
#pragma unroll
          for (int i = 0; i < 16; i++) {
            if (STEP == GLOBAL) at = __ldca(next + at);
            if (STEP == SHARED) at = *(unsigned *)((char *)table + at);
            if (STEP == CONSTANT) at = *(unsigned *)((char *)c_table + at);
            if (STEP == SHUFFLE) at = __shfl_sync(~0u, at + threadIdx.x, at);
            if (STEP == SPECIAL) at = __float_as_uint(rsqrtf(__uint_as_float(at)));
            if (STEP == ATOMIC) at = atomicAdd(next + at + threadIdx.x, 0);
            if (STEP == BARRIER) __syncthreads();
            if (STEP == SHARED_ATOMIC) at = atomicAdd(table + at + threadIdx.x, at);
          }
        if (at == 12345) next[2] = at;
    }
    if (threadIdx.x == 0) *cycles = clock64() - start;
}

// ---- Arithmetic: eight independent chains of one instruction

template <int OP>
__global__ void arithmetic(float *out, int trips, float a, int b) {
    float f[8];
    int n[8];
    double d[8];
    long long w[8];
    for (int j = 0; j < 8; j++) d[j] = f[j] = w[j] = n[j] = threadIdx.x + j;
    for (int i = 0; i < trips; i++)
#pragma unroll
        for (int k = 0; k < 64; k++) {
            int j = k % 8;
            if (OP == 0) f[j] = f[j] * a + a;
            if (OP == 1) n[j] = __funnelshift_l(n[j], n[j], b);
            if (OP == 2) n[j] = n[j] * n[j] + b;
            if (OP == 3) asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(w[j]) : "r"((int)w[(j + 1) % 8]), "r"(b));
            if (OP == 4) d[j] = d[j] * a + a;
            if (OP == 5) f[j] = rsqrtf(f[j]);
            if (OP == 6) f[j] = __int_as_float((int)f[j]);
            if (OP == 7) f[j] = __shfl_xor_sync(~0u, f[j], b);
        }
    float sum = 0;
    for (int j = 0; j < 8; j++) sum += f[j] + n[j] + d[j] + w[j];
    if (sum == 0.123f) *out = sum;
}

// ---- L1 and shared memory: every warp repeats one pattern of lane addresses

__device__ int fold(unsigned char v) { return v; }
__device__ int fold(int v) { return v; }
__device__ int fold(int2 v) { return v.x ^ v.y; }
__device__ int fold(int4 v) { return v.x ^ v.y ^ v.z ^ v.w; }

template <typename T, bool IN_SHARED>
__global__ void hits(const char *data, const int *lanes, int trips, int zero, int *out) {
    __shared__ int4 tile[1024];
    if (zero) tile[threadIdx.x] = make_int4(zero, 0, 0, 0);
    const char *at = (IN_SHARED ? (char *)tile : data) + lanes[threadIdx.x % 32];
    int sum = 0;
#pragma unroll 1
    for (int i = 0; i < trips; i++, at += zero)
#pragma unroll
        for (int k = 0; k < 8; k++) sum ^= fold(*(const T *)(at + 128 * k));
    if (sum == 12345) *out = sum;
}

// Each block goes round and round its own lines, to find how many L1 holds.
__global__ void revisit(const int *data, int lines, int stride, int rounds, int *out) {
    const int *own = data + (size_t)blockIdx.x * lines * stride;
    int sum = 0;
    for (int round = 0; round < rounds; round++)
        for (int line = threadIdx.x; line < lines; line += blockDim.x)
            sum ^= __ldca(own + (size_t)line * stride + round % 8);
    if (sum == 12345) *out = sum;
}

// ---- L2 and DRAM: warps cover a matrix with tiles, one request to a tile

template <typename T, int MODE>  // 0 reads, 1 writes, 2 copies, 3 updates in place
__global__ void sweep(char *data, char *other, const int *lanes, int tiles, int across_bits,
                      int across_step, int down_step, int rounds, int *out) {
    int warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32, warps = gridDim.x * blockDim.x / 32;
    int lane = lanes[threadIdx.x % 32], sum = 0;
    for (int round = 0; round < rounds; round++)
        for (int first = warp; first < tiles; first += 4 * warps) {
            T values[4] = {};
            unsigned at[4];
            for (int k = 0; k < 4; k++) {
                int tile = first + k * warps;
                at[k] = (tile & ((1 << across_bits) - 1)) * across_step +
                        (tile >> across_bits) * down_step + lane;
                if (MODE != 1 && tile < tiles) values[k] = __ldcg((T *)(data + at[k]));
            }
            for (int k = 0; k < 4; k++)
                if (MODE == 0) sum ^= fold(values[k]);
                else if (first + k * warps < tiles) *(T *)((MODE == 3 ? data : other) + at[k]) = values[k];
        }
    if (sum == 12345) *out = sum;
}

// Each thread stores a run of words, to find whether the stores reach L2 one by one.
template <int EACH>
__global__ void runs(int *data, int count, int rounds, int gap) {
    for (int round = 0; round < rounds; round++)
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
            for (int k = 0; k < EACH; k++) data[i * EACH + k] = gap ? data[(1 << 24) + k] : round;
}

// ---- Constant memory

template <bool BY_LANE>
__global__ void constants(const int *lanes, int words, int trips, int spread, float *out) {
    int lane = BY_LANE ? lanes[threadIdx.x % 32] / 4 : 0;
    int at = blockIdx.x * spread;
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < trips; i++, at += 8)
#pragma unroll
        for (int k = 0; k < 8; k++) sum += c_table[(at & (words - 1)) + lane + k];
    if (sum == 0.123f) *out = sum;
}

// ---- Atomics

template <typename T>
__global__ void global_atomics(char *data, const int *lanes, int places, int step, int trips) {
    int warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = lanes[threadIdx.x % 32];
    for (int i = 0; i < trips; i++)
        if (lane >= 0) atomicAdd((T *)(data + ((warp + 61 * i) & (places - 1)) * step + lane), (T)i);
}

template <typename T, bool BY_ONE>
__global__ void shared_atomics(const int *lanes, int warp_step, int trips, T *out) {
    __shared__ T bins[2048];
    for (int i = threadIdx.x; i < 2048; i += blockDim.x) bins[i] = 0;
    __syncthreads();
    T *bin = bins + lanes[threadIdx.x % 32] / 4 + threadIdx.x / 32 * warp_step;
    for (int i = 0; i < trips; i++) atomicAdd(bin, BY_ONE ? 1 : (T)i);
    __syncthreads();
    if (bins[threadIdx.x] == 12345) *out = 1;
}

// Independent tensor-core products, CHAINS at a time in each warp.
template <bool TF32, int CHAINS> __global__ void tensor(long long* out, int trips, unsigned a, unsigned b) {
  float d[CHAINS][4] = {};
  a += threadIdx.x;
#pragma unroll 4
  for (int trip = 0; trip < trips; ++trip)
#pragma unroll
    for (int i = 0; i < CHAINS; ++i) {
#define MMA(form)                                                                                  \
  asm volatile("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%5,%4,%5}, {%5,%4}, {%0,%1,%2,%3};" \
               : "+f"(d[i][0]), "+f"(d[i][1]), "+f"(d[i][2]), "+f"(d[i][3]) : "r"(a), "r"(b))
      if (TF32) MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
      else MMA("m16n8k16.row.col.f32.f16.f16.f32");
    }
  float sum = 0;
  for (int i = 0; i < CHAINS; ++i) sum += d[i][0] + d[i][1] + d[i][2] + d[i][3];
  if (sum == 0.123f) *out = 1;
}

// Ways to equalize an image. Each host function at the end could be an answer's `solve`.
#define BINS 256
typedef unsigned char Pixel;

static int cover(int n, int each) { return (n + each - 1) / each; }

#define EACH_PIXEL(i) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
#define EACH_BIN(bin) for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x)

__global__ void count_globally(const Pixel* in, unsigned* counts, int n) {
  EACH_PIXEL(i) atomicAdd(counts + in[i], 1u);
}

__global__ void count_in_global_copies(const Pixel* in, unsigned* counts, unsigned* copies, int n) {
  unsigned* own = copies + blockIdx.x * BINS;
  EACH_PIXEL(i) atomicAdd(own + in[i], 1u);
  __syncthreads();
  EACH_BIN(bin) if (own[bin]) atomicAdd(counts + bin, own[bin]);
}

__global__ void count_privately(const Pixel* in, unsigned* counts, int n) {
  __shared__ unsigned own[BINS];
  EACH_BIN(bin) own[bin] = 0;
  __syncthreads();
  EACH_PIXEL(i) atomicAdd(own + in[i], 1u);
  __syncthreads();
  EACH_BIN(bin) atomicAdd(counts + bin, own[bin]);
}

__global__ void count_runs(const Pixel* in, unsigned* counts, int n, int each) {
  __shared__ unsigned own[BINS];
  EACH_BIN(bin) own[bin] = 0;
  __syncthreads();
  const int first = (blockIdx.x * blockDim.x + threadIdx.x) * each;
  unsigned run = 0, level = 0;
  for (int i = first; i < min(first + each, n); ++i, ++run) {
    if (in[i] == level) continue;
    if (run) atomicAdd(own + level, run);
    run = 0, level = in[i];
  }
  if (run) atomicAdd(own + level, run);
  __syncthreads();
  EACH_BIN(bin) if (own[bin]) atomicAdd(counts + bin, own[bin]);
}

__global__ void count_alone(const Pixel* in, unsigned* counts, int n) {
  for (int i = 0; i < n; ++i) ++counts[in[i]];
}

__global__ void scan_alone(unsigned* counts, int n) {
  unsigned long long below = 0;
  for (int bin = 0; bin < BINS; ++bin) {
    below += counts[bin];
    counts[bin] = 255 * below / n;
  }
}

__global__ void scan_together(unsigned* counts, int n) {
  __shared__ unsigned sums[BINS];
  sums[threadIdx.x] = counts[threadIdx.x];
  for (int step = 1; step < BINS; step *= 2) {
    __syncthreads();
    const unsigned earlier = threadIdx.x >= step ? sums[threadIdx.x - step] : 0;
    __syncthreads();
    sums[threadIdx.x] += earlier;
  }
  counts[threadIdx.x] = 255ull * sums[threadIdx.x] / n;
}

__global__ void look_up(const Pixel* in, Pixel* out, const unsigned* levels, int n) {
  EACH_PIXEL(i) out[i] = levels[in[i]];
}

static unsigned* zeros(int n) {
  unsigned* data;
  cudaMalloc(&data, n * sizeof(unsigned));
  cudaMemset(data, 0, n * sizeof(unsigned));
  return data;
}

#define DESIGN(name, ...)                                      \
  void name(const Pixel* in, Pixel* out, int height, int width) { \
    const int n = height * width;                              \
    unsigned* counts = zeros(BINS);                            \
    __VA_ARGS__;                                               \
    look_up<<<cover(n, 256), 256>>>(in, out, counts, n);       \
  }
#define SCAN scan_together<<<1, BINS>>>(counts, n)

DESIGN(privatised, count_privately<<<cover(n, 256), 256>>>(in, counts, n); SCAN)
DESIGN(a_warp_a_block, count_privately<<<cover(n, 32), 32>>>(in, counts, n); SCAN)
DESIGN(coarsened, count_privately<<<cover(n, 2048), 256>>>(in, counts, n); SCAN)
DESIGN(a_grid_for_the_gpu, count_privately<<<528, 256>>>(in, counts, n); SCAN)
DESIGN(aggregated, count_runs<<<cover(n, 16 * 128), 128>>>(in, counts, n, 16); SCAN)
DESIGN(a_serial_scan, count_privately<<<1, 256>>>(in, counts, n); scan_alone<<<1, 1>>>(counts, n))
DESIGN(an_atomic_a_pixel, count_globally<<<cover(n, 256), 256>>>(in, counts, n); SCAN)
DESIGN(copies_in_global_memory, count_in_global_copies<<<16, 256>>>(in, counts, zeros(16 * BINS), n); SCAN)
DESIGN(one_thread, count_alone<<<1, 1>>>(in, counts, n); SCAN)

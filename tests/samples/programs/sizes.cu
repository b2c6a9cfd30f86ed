// Wrong sizes and grids, and right ones that resemble them. The argument picks a case.
// "finds" marks each line that must be reported, and how. A case with no mark must be clean.
#include <stdio.h>
#include <string.h>
#include <vector>
#define CASE(name) if (!strcmp(argv[1], #name))
#define UP cudaMemcpyHostToDevice
#define DOWN cudaMemcpyDeviceToHost
struct Point { float x, y, z; };
__constant__ float taps[64];
__constant__ double2 turns[4];
__device__ int offset;

template <class T> __global__ void fill(T* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = T{};
}
template <class T> __global__ void copy(const T* in, T* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i];
}
__global__ void twice(float* x, int first, int n) {
  const int i = first + blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= 2;
}
__global__ void unguarded(float* out) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = 1;  // in no_test finds out-of-bounds: out[64]; 64 elements
}
__global__ void clear_128(float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < 128) out[i] = 0;
}
__global__ void image(float* out, int width, int height, int pitch) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) out[y * pitch + x] = x;
}
__global__ void volume(short* out) {
  const int x = blockIdx.x * 4 + threadIdx.x, y = blockIdx.y * 4 + threadIdx.y, z = blockIdx.z * 2 + threadIdx.z;
  if (x < 5 && y < 7 && z < 11) out[(z * 7 + y) * 5 + x] = 1;
}
__global__ void inner(float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0 && i < n - 2) out[i] = 1;
}
__global__ void striding(float* out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = 1;
}
__global__ void per_block(float* out) { if (threadIdx.x == 0) out[blockIdx.x] = 1; }
__global__ void fold(float* x, int half, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i + half < n) x[i] += x[i + half];
}
template <int COUNT> __global__ void weigh(float* out) {
  float sum = 0;
  for (int i = 0; i < COUNT; ++i) sum += taps[i];
  out[threadIdx.x] = sum;
}
__global__ void turn(double* out) { out[threadIdx.x] = turns[threadIdx.x].y; }
__global__ void shift(int* out) { *out = offset; }
__global__ void reverse(int* out) {
  extern __shared__ int cells[];
  cells[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = cells[blockDim.x - 1 - threadIdx.x];
}
__global__ void norms(const Point* points, float* out) {
  out[threadIdx.x] = points[threadIdx.x].y;  // in struct_unwritten finds uninitialized-global: points[5]; 5 of its 8 elements
}
__global__ void beyond(double4* out, int n) {
  out[threadIdx.x + n].w = 1;  // in vector_outside finds out-of-bounds: out[3], outside its 3 elements
}
template <class T> T* device(size_t count) {
  T* memory;
  cudaMalloc(&memory, count * sizeof(T));
  return memory;
}
void fetch(float* to, const float* from, size_t bytes) { cudaMemcpy(to, from, bytes, DOWN); }

int main(int argc, char** argv) {
  static float host[8192];
  float *a = device<float>(8192), *b = device<float>(8192);

  CASE(allocation_by_product) {
    int width = 12, height = 20;
    cudaMalloc(&a, width * height);  // finds allocation-too-small: 240 bytes for `a`; 240 elements; 960; not elements
    image<<<dim3(1, 2), dim3(16, 16)>>>(a, width, height, width);
    cudaMemcpy(host, a, width * height, DOWN);
  }
  CASE(allocation_by_variable) {
    const size_t bytes = 33;  // finds allocation-too-small: `bytes` is 33; 33 elements; 396
    Point* points;
    cudaMallocManaged(&points, bytes);
    fill<<<1, 64>>>(points, 33);
    cudaDeviceSynchronize();
  }
  CASE(allocation_by_count) {
    const int n = 100;
    double* d;
    cudaMalloc(&d, n);  // finds allocation-too-small: 100 elements; 800
    fill<<<4, 32>>>(d, n);
  }
  CASE(allocation_for_an_exact_grid) {
    cudaMalloc(&a, 128);  // finds allocation-too-small: 128 elements; 512
    clear_128<<<2, 64>>>(a);
  }
  CASE(allocation_of_floats) {
    double* d;
    cudaMalloc(&d, 50 * sizeof(float));  // finds allocation-too-small: An element has 8 bytes
    fill<<<2, 32>>>(d, 50);
  }
  CASE(no_test) {
    const int bytes = 64 * sizeof(float);
    cudaMalloc(&a, bytes);
    unguarded<<<1, 256>>>(a);
  }
  CASE(vector_outside) { beyond<<<1, 2>>>(device<double4>(3), 2); }
  CASE(struct_unwritten) {
    Point* points = device<Point>(8);
    cudaMemset(points, 0, 5 * sizeof(Point));
    norms<<<1, 8>>>(points, a);
  }
  CASE(shared_in_elements) { reverse<<<1, 48, 48>>>((int*)a); }  // finds allocation-too-small: 48 elements; 192
  CASE(shared_left_out) { reverse<<<1, 48>>>((int*)a); }  // finds allocation-too-small: third

  CASE(copy_into_padding) {
    cudaMemcpy(a, host, 1000, UP);  // finds copy-too-small: 1,000 elements; 4,000
    copy<<<4, 256>>>(a, b, 1000);
  }
  CASE(copy_over_zeros) {
    cudaMemset(a, 0, 8192 * sizeof(float));
    cudaMemcpy(a, host, 200, UP);  // finds copy-too-small: 200 elements
    copy<<<1, 256>>>(a, b, 200);
  }
  CASE(memset_in_elements) {
    cudaMemset(a, 0, 96);  // finds copy-too-small: cudaMemset fills 96 bytes
    twice<<<1, 96>>>(a, 0, 96);
  }
  CASE(rows_in_elements) {
    size_t pitch;
    cudaMallocPitch(&a, &pitch, 20 * sizeof(float), 6);
    image<<<1, dim3(32, 8)>>>(a, 20, 6, pitch / 4);
    cudaMemcpy2D(host, 20 * sizeof(float), a, pitch, 20, 6, DOWN);  // finds copy-too-small: 20 bytes a row
  }
  CASE(even_filter) {
    cudaMemcpyToSymbol(taps, host, 16);  // finds copy-too-small: `taps`; 16 elements
    weigh<16><<<1, 4>>>(a);
  }
  CASE(filter_sized_by_its_pointer) {
    const float* weights = host;
    cudaMemcpyToSymbol(taps, weights, sizeof(weights));  // finds copy-too-small: size of a pointer
    weigh<9><<<1, 4>>>(a);
  }
  CASE(vector_filter) {
    cudaMemcpyToSymbol(turns, host, 4);  // finds copy-too-small: 4 elements; 64
    turn<<<1, 4>>>((double*)a);
  }
  CASE(managed_after_a_repeat) {
    cudaMallocManaged(&a, 32 * sizeof(float));
    for (int pass = 0; pass < 3; ++pass) cudaDeviceSynchronize(), fill<<<1, 32>>>(a, 32);
    host[0] = a[1];  // finds missing-synchronize: `a`
  }
  CASE(set_by_name) {
    offset = 3;
    shift<<<1, 1>>>((int*)a);  // finds device-variable-on-host: `offset`; cudaMemcpyToSymbol
  }
  CASE(fetch_in_a_loop) {
    int n = 120;
    for (int pass = 0; pass < 3; ++pass) {
      fill<<<1, 128>>>(a, n);
      cudaMemcpy(host, a, n, DOWN);  // finds copy-too-small: 120 elements take 480
    }
  }
  CASE(fetch_of_a_product) {
    std::vector<float> result(24 * 10);
    image<<<dim3(2, 1), dim3(16, 16)>>>(a, 24, 10, 24);
    cudaMemcpy(result.data(), a, result.size(), DOWN);  // finds copy-too-small: 240 elements take 960
  }

  CASE(swapped_volume) {
    short* cells = device<short>(5 * 7 * 11);
    volume<<<dim3(6, 2, 2), dim3(4, 4, 2)>>>(cells);
    cudaMemcpy(host, cells, 5 * 7 * 11 * sizeof(short), DOWN);  // finds uninitialized-global: 245 of them; along z; swapped
  }
  CASE(swapped_over_zeros) {
    cudaMemset(a, 0, 30 * 90 * sizeof(float));
    image<<<dim3(3, 4), dim3(32, 8)>>>(a, 30, 90, 30);  // finds grid-too-small: along y; swapped
    fetch(host, a, 30 * 90 * sizeof(float));
  }
  CASE(rounded_down_in_place) {
    cudaMallocManaged(&a, 1000 * sizeof(float));
    for (int pass = 0; pass < 3; ++pass) twice<<<1000 / 256, 256>>>(a, 0, 1000);  // finds grid-too-small: rounded up
    cudaDeviceSynchronize();
  }
  CASE(one_block) {
    fill<<<1, 256>>>(a, 5000);
    cudaMemcpy(host, a, 5000 * sizeof(float), DOWN);  // finds uninitialized-global: element 256; one block along x
  }

  CASE(one_result) { fill<<<1, 4>>>(a, 4); fetch(host, a, 4); }
  CASE(a_quarter) {
    const size_t bytes = 64 * sizeof(float), part = bytes / 4;
    std::vector<float> result(64);
    cudaMalloc(&a, bytes);
    fill<<<1, 64>>>(a, 64);
    cudaMemcpy(result.data(), a, part, DOWN);
  }
  CASE(first_of_four_rows) { image<<<1, dim3(16, 4)>>>(a, 16, 4, 16); fetch(host, a, 16 * sizeof(float)); }
  CASE(a_peek_then_all) { fill<<<1, 64>>>(a, 64); fetch(host, a, 64); fetch(host, a, 256); }
  CASE(all_then_a_peek) { fill<<<1, 64>>>(a, 64); fetch(host, a, 256); fetch(host, a, 64); }
  CASE(bytes) {
    char *in = device<char>(77), *out = device<char>(77);
    cudaMemcpy(in, host, 77, UP);
    copy<<<1, 96>>>(in, out, 77);
    cudaMemcpy(host, out, 77, DOWN);
  }
  CASE(oversize_filter) { cudaMemcpyToSymbol(taps, host, 36); weigh<9><<<1, 4>>>(a); }
  CASE(filter_padded_with_zeros) {
    const size_t bytes = 4 * sizeof(float);
    cudaMemcpyToSymbol(taps, host, bytes);
    weigh<16><<<1, 4>>>(a);
  }
  CASE(filter_of_two) {
    const float pair[2] = {1, 2};
    cudaMemcpyToSymbol(taps, pair, sizeof(pair));
    weigh<9><<<1, 4>>>(a);
  }
  CASE(staged_in_its_own_name) {
    offset = 3;
    cudaMemcpyToSymbol(offset, &offset, sizeof offset);
    shift<<<1, 1>>>((int*)a);
  }
  CASE(a_part_updated) {
    const size_t part = 50 * sizeof(float);
    cudaMemset(a, 0, 8192 * sizeof(float));
    cudaMemcpy(a, host, part, UP);
    copy<<<1, 256>>>(a, b, 200);
  }
  CASE(padded_rows) { image<<<dim3(2, 2), dim3(16, 16)>>>(a, 30, 20, 40); fetch(host, a, 20 * 40 * sizeof(float)); }
  CASE(partly_used) { unguarded<<<3, 64>>>(a); fetch(host, a, sizeof host); }
  CASE(partly_used_with_a_test) { fill<<<4, 256>>>(a, 1000); fetch(host, a, 1024 * sizeof(float)); }
  CASE(partial_sums) { per_block<<<5, 32>>>(a); fetch(host, a, 64 * sizeof(float)); }
  CASE(border) { inner<<<2, 32>>>(a, 66); fetch(host, a, 66 * sizeof(float)); }
  CASE(small_grid_that_strides) { striding<<<2, 32>>>(a, 80); fetch(host, a, sizeof host); }
  CASE(grid_too_large) { image<<<dim3(9, 9), dim3(8, 8)>>>(a, 20, 30, 20); fetch(host, a, sizeof host); }
  CASE(in_parts) {
    cudaMemset(a, 0, 520 * sizeof(float));
    for (int first = 0; first < 520; first += 256) {
      twice<<<2, 128>>>(a, first, 520);
      fetch(host + first, a + first, 8 * sizeof(float));
    }
  }
  CASE(in_parts_backwards) {
    cudaMemset(a, 0, 300 * sizeof(float));
    twice<<<1, 128>>>(a, 256, 300);
    twice<<<2, 128>>>(a, 0, 300);
  }
  CASE(tail_by_another_kernel) { fill<<<3, 32>>>(a, 100); unguarded<<<1, 4>>>(a + 96); fetch(host, a, 400); }
  CASE(tree) {
    cudaMemset(a, 0, 100 * sizeof(float));
    for (int half = 64; half; half /= 2) fold<<<1, half>>>(a, half, 100);
    fetch(host, a, sizeof(float));
  }
  return cudaDeviceSynchronize();
}

// A channels-last filter gradient on Hopper: a matrix product whose sums run over the pixels.
// The copy engine brings panels of STEP pixels by 128 bytes, of `grad`'s filters or of the inputs'
// channels at one tap. A block multiplies some of each, over one of PARTS shares of the pixels.
#include "gradients/parts.cuh"
#include "tensor_cores/maps.cuh"
#include "tensor_cores/wgmma.cuh"

constexpr bool FLOATS = sizeof(real) == 4;
constexpr int ROW = 128 / sizeof(real), CHUNKS = cover(FIXED.C, ROW), ALL_TERM_PANELS = TAPS * CHUNKS;
constexpr int FILTER_PANELS = FILTERS / ROW, TERM_PANELS = TERMS / ROW;
constexpr int FILTER_BLOCKS = cover(FIXED.K, FILTERS), TERM_BLOCKS = cover(ALL_TERM_PANELS, TERM_PANELS);
constexpr int ALL_STEPS = cover(FIXED.N * FIXED.P * FIXED.Q, STEP);

// A warp has TILES tiles of 16 filters by WARP_TERMS terms.
constexpr int WARPS_ACROSS = TERMS / WARP_TERMS, WARPS = FILTERS / (16 * TILES) * WARPS_ACROSS;
typedef float Sums[TILES][WARP_TERMS / 2];

struct Stage {
  real grad[FILTER_PANELS][STEP * ROW], inputs[TERM_PANELS][STEP * ROW];
};

struct Shared {
  Stage stages[STAGES];
  Barrier full[STAGES], free[STAGES];
};

// Neighbouring blocks work on the same pixels, and so find them in the L2 cache.
struct Share {
  const unsigned first_panel = blockIdx.x % TERM_BLOCKS * TERM_PANELS, first_k = blockIdx.x / TERM_BLOCKS % FILTER_BLOCKS * FILTERS;
  const unsigned part = blockIdx.x / (TERM_BLOCKS * FILTER_BLOCKS);
  const unsigned first_step = part * (ALL_STEPS / PARTS) + min(part, ALL_STEPS % PARTS);
  const unsigned steps = ALL_STEPS / PARTS + (part < ALL_STEPS % PARTS);
};

__device__ inline void load(Stage& stage, Barrier& full, const TensorMap& in, const TensorMap& grad, unsigned step) {
  constexpr Layer L = FIXED;
  const Share own;
  const unsigned pixel = (own.first_step + step) * STEP, n = pixel / (L.P * L.Q);
  const int row = L.in_row(pixel / L.Q % L.P, 0), col = L.in_col(pixel % L.Q, 0);
  full.arrive_expecting(sizeof(Stage));
#pragma unroll
  for (int i = 0; i < FILTER_PANELS; ++i) grad.load(stage.grad[i], full, own.first_k + i * ROW, pixel);
#pragma unroll
  for (int i = 0; i < TERM_PANELS; ++i) {
    const unsigned panel = min(own.first_panel + i, ALL_TERM_PANELS - 1), tap = panel / CHUNKS, c = panel % CHUNKS * ROW;
    if (IS_POINTWISE) in.load(stage.inputs[i], full, c, pixel);
    else in.load_windows(stage.inputs[i], full, c, col, row, n, tap % L.S * L.dilation_w, tap / L.S * L.dilation_h);
  }
}

// Each `multiply` returns once the last step is finished. A lane's two filters of a tile are at `lane_filter`.
#if WGMMA
__device__ inline int lane_filter(int lower) { return threadIdx.x % 32 / 4 + 8 * lower; }

// Both operands are transposed, so a descriptor has the distance between panels in place of a 1.
__device__ inline void multiply(Sums& sums, const Stage& stage) {
  float* sum = sums[0];
  begin_products();
#pragma unroll
  for (int first = 0; first < STEP; first += 16) {
    const unsigned place = 8 * first + ((8 * STEP - 1) << 16);
    asm volatile(WGMMA_TEXT
                 : WGMMA_UPDATES
                 : "l"(descriptor_of<8>(stage.grad[threadIdx.x / 128], place)), "l"(descriptor_of<8>(stage.inputs, place)));
  }
  commit_products();
  await_products<1>();
}

#else
// wgmma cannot transpose TF32, so lanes read their own operands for mma.sync. A sum's order is free.
// With neighbouring filters and neighbouring pixels for each lane, no reads meet in a bank.
__device__ inline int lane_filter(int lower) { return threadIdx.x % 32 / 4 * 2 + lower; }

__device__ inline void multiply(Sums& sums, const Stage& stage) {
  const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const auto* const grad = stage.grad + warp / WARPS_ACROSS * (16 * TILES / ROW);
  const auto* const inputs = stage.inputs + warp % WARPS_ACROSS * (WARP_TERMS / ROW);
  auto place = [&](int second, int first_col, unsigned col) {
    const unsigned pixel = lane % 4 * 2 + second;
    return pixel * ROW + (first_col % ROW + col ^ 4 * pixel);
  };
#pragma unroll
  for (int first = 0; first < STEP * ROW; first += 8 * ROW) {
    uint2 a[TILES][2];
#pragma unroll
    for (int i = 0; i < 2 * TILES; ++i) a[i / 2][i % 2] = *(const uint2*)&grad[i / 2 * 16 / ROW][first + place(i % 2, i / 2 * 16, lane_filter(0))];
#pragma unroll
    for (int term = 0; term < WARP_TERMS; term += 8) {
      const unsigned* const b = (const unsigned*)&inputs[term / ROW][first];
      const unsigned b0 = b[place(0, term, lane / 4)], b1 = b[place(1, term, lane / 4)];
#pragma unroll
      for (int tile = 0; tile < TILES; ++tile) {
        float* sum = &sums[tile][term / 2];
        asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(a[tile][0].x), "r"(a[tile][0].y), "r"(a[tile][1].x), "r"(a[tile][1].y), "r"(b0), "r"(b1));
      }
    }
  }
  __syncwarp();  // every lane has read its operands
}
#endif

// A lane has two terms in every eight.
__device__ inline void store(const Sums& sums, Result* out) {
  const Share own;
  const unsigned warp = threadIdx.x / 32, first_k = own.first_k + warp / WARPS_ACROSS * 16 * TILES;
#pragma unroll
  for (int term = 0; term < WARP_TERMS; term += 8) {
    const unsigned panel = own.first_panel + warp % WARPS_ACROSS * (WARP_TERMS / ROW) + term / ROW;
    const unsigned c = panel % CHUNKS * ROW + term % ROW + threadIdx.x % 4 * 2;
    const bool has_term = (ALL_TERM_PANELS % TERM_PANELS == 0 || panel < ALL_TERM_PANELS) && (FIXED.C % ROW == 0 || c < FIXED.C);
#pragma unroll
    for (int eight = 0; eight < 2 * TILES; ++eight) {
      const unsigned k = first_k + eight / 2 * 16 + lane_filter(eight % 2);
      const float* const two = &sums[eight / 2][term / 2 + eight % 2 * 2];
      if (has_term && (FIXED.K % FILTERS == 0 || k < FIXED.K))
        *(Several<Result, 2>*)(out + result_index(own.part, k, c, panel / CHUNKS)) = {(Result)two[0], (Result)two[1]};
    }
  }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS + 32, 1)
mapped_filter_gradient(const __grid_constant__ TensorMap in, const __grid_constant__ TensorMap grad, Result* out) {
  extern __shared__ __align__(1024) unsigned char memory[];
  Shared& shared = *(Shared*)memory;
  const bool is_loader = threadIdx.x == 32 * WARPS;
  if (is_loader) {
    in.prefetch(), grad.prefetch();
    for (int stage = 0; stage < STAGES; ++stage) shared.full[stage].expect(1), shared.free[stage].expect(WARPS);
    publish_barriers();
  }
  __syncthreads();  // the barriers are ready
  await_earlier_kernels();

  const unsigned steps = Share().steps;
  if (threadIdx.x >= 32 * WARPS) {
#pragma unroll 1
    for (unsigned step = 0; is_loader && step < steps; ++step) {
      if (step >= STAGES) shared.free[step % STAGES].await(step / STAGES - 1);
      load(shared.stages[step % STAGES], shared.full[step % STAGES], in, grad, step);
    }
    return;
  }
  Sums sums = {};
  if (WGMMA) settle(sums[0]);
#pragma unroll 1
  for (unsigned step = 0; step < steps; ++step) {
    shared.full[step % STAGES].await(step / STAGES);
    multiply(sums, shared.stages[step % STAGES]);
    if (threadIdx.x % 32 == 0 && step >= WGMMA) shared.free[(step - WGMMA) % STAGES].arrive();
  }
  if (WGMMA) await_products<0>(), settle(sums[0]);
  store(sums, out);
}

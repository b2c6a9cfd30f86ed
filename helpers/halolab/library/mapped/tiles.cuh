// How a layer is cut up, and what a block keeps in shared memory. launch.py gives the macros.
#pragma once
#include "packs.cuh"
#include "tensor_cores/maps.cuh"
#include "tensor_cores/wgmma.cuh"

// How inputs reach the tensor cores.
//   POINTWISE  x is a matrix already.
//   IM2COL     The copy engine gathers each tap's inputs.
//   HALO       Outputs are 8 x 8 patches. A patch's inputs come once, and a tap is an offset.
//   GATHER     The same, for channels too few to fill a row: each lane picks out its own terms.
enum Mode { POINTWISE, IM2COL, HALO, GATHER };
constexpr bool IN_PATCHES = MODE == HALO || MODE == GATHER;

constexpr Layer FIXED = {SIZES};
constexpr int TAPS = FIXED.R * FIXED.S, TERMS = FIXED.C * TAPS;
__host__ __device__ constexpr int cover(int length, int piece) { return (length + piece - 1) / piece; }

// wgmma's rows must be neighbours. So with a stride, a row of a halo holds that many pixels.
constexpr int ROW_PIXELS = MODE == HALO ? FIXED.stride_w : 1;

// A team of four warps multiplies TILES times 64 pixels by FILTERS filters.
constexpr int WARPS = 4 * TEAMS, BLOCK_PIXELS = 64 * TILES * TEAMS, FILTER_BLOCKS = cover(FIXED.K, FILTERS);

// Matrices lie in swizzled rows of eight 16-byte units. One instruction sums over two units.
constexpr int ROW = 128 / sizeof(real), UNIT = ROW / 8;
__device__ inline unsigned swizzled(unsigned row, unsigned col) { return row * ROW + (col / UNIT ^ row % 8) * UNIT + col % UNIT; }

// A step takes a row of channels, at one tap or, in patches, at all.
constexpr int CHUNKS = cover(FIXED.C, ROW), STEP_TAPS = IN_PATCHES ? TAPS : 1, STEPS = CHUNKS * TAPS / STEP_TAPS;

// A warp's outputs leave in panels of 16 rows, through SLOTS places that their residuals come to.
constexpr int PANELS_ACROSS = FILTERS / ROW, PANELS = TILES * PANELS_ACROSS;

struct Shared {
  real inputs[STAGES][TILES * TEAMS][INPUT_ROWS * ROW];
  real weights[WEIGHT_SLOTS][FILTERS * ROW];  // one for each stage, or with KEEPS_WEIGHTS all that there are
  real panels[WARPS][SLOTS][16 * ROW];
  Barrier full[STAGES], free[STAGES], has_residual[WARPS][SLOTS];
};

// Pixels are numbered along the images' rows, or patch by patch.
struct Pixel {
  int n, p, q;

  __device__ Pixel(unsigned pixel) {
    constexpr unsigned down = cover(FIXED.P, 8), across = cover(FIXED.Q, 8);
    const unsigned patch = pixel / 64;
    if (IN_PATCHES)
      n = patch / (down * across), p = patch / across % down * 8 + pixel / 8 % 8, q = patch % across * 8 + pixel % 8;
    else
      n = pixel / (FIXED.P * FIXED.Q), p = pixel / FIXED.Q % FIXED.P, q = pixel % FIXED.Q;
  }
};

// The block's outputs on one of its turns. Neighbouring blocks share inputs, and find them in L2.
struct Turn {
  unsigned first_pixel, first_k;
  bool is_real;

  __device__ Turn(unsigned turn) {
    const unsigned number = turn * gridDim.x + blockIdx.x;
    first_pixel = number / FILTER_BLOCKS * BLOCK_PIXELS, first_k = number % FILTER_BLOCKS * FILTERS;
    is_real = number < ALL_TURNS;
  }
};

// A lane has two neighbouring filters in every eight, for two pixels of a tile, eight apart.
typedef float Sums[TILES][FILTERS / 2];

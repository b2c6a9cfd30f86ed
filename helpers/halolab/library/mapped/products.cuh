// One step of the main loop, in which wgmma reads both operands from shared memory.
#pragma once
#include "tiles.cuh"

struct Multiplier {
  __device__ Multiplier(Shared&, const real*) {}

  __device__ void add(Sums& sums, const Shared& shared, unsigned stage, unsigned step) const {
    constexpr Layer L = FIXED;
    constexpr int eight_pixels = MODE == HALO ? L.stride_h * HALO_COLS : 8;  // in rows
    const real* const weights = shared.weights[KEEPS_WEIGHTS ? step * STEP_TAPS : stage];
    const real* const inputs = shared.inputs[stage][threadIdx.x / 128];
    begin_products();
#pragma unroll
    for (int slice = 0; slice < 4 * STEP_TAPS; ++slice) {
      const int tap = slice / 4, unit = slice % 4 * 2;
      const int col = LEAD + tap % L.S * L.dilation_w;
      const int first_unit = (tap / L.S * L.dilation_h * HALO_COLS + col / ROW_PIXELS) * 8 + col % ROW_PIXELS * L.C / UNIT;
      if (unit * UNIT >= L.C) continue;
#pragma unroll
      for (int tile = 0; tile < TILES; ++tile) {
        float* sum = sums[tile];
        asm volatile(WGMMA_TEXT
                     : WGMMA_UPDATES
                     : "l"(descriptor_of<8, eight_pixels>(inputs, tile * TEAMS * INPUT_ROWS * 8 + first_unit + unit)),
                       "l"(descriptor_of<8>(weights, tap * FILTERS * 8 + unit)));
      }
    }
    commit_products();
    await_products<1>();
  }
};

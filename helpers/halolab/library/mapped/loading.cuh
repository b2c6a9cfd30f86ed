// One thread asks the copy engine for every step's operands, as far ahead as there are free stages.
#pragma once
#include "tiles.cuh"

__device__ inline void load_inputs(Shared& shared, int stage, const TensorMap& in, unsigned first_pixel, int c, int tap) {
  constexpr Layer L = FIXED;
#pragma unroll
  for (int patch = 0; patch < (IN_PATCHES ? TILES * TEAMS : 1); ++patch) {
    const Pixel first(first_pixel + 64 * patch);
    const int row = L.in_row(first.p, 0), col = L.in_col(first.q, 0);
    real* const to = shared.inputs[stage][patch];
    Barrier& full = shared.full[stage];
    if (MODE == POINTWISE) in.load(to, full, c, first_pixel);
    if (MODE == IM2COL) in.load_windows(to, full, c, col, row, first.n, tap % L.S * L.dilation_w, tap / L.S * L.dilation_h);
    if (MODE == HALO) in.load(to, full, c, (col - LEAD) / ROW_PIXELS, row, first.n);
    if (MODE == GATHER) in.load(to, full, col * L.C - LEAD, row, first.n);  // from a multiple of 16 bytes on
  }
}

__device__ inline void load_all(Shared& shared, const TensorMap& in, const TensorMap& weights) {
  unsigned count = 0;  // of steps, over all turns
#pragma unroll 1
  for (unsigned turn = 0; Turn(turn).is_real; ++turn) {
    const Turn own(turn);
    const bool needs_weights = MODE != GATHER && (!KEEPS_WEIGHTS || turn == 0);
#pragma unroll 1
    for (unsigned step = 0; step < STEPS; ++step, ++count) {
      const unsigned stage = count % STAGES, tap = step / CHUNKS, c = step % CHUNKS * ROW;
      if (count >= STAGES) shared.free[stage].await(count / STAGES - 1);
      shared.full[stage].arrive_expecting(TILES * TEAMS * INPUT_BYTES + (needs_weights ? STEP_TAPS * sizeof shared.weights[0] : 0));
      load_inputs(shared, stage, in, own.first_pixel, c, tap);
#pragma unroll 1
      for (int i = 0; needs_weights && i < STEP_TAPS; ++i)
        weights.load(shared.weights[KEEPS_WEIGHTS ? step * STEP_TAPS + i : stage], shared.full[stage], c, tap + i, own.first_k);
    }
  }
}

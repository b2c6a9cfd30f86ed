// Brings one step's weights into a stage of shared memory.
#pragma once
#include "block.cuh"
#include "weights.cuh"

// Calls job(filter, step_unit, place) for this thread's share of a stage.
template <typename Job>
__device__ inline void share_weights(Job job) {
  share<PIECE_UNITS>([&](unsigned i) {
    const unsigned filter = i / ROW_UNITS % FILTERS, panel = i / (ROW_UNITS * FILTERS);
    const unsigned step_unit = panel * ROW_UNITS + i % ROW_UNITS;
    job(filter, step_unit, weight_place(row_of_filter(filter), step_unit));
  });
}

__device__ inline void load_weights(Unit* stage, const real* weights, int group, int filter_block, int step) {
  if constexpr (PACKED) {
    const Unit* packed = (const Unit*)weights + packed_stage(group, filter_block, step);
    share<STAGE_UNITS>([&](unsigned i) { start_copy(stage + i, packed + i, true); });
  } else {
    share_weights([&](int filter, int step_unit, int place) {
      const WeightSource source(group, filter_block * FILTERS + filter, step, step_unit);
      if constexpr (WEIGHTS_IN_UNITS)
        start_copy(stage + place, weights + source.index, source.channels > 0);
      else
        stage[place] = gather(weights + source.index, WEIGHTS_LAST ? 1 : TAPS, source.channels);
    });
  }
}

// Weights that were not packed are rounded where they land, each by the thread that copied it.
__device__ inline void finish_weights(Unit* stage) {
  if constexpr (!PACKED && FORMAT == TF32)
    share_weights([&](int, int, int place) { stage[place] = round_to_tf32(stage[place]); });
}

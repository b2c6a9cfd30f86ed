// The weights of one step in shared memory, laid out as wgmma reads them: panels of FILTERS rows,
// each of 2, 4 or 8 units, swizzled so that eight rows never meet in a bank.
#pragma once
#include "instructions.cuh"

constexpr int ROW_UNITS = UNITS < 2 ? 2 : UNITS > 8 ? 8 : UNITS;
constexpr int PIECE_UNITS = 2 * STEP_SLICES * FILTERS, STAGE_UNITS = PIECES * PIECE_UNITS;

__device__ inline unsigned weight_place(unsigned row, unsigned step_unit) {
  const unsigned panel = step_unit / ROW_UNITS, swizzle = row * ROW_UNITS / 8 % ROW_UNITS;
  return (panel * FILTERS + row) * ROW_UNITS + (step_unit % ROW_UNITS ^ swizzle);
}

// A lane ends up with the sums of two rows in every eight. The filters are dealt to the rows so
// that those are RUN neighbouring filters, which it can store at once.
__device__ inline unsigned row_of_filter(unsigned filter) {
  const unsigned first_row = filter / (4 * RUN) * 4 * RUN, lane = filter / RUN % 4;
  return first_row + filter % RUN / 2 * 8 + lane * 2 + filter % 2;
}

__device__ inline int weight_index(int k, int c, int tap) {
  return WEIGHTS_LAST ? (k * TAPS + tap) * GROUP_CHANNELS + c : (k * GROUP_CHANNELS + c) * TAPS + tap;
}

// Where a unit of weights is in the array that the user gave.
struct WeightSource {
  int index, channels;  // of the first weight, and how many from there on are real

  __device__ WeightSource(int group, int group_filter, int step, int step_unit) {
    const int k = group * GROUP_FILTERS + group_filter, step_tap = step_unit / UNITS;
    const int tap = step % CHUNK_STEPS * STEP_TAPS + step_tap;
    const int c = step / CHUNK_STEPS * CHUNK_CHANNELS + step_unit % UNITS * UNIT_CHANNELS;
    const bool has_filter = GROUP_FILTERS % FILTERS == 0 || group_filter < GROUP_FILTERS;
    const bool has_tap = STEP_TAPS * UNITS % 2 == 0 || step_tap < STEP_TAPS;
    index = weight_index(k, c, tap);
    channels = GROUP_CHANNELS % CHUNK_CHANNELS == 0 ? UNIT_CHANNELS : GROUP_CHANNELS - c;
    if (!has_filter || !has_tap) channels = 0;
  }
};

// pack.cu leaves each stage in global memory just as it is to lie in shared memory.
__device__ inline int packed_stage(int group, int filter_block, int step) {
  return ((group * FILTER_BLOCKS + filter_block) * CHUNKS * CHUNK_STEPS + step) * STAGE_UNITS;
}

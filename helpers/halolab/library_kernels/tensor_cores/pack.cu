// Rounds or splits the weights once, and puts them in the order in which layer.cu copies them.
#include "weights.cuh"

// Returns the unit as it was given.
__device__ inline Unit pack(const real* weights, Unit* packed, unsigned i) {
  // Neighbouring threads write one row's units, and then go along the taps, as the weights may.
  constexpr int step_slots = 2 * STEP_SLICES / UNITS, slots = CHUNK_STEPS * step_slots;
  constexpr int filters = FILTER_BLOCKS * FILTERS;
  const int slot = i / UNITS % slots, chunk = i / (UNITS * slots) % CHUNKS;
  const int filter = i / FILTER_UNITS % filters, group = i / (FILTER_UNITS * filters);

  const int step = chunk * CHUNK_STEPS + slot / step_slots;
  const int step_unit = slot % step_slots * UNITS + i % UNITS;
  const WeightSource source(group, filter, step, step_unit);
  Unit exact = {};
  if (!WEIGHTS_IN_UNITS)
    exact = gather(weights + source.index, WEIGHTS_LAST ? 1 : TAPS, source.channels);
  else if (source.channels > 0)
    exact = *(const Unit*)(weights + source.index);

  Unit* to = packed + packed_stage(group, filter / FILTERS, step) + weight_place(row_of_filter(filter % FILTERS), step_unit);
  if constexpr (FORMAT == FLOAT16) {
    *to = exact;
  } else {
    const Unit high = round_to_tf32(exact);
    *to = high;
    if (FORMAT == SPLIT) to[PIECE_UNITS] = round_to_tf32(remainder_of(exact, high));
    if (FORMAT == SHORT_SPLIT) to[PIECE_UNITS] = pair_up(exact, remainder_of(exact, high));
  }
  return exact;
}

extern "C" __global__ void tensor_pack(const real* weights, real* packed) {
  const unsigned i = blockIdx.x * PACK_THREADS + threadIdx.x;
  const Unit exact = i < WEIGHT_UNITS ? pack(weights, (Unit*)packed, i) : Unit{};
  if constexpr (PIECES == 2) {
    __shared__ Unit of_warps[PACK_THREADS / 32 / 4];
    const float peak = peak_of_warp(peak_with(exact, 0));
    if (threadIdx.x % 32 == 0) ((float*)of_warps)[threadIdx.x / 32] = peak;
    __syncthreads();  // every warp has given its peak
    if (threadIdx.x == 0) ((float*)packed)[FIRST_PEAK + blockIdx.x] = peak_with(of_warps[0], peak_with(of_warps[1], 0));
  }
}

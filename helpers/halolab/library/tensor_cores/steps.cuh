// One step of a warp's main loop.
#pragma once
#include "inputs.cuh"
#include "products.cuh"

typedef float Sums[TILES][LANE_SUMS];
typedef TileReader Readers[TILES];

// `meanwhile` runs once the last step is finished, and the tensor cores are busy with this one.
// With LATE, they still are when this returns.
template <typename Job>
__device__ inline void add_rounded(Sums& sums, const Readers& readers, const Unit* buffer, const Unit* stage, int tap, Job meanwhile) {
#pragma unroll
  for (int first = 0; first < STEP_SLICES; first += BATCH) {
    const int slices = min(BATCH, STEP_SLICES - first);
    Unit inputs[BATCH][TILES];
#pragma unroll
    for (int i = 0; i < slices; ++i)
#pragma unroll
      for (int tile = 0; tile < TILES; ++tile) {
        inputs[i][tile] = readers[tile].read(buffer, tap, first + i);
        if constexpr (FORMAT == TF32) inputs[i][tile] = round_to_tf32(inputs[i][tile]);
      }
    begin_products();
#pragma unroll
    for (int i = 0; i < slices; ++i) multiply<FORMAT, TILES>(sums, inputs[i], stage, first + i, false);
    commit_products();
    await_products<1>();
    if (first == 0) meanwhile();
  }
  if (!LATE) await_products<0>();
}

// A tensor core cuts its sum off where it should round, and over a long sum that adds up. So it
// only ever sums a batch, the small products first, and the batches are added in float32.
template <typename Job>
__device__ inline void add_split(Sums& sums, const Readers& readers, const Unit* buffer, const Unit* stage, int tap, Job meanwhile) {
#pragma unroll
  for (int first = 0; first < STEP_SLICES; first += BATCH)
#pragma unroll
    for (int tile = 0; tile < TILES; ++tile) {
      const int slices = min(BATCH, STEP_SLICES - first);
      Unit high[BATCH], low[BATCH];
#pragma unroll
      for (int i = 0; i < slices; ++i) {
        const Unit exact = lifted(readers[tile].read(buffer, tap, first + i));
        high[i] = round_to_tf32(exact), low[i] = remainder_of(exact, high[i]);
        if (FORMAT == SHORT_SPLIT) low[i] = pair_up(low[i], exact);
      }
      float batch[LANE_SUMS];
      begin_products();
#pragma unroll
      for (int i = 0; i < slices; ++i) {
        if constexpr (FORMAT == SHORT_SPLIT) {
          multiply<BFLOAT16, 1>(&batch, &low[i], stage + PIECE_UNITS, first + i, i == 0);
        } else {
          multiply<TF32, 1>(&batch, &low[i], stage, first + i, i == 0);
          multiply<TF32, 1>(&batch, &high[i], stage + PIECE_UNITS, first + i, false);
        }
      }
#pragma unroll
      for (int i = 0; i < slices; ++i) multiply<TF32, 1>(&batch, &high[i], stage, first + i, false);
      commit_products();
      if (first == 0 && tile == 0) meanwhile();
      await_products<0>();
      settle(batch);
#pragma unroll
      for (int i = 0; i < LANE_SUMS; ++i) sums[tile][i] = fmaf(batch[i], 1 / (LIFT * LIFT), sums[tile][i]);
    }
}

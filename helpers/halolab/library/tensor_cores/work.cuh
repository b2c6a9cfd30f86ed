// One block's share of the layer, and where each of its steps lies in shared memory.
#pragma once
#include "rescue.cuh"
#include "stages.cuh"

constexpr int BUFFER_STEPS = HALO ? CHUNK_STEPS : 1;  // that one buffer of inputs serves
constexpr int PART_STEPS = cover(CHUNKS, PARTS) * CHUNK_STEPS;
constexpr int PIXEL_BLOCKS = cover(PIXELS, BLOCK_PIXELS);

struct Work {
  Unit *stages, *buffers;
  int* sources;
  int filter_block, group, part, first_step, steps, first_pixel, first_position;
  unsigned nan_pixels = 0;  // a bit for each of a lane's pixels whose window is known to hold a NaN

  __device__ Work(Unit* shared) {
    stages = shared, buffers = stages + STAGES * STAGE_UNITS;
    sources = (int*)(buffers + BUFFERS * BUFFER_UNITS);
    // Neighbouring blocks share their inputs, and so find them in the L2 cache.
    constexpr int siblings = FILTER_BLOCKS * FIXED.groups;
    filter_block = blockIdx.x % FILTER_BLOCKS, group = blockIdx.x / FILTER_BLOCKS % FIXED.groups;
    first_pixel = blockIdx.x / siblings % PIXEL_BLOCKS * BLOCK_PIXELS;
    first_position = Pixel(first_pixel).position;
    part = PARTS == 1 ? 0 : blockIdx.x / (siblings * PIXEL_BLOCKS);
    first_step = part * PART_STEPS, steps = min(PART_STEPS, CHUNKS * CHUNK_STEPS - first_step);
  }

  __device__ Unit* stage(unsigned step) const { return stages + step % STAGES * STAGE_UNITS; }
  __device__ Unit* buffer(unsigned step) const { return buffers + step / BUFFER_STEPS % BUFFERS * BUFFER_UNITS; }

  // Where each position comes from takes divisions to find, and is the same for every chunk.
  __device__ void note_sources() const {
    for (unsigned position = threadIdx.x; position < POSITIONS; position += ALL_THREADS)
      sources[position] = source_of(first_position + position, 0);
  }

  __device__ void fetch_inputs(const real* in, unsigned step) const {
    if (step % BUFFER_STEPS != 0) return;
    load_inputs(buffer(step), in + group * GROUP_CHANNELS * CHANNEL_PITCH, (first_step + step) / CHUNK_STEPS, [&](int position) {
      return KEEPS_SOURCES ? sources[position] : source_of(first_position + position, step % CHUNK_STEPS);
    });
  }

  __device__ void fetch_weights(const real* weights, unsigned step) const {
    load_weights(stage(step), weights, group, filter_block, first_step + step);
  }

  __device__ void aim(Readers& readers) const {
#pragma unroll
    for (int tile = 0; tile < TILES; ++tile)
      readers[tile].aim(first_pixel + 16 * (threadIdx.x / 32 * TILES + tile), first_position);
  }

  template <typename Job>
  __device__ void add(Sums& sums, const Readers& readers, unsigned step, Job meanwhile) {
    const int first_tap = step % CHUNK_STEPS * STEP_TAPS;
    if constexpr (PIECES == 2) {
      add_split(sums, readers, buffer(step), stage(step), first_tap, meanwhile);
      if (__any_sync(~0u, begin_with_nan(sums) != nan_pixels)) nan_pixels |= read_a_nan(readers, buffer(step), first_tap);
    } else {
      add_rounded(sums, readers, buffer(step), stage(step), first_tap, meanwhile);
    }
  }

  __device__ void finish(Sums& sums, const real* in, const real* given_weights, RESULT* out, const real* bias, const real* residual) const {
    await_products<0>();
#pragma unroll
    for (int tile = 0; tile < TILES; ++tile) settle(sums[tile]);
    const int first_filter = filter_block * FILTERS, first_k = group * GROUP_FILTERS + first_filter;
    const Destination to = {out + part * OUTPUTS, residual, first_pixel, first_k, GROUP_FILTERS - first_filter};
    if (PIECES == 2 && __any_sync(~0u, !are_finite(sums))) {
      const int first_c = first_step / CHUNK_STEPS * CHUNK_CHANNELS;
      const int last_c = min(first_c + steps / CHUNK_STEPS * CHUNK_CHANNELS, GROUP_CHANNELS);
      rescue(sums, nan_pixels, {in, given_weights, first_c, last_c}, to);
    }
    if (WITH_BIAS) add_bias(sums, bias, to);
    store(sums, (float*)stages, to);
  }
};

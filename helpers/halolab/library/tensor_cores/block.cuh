// The threads of one block, and the arrays that they work on.
#pragma once
#include "instructions.cuh"

// A block computes BLOCK_PIXELS x FILTERS outputs, and a warp TILES tiles of 16 of those pixels.
constexpr int THREADS = 32 * WARPS, BLOCK_PIXELS = 16 * TILES * WARPS;
constexpr int OUTPUTS = FIXED.N * FIXED.K * FIXED.P * FIXED.Q;

__device__ inline int in_index(int n, int c, int row, int col) {
  constexpr Layer L = FIXED;
  return CHANNELS_LAST ? ((n * L.H + row) * L.W + col) * L.C + c : L.in_at(n, c, row, col);
}

__device__ inline int out_index(int n, int k, int p, int q) {
  constexpr Layer L = FIXED;
  return CHANNELS_LAST ? ((n * L.P + p) * L.Q + q) * L.K + k : L.out_at(n, k, p, q);
}

// With a PRODUCER, four more warps do all the loading, and the others only multiply.
constexpr int LOADERS = PRODUCER ? 128 : THREADS, ALL_THREADS = PRODUCER ? THREADS + LOADERS : THREADS;

__device__ inline unsigned loader() { return PRODUCER ? threadIdx.x % LOADERS : threadIdx.x; }

// Shares COUNT jobs among the threads that load.
template <int COUNT, typename Job>
__device__ inline void share(Job job) {
  constexpr int turns = cover(COUNT, LOADERS), unrolled = turns <= 16 ? turns : 4;
#pragma unroll unrolled
  for (int turn = 0; turn < turns; ++turn) {
    const unsigned i = turn * LOADERS + loader();
    if ((turn + 1) * LOADERS <= COUNT || i < COUNT) job(i);
  }
}

// The same as job(i, look_up(i)), but a thread looks up several answers before it waits for one.
template <int COUNT, typename LookUp, typename Job>
__device__ inline void share(LookUp look_up, Job job) {
  constexpr int turns = cover(COUNT, LOADERS), together = turns < 8 ? turns : 8;
#pragma unroll
  for (int first = 0; first < turns; first += together) {
    int answer[together];
#pragma unroll
    for (int turn = first; turn < min(first + together, turns); ++turn)
      answer[turn - first] = look_up(min(turn * LOADERS + loader(), turn + 1 < turns ? ~0u : COUNT - 1u));
#pragma unroll
    for (int turn = first; turn < min(first + together, turns); ++turn) {
      const unsigned i = turn * LOADERS + loader();
      if ((turn + 1) * LOADERS <= COUNT || i < COUNT) job(i, answer[turn - first]);
    }
  }
}

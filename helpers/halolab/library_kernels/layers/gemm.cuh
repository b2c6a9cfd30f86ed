// The steps that the three matrix-product kernels share. A block computes BLOCK_K filters by
// BLOCK_PIXELS pixels, STEP terms at a time; a thread keeps THREAD_K x THREAD_PIXELS sums.
#pragma once
#include "parts.cuh"
#ifndef BLOCK_K
#define BLOCK_K 64
#define BLOCK_PIXELS 128
#define THREAD_K 8
#define THREAD_PIXELS 8
#define STEP 8
#endif
constexpr int DOWN = BLOCK_K / THREAD_K, ACROSS = BLOCK_PIXELS / THREAD_PIXELS;
constexpr int THREADS = DOWN * ACROSS;
constexpr int WEIGHT_LOADS = STEP * BLOCK_K / THREADS, PATCH_LOADS = STEP * BLOCK_PIXELS / THREADS;
static_assert(THREADS % BLOCK_PIXELS == 0 && WEIGHT_LOADS > 0 && PATCH_LOADS > 0 && DOWN % 2 == 0,
              "the threads must share the loading of both tiles evenly");

struct alignas(16) Tiles {
  real weights[STEP][BLOCK_K + 4];  // stored transposed, so padded
  real patches[STEP][BLOCK_PIXELS];
};
struct Share { real weights[WEIGHT_LOADS], patches[PATCH_LOADS]; };  // what one thread loads
typedef real Sums[THREAD_K][THREAD_PIXELS];

// Where a block is. The grid is flat: filters fastest, then pixels, groups and parts.
struct Place {
  int first_k, first_pixel, group, part;
  __device__ Place() {
    constexpr int down = cover(GROUP_FILTERS, BLOCK_K), across = cover(PIXELS, BLOCK_PIXELS);
    first_k = blockIdx.x % down * BLOCK_K;
    first_pixel = blockIdx.x / down % across * BLOCK_PIXELS;
    group = blockIdx.x / (down * across) % FIXED.groups;
    part = blockIdx.x / (down * across * FIXED.groups);
  }
  // A thread always loads the same pixel, so it finds that pixel's window only once.
  __device__ int loaded_pixel() const { return first_pixel + threadIdx.x % BLOCK_PIXELS; }
};

__device__ inline int loaded_term(int i) {
  return (THREADS > BLOCK_PIXELS ? threadIdx.x / BLOCK_PIXELS : 0) + i * (THREADS / BLOCK_PIXELS);
}

// Global memory to registers. `patch[term]` is this thread's column of the patch matrix.
template <class Column>
__device__ inline Share fetch(const real* filter, const Column& patch, Place at, int first_term) {
  Share share;
#pragma unroll
  for (int i = 0; i < WEIGHT_LOADS; ++i) {
    const int k = at.first_k + threadIdx.x / STEP + i * (THREADS / STEP);
    const int term = first_term + threadIdx.x % STEP;
    const bool exists = (GROUP_FILTERS % BLOCK_K == 0 || k < GROUP_FILTERS) &&
                        (TERMS % STEP == 0 || term < TERMS);
    share.weights[i] = exists ? filter[(at.group * GROUP_FILTERS + k) * TERMS + term] : 0;
  }
#pragma unroll
  for (int i = 0; i < PATCH_LOADS; ++i) {
    const int term = first_term + loaded_term(i);
    share.patches[i] = (TERMS % STEP == 0 || term < TERMS) ? patch[term] : 0;
  }
  return share;
}

// Registers to shared memory.
__device__ inline void stage(Tiles& tiles, const Share& share) {
#pragma unroll
  for (int i = 0; i < WEIGHT_LOADS; ++i)
    tiles.weights[threadIdx.x % STEP][threadIdx.x / STEP + i * (THREADS / STEP)] = share.weights[i];
#pragma unroll
  for (int i = 0; i < PATCH_LOADS; ++i)
    tiles.patches[loaded_term(i)][threadIdx.x % BLOCK_PIXELS] = share.patches[i];
}

// A thread's y-th filter and x-th pixel in the block. Four neighbouring lanes form a 2 x 2 square,
// so every quad is wanted by a pair of lanes, which halves the wavefronts of a 16-byte load.
__device__ inline int own_k(int y) {
  return (threadIdx.x / (2 * ACROSS) * 2 + threadIdx.x / 2 % 2 + y / 4 * DOWN) * 4 + y % 4;
}
__device__ inline int own_pixel(int x) {
  return ((threadIdx.x / 4 * 2 + threadIdx.x % 2) % ACROSS + x / 4 * ACROSS) * 4 + x % 4;
}

// For each term, THREAD_K + THREAD_PIXELS values feed THREAD_K * THREAD_PIXELS multiply-adds.
__device__ inline void multiply(Sums& sums, const Tiles& tiles) {
#pragma unroll
  for (int term = 0; term < STEP; ++term) {
    Quad weights[THREAD_K / 4], values[THREAD_PIXELS / 4];
#pragma unroll
    for (int y = 0; y < THREAD_K; y += 4)
      weights[y / 4] = (const Quad&)tiles.weights[term][own_k(y)];
#pragma unroll
    for (int x = 0; x < THREAD_PIXELS; x += 4)
      values[x / 4] = (const Quad&)tiles.patches[term][own_pixel(x)];
#pragma unroll
    for (int y = 0; y < THREAD_K; ++y)
#pragma unroll
      for (int x = 0; x < THREAD_PIXELS; ++x)
        sums[y][x] += weights[y / 4].at[y % 4] * values[x / 4].at[x % 4];
  }
}

__device__ inline void write_out(real* out, const Sums& sums, Place at) {
#pragma unroll
  for (int y = 0; y < THREAD_K; ++y)
#pragma unroll
    for (int x = 0; x < THREAD_PIXELS; x += 4) {
      const int k = at.group * GROUP_FILTERS + at.first_k + own_k(y);
      const int pixel = at.first_pixel + own_pixel(x);
      if (at.first_k + own_k(y) >= GROUP_FILTERS || pixel >= PIXELS) continue;
      const Quad quad = {sums[y][x], sums[y][x + 1], sums[y][x + 2], sums[y][x + 3]};
      if (PARTS > 1 || PLANE % 4 == 0) {
        ((Quad*)out)[result_index(at.part, k, pixel) / 4] = quad;
      } else {  // the four may belong to two images
#pragma unroll
        for (int i = 0; i < 4; ++i)
          if (pixel + i < PIXELS) out[out_index(k, pixel + i)] = quad.at[i];
      }
    }
}

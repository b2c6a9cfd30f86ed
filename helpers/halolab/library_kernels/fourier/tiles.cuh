// What the kernels of this folder are compiled for. convolution/fourier_tiles.py gives every macro.
//
// An image is cut into overlapping tiles of ROWS x COLS inputs. In a tile's spectrum a convolution
// is one complex product for each frequency, however many taps the filter has. Windows wrap around
// the tile's edges, so only its first GOOD_ROWS x GOOD_COLS outputs are kept.
#pragma once
#include "../nchw/bias.cuh"
#include "../nchw/fixed_layer.cuh"
#include "../tensor_cores/copies.cuh"
#include "fft.cuh"

__host__ __device__ constexpr int cover(int length, int piece) { return (length + piece - 1) / piece; }

constexpr int GROUP_CHANNELS = FIXED.C / FIXED.groups, GROUP_FILTERS = FIXED.K / FIXED.groups;
constexpr int TILES_DOWN = cover(FIXED.P, GOOD_ROWS), TILES_ACROSS = cover(FIXED.Q, GOOD_COLS);
constexpr int TILES = FIXED.N * TILES_DOWN * TILES_ACROSS;

// The spectrum of real numbers is symmetric, so about half of its columns are enough.
constexpr int HALF_COLS = COLS / 2 + 1;

// A block transforms PLANES tiles or filters, whose spectra lie interleaved in global memory:
//   inputs   [frequency][channel][TILE_PITCH]
//   filters  [frequency][channel][FILTER_PITCH]
//   outputs  [frequency][group][tile][FILTER_PITCH]
constexpr int TILE_PITCH = cover(TILES, PLANES) * PLANES, FILTER_PITCH = cover(GROUP_FILTERS, PLANES) * PLANES;

struct Tile {
  int n, p, q;  // of its first output

  __device__ Tile(unsigned tile)
      : n(tile / (TILES_DOWN * TILES_ACROSS)),
        p(tile / TILES_ACROSS % TILES_DOWN * GOOD_ROWS),
        q(tile % TILES_ACROSS * GOOD_COLS) {}
};

// A tile in shared memory. Each row holds either COLS real numbers or HALF_COLS complex ones.
// Neighbouring threads work on neighbouring planes, and the pitches keep them out of each other's banks.
struct Plane {
  Complex* cells;

  __device__ Plane(int plane) {
    extern __shared__ __align__(16) Complex shared[];
    cells = shared + plane * PLANE_PITCH;
  }
  __device__ Complex& at(int row, int col) const { return cells[row * ROW_PITCH + col]; }
  __device__ float& real_at(int row, int col) const { return ((float*)&at(row, 0))[col]; }
};

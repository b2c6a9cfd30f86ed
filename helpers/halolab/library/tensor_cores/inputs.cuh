// A block's inputs in shared memory: one chunk of channels at each of POSITIONS positions.
//
// Outputs are cut into strips STRIP pixels wide and numbered along their rows, so any BLOCK_PIXELS
// in a row make a block, whatever the image's size. With HALO, the strips' padded inputs are
// numbered in the same way, a block holds the run of them that its windows touch, and a tap is
// just an offset. Otherwise it holds one position for each pixel, fetched anew for each tap.
#pragma once
#include "block.cuh"

constexpr int STRIPS = cover(FIXED.Q, STRIP), PIXELS = FIXED.N * STRIPS * FIXED.P * STRIP;
constexpr int STRIP_ROWS = (FIXED.P - 1) * FIXED.stride_h + (FIXED.R - 1) * FIXED.dilation_h + 1;
constexpr int STRIP_COLS = (STRIP - 1) * FIXED.stride_w + (FIXED.S - 1) * FIXED.dilation_w + 1;
constexpr int CHANNEL_PITCH = CHANNELS_LAST ? 1 : FIXED.H * FIXED.W;
constexpr int GHOST = -1;

// PLANAR keeps each channel's positions together, as NCHW does; otherwise each position's units.
// PITCH, in floats or units, is padded so that a fragment's loads never meet in a bank.
constexpr int BUFFER_UNITS = PLANAR ? UNITS * PITCH : POSITIONS * PITCH;

struct Pixel {
  int n, p, q, position;
  bool is_real;

  __device__ Pixel(unsigned pixel) {
    is_real = pixel < PIXELS, position = pixel;
    pixel = min(pixel, PIXELS - 1u);
    const unsigned strip = pixel / (FIXED.P * STRIP), strip_col = pixel % STRIP;
    n = strip / STRIPS, p = pixel / STRIP % FIXED.P, q = strip % STRIPS * STRIP + strip_col;
    is_real &= FIXED.Q % STRIP == 0 || q < FIXED.Q;
    if (HALO) position = (strip * STRIP_ROWS + p * FIXED.stride_h) * STRIP_COLS + strip_col * FIXED.stride_w;
  }
};

__device__ constexpr int tap_offset(int tap) {
  return HALO ? tap / FIXED.S * FIXED.dilation_h * STRIP_COLS + tap % FIXED.S * FIXED.dilation_w : 0;
}

// The index of a position's first channel in the input, or GHOST.
__device__ inline int source_of(unsigned position, int tap) {
  constexpr Layer L = FIXED;
  int n, row, col;
  bool in_batch;
  if constexpr (HALO) {
    const unsigned strip = position / STRIP_COLS / STRIP_ROWS;
    n = strip / STRIPS, in_batch = n < L.N;
    row = L.in_row(0, 0) + position / STRIP_COLS % STRIP_ROWS;
    col = L.in_col(strip % STRIPS * STRIP, 0) + position % STRIP_COLS;
  } else {
    const Pixel pixel(position);
    n = pixel.n, in_batch = pixel.is_real;
    row = L.in_row(pixel.p, tap / L.S), col = L.in_col(pixel.q, tap % L.S);
  }
  return in_batch && L.inside(row, col) ? in_index(n, 0, row, col) : GHOST;
}

// `in` points at the group's first channel, and source(position) is as source_of.
template <typename Source>
__device__ inline void load_inputs(Unit* buffer, const real* in, int chunk, Source source) {
  in += chunk * CHUNK_CHANNELS * CHANNEL_PITCH;
  const int channels = GROUP_CHANNELS % CHUNK_CHANNELS == 0 ? CHUNK_CHANNELS : GROUP_CHANNELS - chunk * CHUNK_CHANNELS;
  if constexpr (INPUT_IN_UNITS) {
    share<POSITIONS * UNITS>([&](unsigned i) { return source(i / UNITS); }, [&](unsigned i, int index) {
      const int position = i / UNITS, unit = i % UNITS, c = unit * UNIT_CHANNELS;
      start_copy(buffer + position * PITCH + unit, in + index + c, index != GHOST && c < channels);
    });
  } else if constexpr (INPUT_IN_QUADS) {  // four positions are 16 aligned bytes of the input
    share<POSITIONS * UNITS>([&](unsigned i) {
      const int quad = i % (POSITIONS / 4), c = i / (POSITIONS / 4), index = source(4 * quad);
      start_copy(buffer + c * (PITCH / 4) + quad, in + index + c * CHANNEL_PITCH, index != GHOST && c < channels);
    });
  } else {
    share<POSITIONS>(source, [&](unsigned position, int index) {
      const int count = index == GHOST ? 0 : channels;
      const real* first = in + index;
      if constexpr (PLANAR) {
#pragma unroll
        for (int c = 0; c < CHUNK_CHANNELS; ++c)
          start_copy((float*)buffer + c * PITCH + position, first + c * CHANNEL_PITCH, c < count);
      } else {
#pragma unroll
        for (int c = 0; c < CHUNK_CHANNELS; c += UNIT_CHANNELS)
          buffer[position * PITCH + c / UNIT_CHANNELS] = gather(first + c * CHANNEL_PITCH, CHANNEL_PITCH, count - c);
      }
    });
  }
}

// Reads one tile's 16 pixels by one slice into registers, as a matrix instruction wants them.
struct TileReader {
  int upper, lower;  // where this lane reads. ldmatrix takes one row from a lane, so only `upper`

  __device__ void aim(int first_pixel, int first_position) {
    const int lane = threadIdx.x % 32;
    auto position = [&](int row) { return Pixel(first_pixel + row).position - first_position; };
    if constexpr (PLANAR) {
      upper = lane % 4 * PITCH + position(lane / 4);
      lower = lane % 4 * PITCH + position(lane / 4 + 8);
    } else {
      upper = position(lane % 16) * PITCH + (UNITS > 1 ? lane / 16 : 0);
    }
  }

  __device__ static constexpr int offset(int step_unit) {
    const int tap = tap_offset(step_unit / UNITS), unit = step_unit % UNITS;
    return PLANAR ? 4 * unit * PITCH + tap : tap * PITCH + unit;
  }

  __device__ Unit read(const Unit* buffer, int first_tap, int slice) const {
    const bool has_second = 2 * slice + 1 < STEP_TAPS * UNITS;
    const int first = offset(2 * slice), second = has_second ? offset(2 * slice + 1) : first;
    Unit got;
    if constexpr (PLANAR) {
      const unsigned* cells = (const unsigned*)buffer + tap_offset(first_tap);
      got = {cells[upper + first], cells[lower + first], cells[upper + second], cells[lower + second]};
    } else {
      const bool names_second = UNITS == 1 && threadIdx.x % 32 >= 16;
      got = load_matrices(buffer + tap_offset(first_tap) * PITCH + upper + (names_second ? second : first));
    }
    if (!has_second) got.word[2] = got.word[3] = 0;
    return got;
  }
};

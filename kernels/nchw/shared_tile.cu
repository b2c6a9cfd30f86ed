// A block computes a tile of one output plane. The input tile passes through shared memory one
// channel at a time; its size depends on the stride and dilation, so the launch supplies it.
#include "layer.cuh"

extern "C" __global__ void layer_shared_tile(const real* in, const real* filter, real* out,
                                             Layer L) {
  extern __shared__ real tile[];
  const int tile_rows = (blockDim.y - 1) * L.stride_h + (L.R - 1) * L.dilation_h + 1;
  const int tile_cols = (blockDim.x - 1) * L.stride_w + (L.S - 1) * L.dilation_w + 1;

  // The grid is flat: blockIdx.x counts tiles across, then down, then filters, then images.
  const int across = (L.Q + blockDim.x - 1) / blockDim.x;
  const int down = (L.P + blockDim.y - 1) / blockDim.y;
  const int first_q = blockIdx.x % across * blockDim.x, q = first_q + threadIdx.x;
  const int first_p = blockIdx.x / across % down * blockDim.y, p = first_p + threadIdx.y;
  const int k = blockIdx.x / (across * down) % L.K, n = blockIdx.x / (across * down * L.K);
  const int first_channel = L.first_channel(k), channels = L.channels();

  real sum = 0;
  for (int c = 0; c < channels; ++c) {
    for (int tile_row = threadIdx.y; tile_row < tile_rows; tile_row += blockDim.y)
      for (int tile_col = threadIdx.x; tile_col < tile_cols; tile_col += blockDim.x) {
        const int row = L.in_row(first_p, 0) + tile_row, col = L.in_col(first_q, 0) + tile_col;
        tile[tile_row * tile_cols + tile_col] =
            L.inside(row, col) ? in[L.in_at(n, first_channel + c, row, col)] : 0;
      }
    __syncthreads();  // no thread reads this channel until all of it is there

    for (int r = 0; r < L.R; ++r)
      for (int s = 0; s < L.S; ++s) {
        const int tile_row = threadIdx.y * L.stride_h + r * L.dilation_h;
        const int tile_col = threadIdx.x * L.stride_w + s * L.dilation_w;
        sum += tile[tile_row * tile_cols + tile_col] * filter[L.filter_at(k, c, r, s)];
      }
    __syncthreads();  // no thread overwrites this channel while another still reads it
  }
  if (p < L.P && q < L.Q) out[L.out_at(n, k, p, q)] = sum;
}

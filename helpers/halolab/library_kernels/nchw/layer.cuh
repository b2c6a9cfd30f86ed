// The sizes of a convolution layer. Every kernel in this folder takes (in, filter, out, Layer).
#pragma once
#ifndef REAL
#define REAL float
#endif
typedef REAL real;

struct Layer {
  int N, C, H, W;  // input:  images, channels, rows, columns
  int K, R, S;     // filter: K filters of (C / groups) x R x S weights
  int P, Q;        // output: N x K x P x Q
  int stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w, groups;

  // A filter sees only the channels of its own group. With one group that is all of them.
  __device__ constexpr int channels() const { return C / groups; }
  __device__ constexpr int first_channel(int k) const { return k / (K / groups) * channels(); }

  // The input that output (p, q) multiplies by weight (r, s), and whether it is a real one.
  __device__ int in_row(int p, int r) const { return p * stride_h - pad_h + r * dilation_h; }
  __device__ int in_col(int q, int s) const { return q * stride_w - pad_w + s * dilation_w; }
  __device__ bool inside(int row, int col) const {
    return row >= 0 && row < H && col >= 0 && col < W;
  }

  // Positions in the three arrays. The last index varies fastest.
  __device__ int in_at(int n, int c, int row, int col) const {
    return ((n * C + c) * H + row) * W + col;
  }
  __device__ int filter_at(int k, int c, int r, int s) const {
    return ((k * channels() + c) * R + r) * S + s;
  }
  __device__ int out_at(int n, int k, int p, int q) const { return ((n * K + k) * P + p) * Q + q; }
};

// The Fourier transform of a few dozen complex numbers, in one thread's registers.
#pragma once
#include "../tensor_cores/subnormals.cuh"

struct alignas(8) Complex {
  float re, im;
};

__device__ inline Complex operator+(Complex a, Complex b) { return {plus(a.re, b.re), plus(a.im, b.im)}; }
__device__ inline Complex operator-(Complex a, Complex b) { return {minus(a.re, b.re), minus(a.im, b.im)}; }
__device__ inline Complex plus_i_times(Complex a, Complex b) { return {minus(a.re, b.im), plus(a.im, b.re)}; }
__device__ inline Complex minus_i_times(Complex a, Complex b) { return {plus(a.re, b.im), minus(a.im, b.re)}; }
__device__ inline Complex times(Complex a, float b) { return {times(a.re, b), times(a.im, b)}; }
__device__ inline Complex multiply_add(Complex a, float b, Complex sum) {
  return {multiply_add(a.re, b, sum.re), multiply_add(a.im, b, sum.im)};
}

// N points around the unit circle. The compiler sums their Taylor series.
template <int N>
struct Circle {
  float cos[N] = {}, sin[N] = {};

  __device__ constexpr Circle() {
    for (int point = 0; point < N; ++point) {
      double term = 1, sums[4] = {};  // of the terms with the factors 1, i, -1 and -i
      for (int power = 0; power < 48; ++power) {
        sums[power % 4] += term;
        term *= 6.283185307179586 * point / N / (power + 1);
      }
      cos[point] = sums[0] - sums[2], sin[point] = sums[1] - sums[3];
    }
  }
};

// Clockwise, by `steps` of a circle's N.
template <int N>
__device__ inline Complex turned(Complex z, int steps) {
  constexpr Circle<N> circle;
  if (steps == 0) return z;
  const float cos = circle.cos[steps], sin = circle.sin[steps];
  if (4 * steps == N) return {z.im, times(z.re, -1)};
  return {multiply_add(z.im, sin, times(z.re, cos)), multiply_subtract(z.re, sin, times(z.im, cos))};
}

// The transform of a prime length, from its definition. Terms j and N - j share their cosines.
template <int N, int OUT_STRIDE>
__device__ inline void butterfly(const Complex (&in)[N], Complex* out) {
  if constexpr (N == 2) {
    out[0] = in[0] + in[1], out[OUT_STRIDE] = in[0] - in[1];
  } else {
    constexpr Circle<N> circle;
    Complex sum[N], difference[N];
    out[0] = in[0];
#pragma unroll
    for (int j = 1; j <= N / 2; ++j) {
      sum[j] = in[j] + in[N - j], difference[j] = in[j] - in[N - j];
      out[0] = out[0] + sum[j];
    }
#pragma unroll
    for (int f = 1; f <= N / 2; ++f) {
      Complex even = multiply_add(sum[1], circle.cos[f], in[0]), odd = times(difference[1], circle.sin[f]);
#pragma unroll
      for (int j = 2; j <= N / 2; ++j) {
        even = multiply_add(sum[j], circle.cos[j * f % N], even);
        odd = multiply_add(difference[j], circle.sin[j * f % N], odd);
      }
      out[f * OUT_STRIDE] = minus_i_times(even, odd), out[(N - f) * OUT_STRIDE] = plus_i_times(even, odd);
    }
  }
}

__device__ constexpr int least_factor(int n, int factor = 2) { return n % factor == 0 ? factor : least_factor(n, factor + 1); }

// Deals the inputs into PILES, transforms each pile, and combines them.
// The transform back is the same, with output j found at (N - j) % N, and N times too large.
template <int N, int IN_STRIDE = 1>
__device__ inline void fft(const Complex* in, Complex* out) {
  if constexpr (N == 1) {
    out[0] = in[0];
  } else {
    constexpr int PILES = least_factor(N), LENGTH = N / PILES;
#pragma unroll
    for (int pile = 0; pile < PILES; ++pile) fft<LENGTH, IN_STRIDE * PILES>(in + pile * IN_STRIDE, out + pile * LENGTH);
#pragma unroll
    for (int f = 0; f < LENGTH; ++f) {
      Complex terms[PILES];
#pragma unroll
      for (int pile = 0; pile < PILES; ++pile) terms[pile] = turned<N>(out[pile * LENGTH + f], pile * f);
      butterfly<PILES, LENGTH>(terms, out + f);
    }
  }
}

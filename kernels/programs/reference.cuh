// What a program needs to test itself: random inputs, and the convolution in double on the CPU.
#pragma once
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

inline std::vector<float> random_floats(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = random() % 2001 / 1000.0f - 1.0f;
  return values;
}

// Prints how many outputs are wrong, and returns that number. NaN counts as wrong.
inline int count_wrong(const float* image, const float* filter, const float* result, int height,
                       int width, int radius) {
  const int taps = 2 * radius + 1;
  int wrong = 0;
  for (int out_row = 0; out_row < height; ++out_row)
    for (int out_col = 0; out_col < width; ++out_col) {
      double sum = 0.0;
      for (int r = 0; r < taps; ++r)
        for (int s = 0; s < taps; ++s) {
          const int in_row = out_row - radius + r, in_col = out_col - radius + s;
          if (in_row >= 0 && in_row < height && in_col >= 0 && in_col < width)
            sum += (double)image[in_row * width + in_col] * filter[r * taps + s];
        }
      if (!(std::fabs(result[out_row * width + out_col] - sum) < 1e-4)) ++wrong;
    }
  printf("%d of %d outputs are wrong\n", wrong, height * width);
  return wrong;
}

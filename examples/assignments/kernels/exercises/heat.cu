// One step of the heat equation on a box of cells, stored plane by plane and row by row.
// An inner cell gains alpha times (the sum of its six neighbours, minus six times itself).
// A cell on a face is copied. A side may be as short as 1.
// Both pointers are the device's. The launches, scratch memory and copies are yours, and one
// program may call solve many times. Leave `in` as it is.
// Budget: 3 global loads for each output.
#include <cuda_runtime.h>

extern "C" void solve(const float* in, float* out, int depth, int height, int width, float alpha) {
  // Your code here.
}

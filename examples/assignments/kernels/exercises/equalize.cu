// Equalize a grey image, stored row by row: a pixel becomes 255 times the number of pixels that are
// no brighter than it, over the number of all pixels, rounded down. There are at most 8 million.
// Both pointers are the device's. The launches, scratch memory and copies are yours, and one
// program may call solve many times. Leave `in` as it is.
// Budget: far fewer global atomics than pixels, and no thread visits every pixel.
#include <cuda_runtime.h>

extern "C" void solve(const unsigned char* in, unsigned char* out, int height, int width) {
  // Your code here.
}

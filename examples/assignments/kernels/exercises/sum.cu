// Put the sum of the n numbers of `in` in out[0], which starts unset. There is at least one.
// Both pointers are the device's. The launches, scratch memory and copies are yours, and one
// program may call solve many times. Leave `in` as it is.
// Budget: no thread adds everything, and there are fewer atomics than numbers.
#include <cuda_runtime.h>

extern "C" void solve(const float* in, float* out, int n) {
  // Your code here.
}

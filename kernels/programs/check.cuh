// Every CUDA call returns a code. CHECK stops the program at the first that is not cudaSuccess.
#pragma once
#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                               \
  do {                                                                            \
    const cudaError_t code = (call);                                              \
    if (code != cudaSuccess) {                                                    \
      fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(code));       \
      exit(1);                                                                    \
    }                                                                             \
  } while (0)

// Marks for NVIDIA's profilers, which do nothing when none is watching.
#pragma once
#include <stdint.h>

typedef uint64_t nvtxRangeId_t;
static inline int nvtxRangePushA(const char* name) { return 0; }
static inline int nvtxRangePop(void) { return 0; }
static inline void nvtxMarkA(const char* name) {}
static inline nvtxRangeId_t nvtxRangeStartA(const char* name) { return 0; }
static inline void nvtxRangeEnd(nvtxRangeId_t range) {}
#define nvtxRangePush nvtxRangePushA
#define nvtxMark nvtxMarkA
#define nvtxRangeStart nvtxRangeStartA

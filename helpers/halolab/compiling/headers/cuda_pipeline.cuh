// Stands in for cuda_pipeline.h: copies from global to shared memory that run in the background.
// Before sm_80 they are ordinary copies. Clang's PTX goes only to the simulator.
#if defined(__clang__) || __CUDA_ARCH__ >= 800
#define HL_ASYNC(...) asm volatile(__VA_ARGS__ : "memory")
__device__ __forceinline__ void __pipeline_memcpy_async(void* to, const void* from, size_t size, size_t zfill = 0) {
  const unsigned shared = __cvta_generic_to_shared(to), copied = size - zfill;
#define HL_COPY(cache, bytes) \
  HL_ASYNC("cp.async." cache ".shared.global [%0], [%1], " #bytes ", %2;" : : "r"(shared), "l"(from), "r"(copied))
  if (size == 16) HL_COPY("cg", 16);
  else if (size == 8) HL_COPY("ca", 8);
  else if (size == 4) HL_COPY("ca", 4);
  else assert(size == 4 || size == 8 || size == 16);
#undef HL_COPY
}
#else
#define HL_ASYNC(...)
__device__ __forceinline__ void __pipeline_memcpy_async(void* to, const void* from, size_t size, size_t zfill = 0) {
  for (size_t i = 0; i < size; ++i) ((char*)to)[i] = i < size - zfill ? ((const char*)from)[i] : 0;
}
#endif

__device__ __forceinline__ void __pipeline_commit() { HL_ASYNC("cp.async.commit_group;" : :); }

// Wait for all but the latest `prior` groups. The instruction needs a constant, and 8 is the most.
__device__ __forceinline__ void __pipeline_wait_prior(size_t prior) {
#define HL_WAIT(n) case n: HL_ASYNC("cp.async.wait_group " #n ";" : :); break;
  switch (prior < 8 ? prior : 8) {
    HL_WAIT(0) HL_WAIT(1) HL_WAIT(2) HL_WAIT(3) HL_WAIT(4) HL_WAIT(5) HL_WAIT(6) HL_WAIT(7) HL_WAIT(8)
  }
#undef HL_WAIT
}
#undef HL_ASYNC

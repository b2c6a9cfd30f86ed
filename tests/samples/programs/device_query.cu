// The simulated device describes itself as an H100 does.
#include <cstdio>
#define SHOW(name) cudaDeviceGetAttribute(&value, cudaDevAttr##name, 0), printf("%s %d\n", #name, value);

int main() {
  int count, value;
  cudaDeviceProp p;
  cudaGetDeviceCount(&count);
  cudaGetDeviceProperties(&p, 0);
  printf("%d device, %d.%d, %zu bytes, grid %d, block %d\n", count, p.major, p.minor, p.totalGlobalMem, p.maxGridSize[1], p.maxThreadsDim[2]);
  printf("%zu shared, %d multiprocessors, %d managed\n", p.sharedMemPerBlock, p.multiProcessorCount, p.managedMemory);
  SHOW(TotalConstantMemory) SHOW(MaxSharedMemoryPerBlock) SHOW(MaxSharedMemoryPerBlockOptin)
  SHOW(MaxSharedMemoryPerMultiprocessor) SHOW(ReservedSharedMemoryPerBlock) SHOW(MaxPitch)
  SHOW(TextureAlignment) SHOW(TexturePitchAlignment) SHOW(SurfaceAlignment) SHOW(ComputeCapabilityMajor)
  SHOW(ComputeCapabilityMinor) SHOW(MultiProcessorCount) SHOW(WarpSize) SHOW(MaxThreadsPerBlock)
  SHOW(MaxThreadsPerMultiProcessor) SHOW(MaxBlocksPerMultiprocessor) SHOW(MaxBlockDimX) SHOW(MaxBlockDimY)
  SHOW(MaxBlockDimZ) SHOW(MaxGridDimX) SHOW(MaxGridDimY) SHOW(MaxGridDimZ) SHOW(MaxRegistersPerBlock)
  SHOW(MaxRegistersPerMultiprocessor) SHOW(ClockRate) SHOW(MemoryClockRate) SHOW(GlobalMemoryBusWidth)
  SHOW(L2CacheSize) SHOW(MaxPersistingL2CacheSize) SHOW(MaxTexture1DWidth) SHOW(MaxTexture2DWidth)
  SHOW(MaxTexture2DHeight) SHOW(MaxTexture3DWidth) SHOW(MaxTexture3DHeight) SHOW(MaxTexture3DDepth)
  SHOW(MaxTexture1DLayeredWidth) SHOW(MaxTexture1DLayeredLayers) SHOW(MaxTexture2DLayeredWidth)
  SHOW(MaxTexture2DLayeredHeight) SHOW(MaxTexture2DLayeredLayers) SHOW(GpuOverlap) SHOW(AsyncEngineCount)
  SHOW(ConcurrentKernels) SHOW(KernelExecTimeout) SHOW(Integrated) SHOW(CanMapHostMemory) SHOW(ComputeMode)
  SHOW(EccEnabled) SHOW(TccDriver) SHOW(IsMultiGpuBoard) SHOW(UnifiedAddressing) SHOW(ManagedMemory)
  SHOW(ConcurrentManagedAccess) SHOW(PageableMemoryAccess) SHOW(StreamPrioritiesSupported)
  SHOW(GlobalL1CacheSupported) SHOW(LocalL1CacheSupported) SHOW(ComputePreemptionSupported)
  SHOW(MemoryPoolsSupported) SHOW(SingleToDoublePrecisionPerfRatio)
}

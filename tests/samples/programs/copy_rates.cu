// Measures the figures from which the simulator estimates copies: microseconds between two events.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <algorithm>

int main() {
  const size_t MOST = 64 << 20;
  char *pageable = (char*)memset(malloc(MOST), 1, MOST), *pinned, *a, *b;
  cudaMallocHost(&pinned, MOST), cudaMalloc(&a, MOST), cudaMalloc(&b, MOST);
  struct { const char* name; char *to, *from; } routes[] = {
      {"from pageable", a, pageable}, {"to pageable", pageable, a}, {"from pinned", a, pinned}, {"to pinned", pinned, a}, {"on the device", b, a}};
  cudaEvent_t start, stop;
  cudaEventCreate(&start), cudaEventCreate(&stop);
  for (auto route : routes)
    for (size_t size : {size_t(64), size_t(1) << 20, MOST}) {
      float ms[9];
      for (float& each : ms) {
        cudaEventRecord(start);
        cudaMemcpy(route.to, route.from, size, cudaMemcpyDefault);
        cudaEventRecord(stop), cudaEventSynchronize(stop), cudaEventElapsedTime(&each, start, stop);
      }
      std::sort(ms, ms + 9);
      printf("%s, %zu bytes: %.1f\n", route.name, size, 1000 * ms[4]);
    }
}

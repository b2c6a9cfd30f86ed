// What printf prints and returns in a kernel. Each line is compared with an H200's.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#define SHOW(...) printf(" -> %d\n", printf(__VA_ARGS__))
__global__ void show(int big, double zero, const char* nothing) {
  SHOW("plain");
  SHOW("100%%");
  SHOW("%d%% of %s", 5, "all");
  SHOW("%hd %hu %hx", big, -big, big);
  SHOW("%ld %lu %lld %llx %llu", -5L << 40, 5UL << 40, -7LL << 33, -1LL, ~0ULL);
  SHOW("[%.0d][%.0x][%#.0o][%#x][%#o][%#X][%5.0d][%+.0d]", 0, 0, 0, 0, 8, 255, 0, 0);
  SHOW("[%08.3d][%-08d][%08d][% d][%+ d][%+u][% x][%#010x][%#.5o]", 5, 5, -5, 5, 5, 5, 5, 255, 8);
  SHOW("[%a][%A][%.0a][%.2a][%#a][%a][%012a][%a]", 1.5, 0.1, 1.5, 1.999, 1.0, zero, -2.5, 5e-324);
  SHOW("[%f][%08f][%-6F][%+e][%G][%a]", 1 / zero, -1 / zero, 1 / zero, 1 / zero, -1 / zero, 1 / zero);
  SHOW("[%f][%06.2f][%E]", nan(""), fabs(nan("")), copysign(nan(""), 1.0));
  SHOW("[%#.0f][%#g][%g][%.0e][%lf][%010.3f][%.f]", 2.5, 1.0, 1e-5, 15.0, 0.1, -1.5, 3.5);
  SHOW("[%5s][%-5s][%.2s][%5.1s][%4s][%3c][%-3c][%c]", "ab", "ab", "abc", "xyz", "é", 'x', 'y', 'A' + 256);
  SHOW("[%p][%p][%10p][%-10p]", (void*)0x1234, nothing, (void*)0xab, (void*)0xab);
  SHOW("[%s]", nothing);
  SHOW("%d", 1, 2, 3);
  printf("%d\n", printf(nothing));
}
int main() {
  show<<<1, 1>>>(70000, 0, nullptr);
  return cudaDeviceSynchronize();
}

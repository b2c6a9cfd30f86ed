#include <stdlib.h>

void make_signal(float* samples, int n) {
  int* new = malloc(sizeof(int));
  for (*new = 0; *new < n; ++*new) samples[*new] = *new * *new;
  free(new);
}

// Read a plain PGM from stdin, and print it blurred: each pixel becomes the mean, rounded down, of
// those in the 3 x 3 square around it that lie inside the image. Kernels must do the blurring.
// A plain PGM is the word P2, the width, the height, the number 255, and then the pixels row by
// row. Any white space may part them. The input has no comments. Print nothing else to stdout.
#include <cstdio>

int main() {
  // Your code here.
  return 0;
}

// Host code only meets these names in typedefs and in the parameters of device functions.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace nvcuda::wmma {
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision { struct tf32; }
template <class Use, int M, int N, int K, class T, class Layout = void> class fragment {};
}  // namespace nvcuda::wmma

// One warp loads and stores in both memories, each lane at the element that `where` gives it.
// Lanes with a negative entry take no part.
template <class T>
__global__ void pattern(const int* where, const T* in, T* out) {
  __shared__ T tile[1024];
  const int i = where[threadIdx.x];
  if (i >= 0) tile[i] = in[i];
  __syncthreads();
  if (i >= 0) out[i] = tile[i];
}

// Stands in for mma.h, built on mma.sync: half, bfloat16 and TF32, in wmma's usual shapes.
#define HL __device__ __forceinline__

// NVIDIA's header asks more of an address than this one needs. The sanitizer holds code to that.
#ifdef HL_SANITIZING
extern "C" __device__ void halolab_matrix(const void* address, size_t pitch, size_t item_size);
#define HL_CHECK(address, pitch) halolab_matrix(address, pitch, sizeof(*address))
#else
#define HL_CHECK(address, pitch)
#endif

namespace nvcuda { namespace wmma {
struct matrix_a; struct matrix_b; struct accumulator;
struct row_major; struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision { struct tf32; }

HL float __float_to_tf32(float value) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return __uint_as_float(bits);
}

namespace hl {
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T> struct Stored { typedef T type; };
template <> struct Stored<precision::tf32> { typedef float type; };
template <class T> struct alignas(2 * sizeof(T)) Pair { T first, second; };
struct Place { int row, col; };

HL int lane() {
  int lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// One mma.sync multiplies a tile 16 tall by one 8 wide. A product only 8 tall is done transposed.
template <int M, int N> struct Tiles {
  static constexpr bool transposed = M == 8;
  static constexpr int down = (transposed ? N : M) / 16, across = (transposed ? M : N) / 8;
};

HL unsigned word(const float* x, int i) { return __float_as_uint(x[i]); }
template <class T> HL unsigned word(const T* x, int i) { return ((const unsigned*)x)[i]; }

#define HL_SUMS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
#define HL_OPERANDS \
  "r"(word(a, 0)), "r"(word(a, 1)), "r"(word(a, 2)), "r"(word(a, 3)), "r"(word(b, 0)), "r"(word(b, 1))
#define HL_HALF_OF_OPERANDS(i) "r"(word(a, 2 * i)), "r"(word(a, 2 * i + 1)), "r"(word(b, i))
#define HL_MMA(shape, types, operands) "mma.sync.aligned." shape ".row.col." types " " operands ";"
#define HL_WIDE "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3}"
HL void multiply(float* d, const float* a, const float* b) {  // in two steps, as NVIDIA's does
  for (int i = 0; i < 2; ++i)
    asm volatile(HL_MMA("m16n8k4", "f32.tf32.tf32.f32", "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3}")
                 : HL_SUMS : HL_HALF_OF_OPERANDS(i));
}
HL void multiply(float* d, const __nv_bfloat16* a, const __nv_bfloat16* b) {
  asm volatile(HL_MMA("m16n8k16", "f32.bf16.bf16.f32", HL_WIDE) : HL_SUMS : HL_OPERANDS);
}
HL void multiply(float* d, const __half* a, const __half* b) {
  asm volatile(HL_MMA("m16n8k16", "f32.f16.f16.f32", HL_WIDE) : HL_SUMS : HL_OPERANDS);
}
HL void multiply(__half* sums, const __half* a, const __half* b) {
  unsigned* d = (unsigned*)sums;
  asm volatile(HL_MMA("m16n8k16", "f16.f16.f16.f16", "{%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1}")
               : "+r"(d[0]), "+r"(d[1]) : HL_OPERANDS);
}
#undef HL_SUMS
#undef HL_OPERANDS
#undef HL_HALF_OF_OPERANDS
#undef HL_MMA
#undef HL_WIDE
}  // namespace hl

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  typedef T element_type;
  typedef typename hl::Stored<T>::type storage_element_type;
  typedef hl::Tiles<M, N> Tiles;
  static constexpr bool is_sum = hl::same<Use, accumulator>;
  static constexpr bool is_tall = hl::same<Use, matrix_a> != Tiles::transposed;
  static constexpr int per_word = 4 / sizeof(storage_element_type);
  static_assert(M * N == 256 && (M == 8 || M == 16 || M == 32) && (K == 16 || (K == 8 && M == 16)),
                "the shapes are 16x16x16, 32x8x16, 8x32x16 and, for tf32, 16x16x8");
  static_assert(hl::same<T, __half> || (is_sum ? hl::same<T, float> : K == 8 ? hl::same<T, precision::tf32> : hl::same<T, __nv_bfloat16>),
                "operands are half, bfloat16 or precision::tf32, and an accumulator is float or half");
  static constexpr int per_tile = is_sum ? 4 : is_tall ? K / 2 : K / 4;
  static constexpr int num_elements = is_sum ? 8 : per_tile * (is_tall ? Tiles::down : Tiles::across);
  static constexpr int num_storage_elements = num_elements;

  alignas(2 * sizeof(storage_element_type)) storage_element_type x[num_elements];

  // Where in the matrix a lane's element i belongs.
  static HL hl::Place place(int i, unsigned lane) {
    const int group = lane / 4, member = lane % 4, tile = i / per_tile;
    if (is_sum) {
      const int down = tile / Tiles::across * 16 + i % 4 / 2 * 8 + group;
      const int across = tile % Tiles::across * 8 + 2 * member + i % 2;
      return Tiles::transposed ? hl::Place{across, down} : hl::Place{down, across};
    }
    const int word = i % per_tile / per_word;
    const int side = is_tall ? tile * 16 + word % 2 * 8 + group : tile * 8 + group;
    const int k = ((is_tall ? word / 2 : word) * 4 + member) * per_word + i % per_word;
    return hl::same<Use, matrix_a> ? hl::Place{side, k} : hl::Place{k, side};
  }
  // Every lane's elements lie as far from its first as lane 0's do, which the compiler can work out.
  static HL int offset(int i, int pitch, bool by_rows, unsigned lane = 0) {
    const hl::Place at = place(i, lane);
    return by_rows ? at.row * pitch + at.col : at.col * pitch + at.row;
  }
  // Whether elements 0 and 1, 2 and 3 and so on are neighbours in memory.
  static HL bool has_pairs(bool by_rows) {
    if (is_sum) return by_rows != Tiles::transposed;
    return per_word == 2 && by_rows == hl::same<Use, matrix_a>;
  }
};

namespace hl {
// As on a GPU. Lane 8 m + r points at row r of the block that pair m lies in.
template <class Fragment, class T> HL void load_by_ldmatrix(Fragment& f, const T* from, unsigned pitch, bool by_rows) {
  __syncwarp();
#pragma unroll
  for (int i = 0; i < Fragment::num_elements; i += 8) {
    unsigned* words = (unsigned*)&f.x[i];
    const unsigned row = __cvta_generic_to_shared(from + Fragment::offset(i + lane() / 8 * 2, pitch, by_rows) + lane() % 8 * pitch);
#define HL_LOAD(form)                                                          \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(row) : "memory")
    if (Fragment::has_pairs(by_rows)) HL_LOAD("");
    else HL_LOAD(".trans");
#undef HL_LOAD
  }
  __syncwarp();
}

template <class Fragment, class T> HL void load(Fragment& f, const T* from, unsigned pitch, bool by_rows) {
  HL_CHECK(from, pitch);
  if constexpr (!Fragment::is_sum && sizeof(T) == 2 && Fragment::num_elements % 8 == 0) {
    if (__nvvm_isspacep_shared(from)) return load_by_ldmatrix(f, from, pitch, by_rows);
  }
  from += Fragment::offset(0, pitch, by_rows, lane());
  __syncwarp();
#pragma unroll
  for (int i = 0; i < Fragment::num_elements; i += 2) {
    const T* first = from + Fragment::offset(i, pitch, by_rows);
    if (Fragment::has_pairs(by_rows)) *(Pair<T>*)&f.x[i] = *(const Pair<T>*)first;
    else f.x[i] = *first, f.x[i + 1] = from[Fragment::offset(i + 1, pitch, by_rows)];
  }
  __syncwarp();
}
}  // namespace hl

template <class Use, int M, int N, int K, class T, class Layout>
HL void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& f, const typename hl::Stored<T>::type* from, unsigned ldm) {
  static_assert(!hl::same<Use, accumulator>, "an accumulator needs mem_row_major or mem_col_major too");
  hl::load(f, from, ldm, hl::same<Layout, row_major>);
}
template <int M, int N, int K, class T>
HL void load_matrix_sync(fragment<accumulator, M, N, K, T>& f, const T* from, unsigned ldm, layout_t layout) {
  hl::load(f, from, ldm, layout == mem_row_major);
}

template <int M, int N, int K, class T>
HL void store_matrix_sync(T* to, const fragment<accumulator, M, N, K, T>& f, unsigned ldm, layout_t layout) {
  const bool by_rows = layout == mem_row_major;
  HL_CHECK(to, ldm);
  to += f.offset(0, ldm, by_rows, hl::lane());
  __syncwarp();
#pragma unroll
  for (int i = 0; i < f.num_elements; i += 2) {
    T* first = to + f.offset(i, ldm, by_rows);
    if (f.has_pairs(by_rows)) *(hl::Pair<T>*)first = *(const hl::Pair<T>*)&f.x[i];
    else *first = f.x[i], to[f.offset(i + 1, ldm, by_rows)] = f.x[i + 1];
  }
  __syncwarp();
}

template <class Fragment>
HL void fill_fragment(Fragment& f, const typename Fragment::storage_element_type& value) {
#pragma unroll
  for (int i = 0; i < Fragment::num_elements; ++i) f.x[i] = value;
}

template <int M, int N, int K, class T, class Sum, class LayoutA, class LayoutB>
HL void mma_sync(fragment<accumulator, M, N, K, Sum>& d, const fragment<matrix_a, M, N, K, T, LayoutA>& a,
                 const fragment<matrix_b, M, N, K, T, LayoutB>& b, const fragment<accumulator, M, N, K, Sum>& c) {
  typedef hl::Tiles<M, N> Tiles;
  const auto *tall = Tiles::transposed ? +b.x : +a.x, *thin = Tiles::transposed ? +a.x : +b.x;
#pragma unroll
  for (int i = 0; i < d.num_elements; ++i) d.x[i] = c.x[i];
#pragma unroll
  for (int tile = 0; tile < 2; ++tile)
    hl::multiply(d.x + 4 * tile, tall + tile / Tiles::across * (K / 2), thin + tile % Tiles::across * (K / 4));
}
}}  // namespace nvcuda::wmma
#undef HL
#undef HL_CHECK

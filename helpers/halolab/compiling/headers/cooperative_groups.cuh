// Stands in for cooperative_groups.h, with its reduce.h and scan.h: blocks, tiles of up to a warp
// and coalesced threads. A grid can count its threads, but cannot make them wait.
#define HL __device__ __forceinline__
namespace cooperative_groups {

namespace hl {
HL unsigned rank_in_block() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
HL unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
HL unsigned lane() { return rank_in_block() % 32; }
HL unsigned tile_lanes(unsigned size) { return ~0u >> (32 - size) << (lane() & ~(size - 1)); }
HL unsigned rank_among(unsigned lanes) { return __popc(lanes & ((1u << lane()) - 1)); }
HL unsigned lane_of_rank(unsigned lanes, unsigned rank) {
  for (unsigned i = 0; i < rank; ++i) lanes &= lanes - 1;
  return __ffs(lanes) - 1;
}

// CUDA shuffles numbers only. Anything else goes a word at a time.
enum Shuffle { from, up, down, across };
template <Shuffle how, class T> HL T shuffle(unsigned lanes, T value, unsigned by, int width) {
  if constexpr (__is_class(T)) {
    int words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
    for (int& word : words) word = shuffle<how>(lanes, word, by, width);
    memcpy(&value, words, sizeof(T));
    return value;
  } else if constexpr (how == from) {
    return T(__shfl_sync(lanes, value, int(by), width));
  } else if constexpr (how == up) {
    return T(__shfl_up_sync(lanes, value, by, width));
  } else if constexpr (how == down) {
    return T(__shfl_down_sync(lanes, value, by, width));
  } else {
    return T(__shfl_xor_sync(lanes, value, int(by), width));
  }
}
}  // namespace hl

// Any group, for code that learns only at run time which kind it has.
class thread_group {
 public:
  HL explicit thread_group(unsigned lanes) : lanes(lanes) {}
  HL unsigned num_threads() const { return lanes ? __popc(lanes) : hl::block_size(); }
  HL unsigned size() const { return num_threads(); }
  HL unsigned thread_rank() const { return lanes ? hl::rank_among(lanes) : hl::rank_in_block(); }
  HL void sync() const {
    if (lanes) __syncwarp(lanes);
    else __syncthreads();
  }
  unsigned lanes;  // those of its warp that belong to it, or none for a whole block
};

class thread_block : public thread_group {
 public:
  HL thread_block() : thread_group(0) {}
  static HL void sync() { __syncthreads(); }
  static HL unsigned thread_rank() { return hl::rank_in_block(); }
  static HL unsigned num_threads() { return hl::block_size(); }
  static HL unsigned size() { return hl::block_size(); }
  static HL dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
  static HL dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
  static HL dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
  static HL dim3 group_dim() { return dim_threads(); }
};

template <unsigned Size, class Parent = void> class thread_block_tile : public thread_group {
  static_assert(Size && Size <= 32 && !(Size & (Size - 1)), "a tile has 1, 2, 4, 8, 16 or 32 threads");
  unsigned index, count;  // among the tiles of its parent
  HL unsigned first_lane() const { return hl::lane() & ~(Size - 1); }

 public:
  HL thread_block_tile(unsigned index, unsigned count)
      : thread_group(hl::tile_lanes(Size)), index(index), count(count) {}
  template <class Other> HL thread_block_tile(const thread_block_tile<Size, Other>& tile)
      : thread_block_tile(tile.meta_group_rank(), tile.meta_group_size()) {}
  static HL constexpr unsigned num_threads() { return Size; }
  static HL constexpr unsigned size() { return Size; }
  static HL unsigned thread_rank() { return hl::rank_in_block() % Size; }
  HL unsigned meta_group_rank() const { return index; }
  HL unsigned meta_group_size() const { return count; }
  HL void sync() const { __syncwarp(lanes); }
  template <class T> HL T shfl(T value, int rank) const { return hl::shuffle<hl::from>(lanes, value, rank, Size); }
  template <class T> HL T shfl_up(T value, unsigned by) const { return hl::shuffle<hl::up>(lanes, value, by, Size); }
  template <class T> HL T shfl_down(T value, unsigned by) const { return hl::shuffle<hl::down>(lanes, value, by, Size); }
  template <class T> HL T shfl_xor(T value, unsigned by) const { return hl::shuffle<hl::across>(lanes, value, by, Size); }
  HL unsigned ballot(int vote) const { return (__ballot_sync(lanes, vote) & lanes) >> first_lane(); }
  HL int any(int vote) const { return ballot(vote) != 0; }
  HL int all(int vote) const { return ballot(!vote) == 0; }
  template <class T> HL unsigned match_any(T value) const {
    return (__match_any_sync(lanes, value) & lanes) >> first_lane();
  }
  template <class T> HL unsigned match_all(T value, int& same) const {
    unsigned everyone = ~0u >> (32 - Size);
    same = match_any(value) == everyone;
    return same ? everyone : 0;
  }
};

class coalesced_group : public thread_group {
 public:
  HL explicit coalesced_group(unsigned lanes) : thread_group(lanes) {}
  HL unsigned meta_group_rank() const { return 0; }
  HL unsigned meta_group_size() const { return 1; }
  HL void sync() const { __syncwarp(lanes); }
  template <class T> HL T shfl(T value, unsigned rank) const {
    return hl::shuffle<hl::from>(lanes, value, hl::lane_of_rank(lanes, rank), 32);
  }
  template <class T> HL T shfl_up(T value, unsigned by) const {
    return shfl(value, thread_rank() >= by ? thread_rank() - by : thread_rank());
  }
  template <class T> HL T shfl_down(T value, unsigned by) const {
    return shfl(value, thread_rank() + by < size() ? thread_rank() + by : thread_rank());
  }
  HL unsigned ballot(int vote) const {
    unsigned by_lane = __ballot_sync(lanes, vote), by_rank = 0;
    for (unsigned rest = lanes, rank = 0; rest; rest &= rest - 1, ++rank)
      by_rank |= (by_lane >> (__ffs(rest) - 1) & 1) << rank;
    return by_rank;
  }
  HL int any(int vote) const { return __any_sync(lanes, vote) != 0; }
  HL int all(int vote) const { return __all_sync(lanes, vote) != 0; }
};

class grid_group {
  typedef unsigned long long Count;

 public:
  static HL Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
  static HL Count block_rank() { return blockIdx.x + Count(gridDim.x) * (blockIdx.y + gridDim.y * blockIdx.z); }
  static HL Count num_threads() { return num_blocks() * hl::block_size(); }
  static HL Count size() { return num_threads(); }
  static HL Count thread_rank() { return block_rank() * hl::block_size() + hl::rank_in_block(); }
  static HL dim3 block_index() { return thread_block::group_index(); }
  static HL dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
  static HL dim3 group_dim() { return dim_blocks(); }
};

HL thread_block this_thread_block() { return thread_block(); }
HL grid_group this_grid() { return grid_group(); }
HL coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
HL thread_block_tile<1> this_thread() { return {hl::rank_in_block(), hl::block_size()}; }
template <unsigned Size, class Parent> HL thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return {parent.thread_rank() / Size, (parent.size() + Size - 1) / Size};
}
HL thread_group tiled_partition(const thread_group& parent, unsigned size) {
  unsigned left = hl::block_size() - hl::rank_in_block() / 32 * 32;  // a last warp may be short
  unsigned rest = parent.lanes ? parent.lanes : left < 32 ? (1u << left) - 1 : ~0u, own = 0;
  unsigned tile = hl::rank_among(rest) / size;
  if (rest == ~0u) return thread_group(hl::tile_lanes(size));
  for (unsigned rank = 0; rest; rest &= rest - 1, ++rank)
    if (rank / size == tile) own |= rest & -rest;
  return thread_group(own);
}

template <class Group> HL auto sync(const Group& group) -> decltype(group.sync()) { group.sync(); }
template <class Group> HL auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> HL auto group_size(const Group& group) { return group.size(); }

template <class T> struct plus { HL T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { HL T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { HL T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { HL T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { HL T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { HL T operator()(T a, T b) const { return a ^ b; } };

template <class Group, class T, class Join = plus<T>>
HL T inclusive_scan(const Group& group, T value, Join join = Join()) {
  for (unsigned by = 1; by < group.size(); by *= 2) {
    T earlier = group.shfl_up(value, by);
    if (group.thread_rank() >= by) value = join(value, earlier);
  }
  return value;
}
template <class Group, class T, class Join = plus<T>>
HL T exclusive_scan(const Group& group, T value, Join join = Join()) {
  T earlier = group.shfl_up(inclusive_scan(group, value, join), 1);
  return group.thread_rank() ? earlier : T();
}
template <unsigned Size, class Parent, class T, class Join>
HL T reduce(const thread_block_tile<Size, Parent>& tile, T value, Join join) {
  for (unsigned by = Size / 2; by; by /= 2) value = join(value, tile.shfl_xor(value, by));
  return value;
}
template <class T, class Join> HL T reduce(const coalesced_group& group, T value, Join join) {
  return group.shfl(inclusive_scan(group, value, join), group.size() - 1);
}

}  // namespace cooperative_groups
#undef HL

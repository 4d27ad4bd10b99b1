/* Cooperative groups: the grid, the block, tiles of a warp, and their collectives. */
#pragma once

__device__ void __kp_sync_grid() __KP_IS("sync_grid");

/* Shuffles a value of any type, a word at a time. */
template <class T, class Shuffle> __KP_INLINE T __kp_shuffle_words(T value, Shuffle shuffle) {
  if constexpr (__is_arithmetic(T)) {
    return shuffle(value);
  } else {
    constexpr unsigned count = sizeof(T) % 4 ? sizeof(T) : sizeof(T) / 4;
    unsigned char bytes[sizeof(T)];
    unsigned words[count];
    for (unsigned at = 0; at < count; at++) {
      words[at] = 0;
      __builtin_memcpy(&words[at], (char *)&value + at * (sizeof(T) / count), sizeof(T) / count);
      words[at] = shuffle(words[at]);
      __builtin_memcpy(bytes + at * (sizeof(T) / count), &words[at], sizeof(T) / count);
    }
    __builtin_memcpy(&value, bytes, sizeof(T));
    return value;
  }
}

namespace cooperative_groups {

/* Any group. Its kind is a constant wherever the call that made it is inlined. */
class thread_group {
protected:
  enum Kind { Lanes, Block, Grid } kind;
  __kp_mask mask;

public:
  __device__ thread_group(Kind kind, __kp_mask mask = 0) : kind(kind), mask(mask) {}
  __device__ void sync() const {
    if (kind == Lanes) __syncwarp(mask);
    else if (kind == Block) __syncthreads();
    else __kp_sync_grid();
  }
  __device__ unsigned long long size() const {
    if (kind == Lanes) return __builtin_popcountll(mask);
    return kind == Block ? __kp_block_size() : __kp_block_size() * blocks();
  }
  __device__ unsigned long long num_threads() const { return size(); }
  __device__ unsigned long long thread_rank() const {
    if (kind == Lanes) return __builtin_popcountll(mask & ((1ull << __kp_lane()) - 1));
    return kind == Block ? __kp_rank() : __kp_block_size() * block() + __kp_rank();
  }
  __device__ __kp_mask __lanes() const { return mask; }
  static __device__ thread_group __tile(unsigned size) { return {Lanes, __tile_mask(size)}; }

protected:
  static __device__ unsigned long long blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static __device__ unsigned long long block() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __device__ __kp_mask __tile_mask(unsigned size) {
    if (size >= warpSize) return __kp_all_lanes;
    return (((__kp_mask)1 << size) - 1) << (__kp_lane() / size * size);
  }
};

struct thread_block : thread_group {
  __device__ thread_block() : thread_group(Block) {}
  static __device__ void sync() { __syncthreads(); }
  static __device__ unsigned size() { return __kp_block_size(); }
  static __device__ unsigned num_threads() { return size(); }
  static __device__ unsigned thread_rank() { return __kp_rank(); }
  static __device__ dim3 group_index() { return blockIdx; }
  static __device__ dim3 thread_index() { return threadIdx; }
  static __device__ dim3 group_dim() { return blockDim; }
  static __device__ dim3 dim_threads() { return blockDim; }
};

struct grid_group : thread_group {
  __device__ grid_group() : thread_group(Grid) {}
  static __device__ void sync() { __kp_sync_grid(); }
  static __device__ bool is_valid() { return true; }
  static __device__ unsigned long long num_blocks() { return blocks(); }
  static __device__ unsigned long long block_rank() { return block(); }
  static __device__ dim3 block_index() { return blockIdx; }
  static __device__ dim3 group_dim() { return gridDim; }
  static __device__ dim3 dim_blocks() { return gridDim; }
};

#define __KP_TILE_SHUFFLE(name, Lane)                                                              \
  template <class T> __device__ T name(T value, Lane lane) const {                                 \
    return __kp_shuffle_words(value,                                                               \
                              [=](auto word) { return __##name##_sync(mask, word, lane, Size); }); \
  }

template <unsigned Size, class Parent = void> class thread_block_tile : public thread_group {
  static_assert(Size <= warpSize, "kernelproof has no model of a tile that is wider than a warp");
  template <unsigned, class> friend class thread_block_tile;
  unsigned rank_in_parent, parent_size;

public:
  __device__ thread_block_tile(unsigned rank, unsigned size)
      : thread_group(Lanes, __tile_mask(Size)), rank_in_parent(rank), parent_size(size) {}
  template <class Other>
  __device__ thread_block_tile(const thread_block_tile<Size, Other> &tile)
      : thread_block_tile(tile.rank_in_parent, tile.parent_size) {}
  __device__ void sync() const { __syncwarp(mask); }
  static __host__ __device__ constexpr unsigned size() { return Size; }
  static __host__ __device__ constexpr unsigned num_threads() { return Size; }
  static __device__ unsigned thread_rank() { return __kp_rank() % Size; }
  __device__ unsigned meta_group_rank() const { return rank_in_parent / Size; }
  __device__ unsigned meta_group_size() const { return (parent_size + Size - 1) / Size; }
  __KP_TILE_SHUFFLE(shfl, int)
  __KP_TILE_SHUFFLE(shfl_up, unsigned)
  __KP_TILE_SHUFFLE(shfl_down, unsigned)
  __KP_TILE_SHUFFLE(shfl_xor, int)
  __device__ int any(int holds) const { return __any_sync(mask, holds); }
  __device__ int all(int holds) const { return __all_sync(mask, holds); }
  __device__ __kp_mask ballot(int holds) const {
    return __ballot_sync(mask, holds) >> (__kp_lane() / Size * Size);
  }
  template <class T> __device__ __kp_mask match_any(T value) const {
    return __match_any_sync(mask, value) >> (__kp_lane() / Size * Size);
  }
  template <class T> __device__ __kp_mask match_all(T value, int &agrees) const {
    return __match_all_sync(mask, value, &agrees) >> (__kp_lane() / Size * Size);
  }
};

/* Any lanes of a warp, ranked in their order. */
struct coalesced_group : thread_group {
  __device__ coalesced_group(__kp_mask lanes = __activemask()) : thread_group(Lanes, lanes) {}
  __device__ int any(int holds) const { return __any_sync(mask, holds); }
  __device__ int all(int holds) const { return __all_sync(mask, holds); }
  __device__ __kp_mask ballot(int holds) const { return __by_rank(__ballot_sync(mask, holds)); }
  template <class T> __device__ __kp_mask match_any(T value) const {
    return __by_rank(__match_any_sync(mask, value));
  }
  template <class T> __device__ T shfl(T value, unsigned rank) const {
    __kp_mask rest = mask;
    for (unsigned skipped = 0; skipped < rank; skipped++) rest &= rest - 1;
    return __kp_shuffle_words(
        value, [=](auto word) { return __shfl_sync(mask, word, __builtin_ctzll(rest)); });
  }
  template <class T> __device__ T shfl_up(T value, unsigned distance) const {
    return shfl(value, thread_rank() - (distance <= thread_rank() ? distance : 0));
  }
  template <class T> __device__ T shfl_down(T value, unsigned distance) const {
    return shfl(value, thread_rank() + (thread_rank() + distance < size() ? distance : 0));
  }

private:
  __device__ __kp_mask __by_rank(__kp_mask lanes) const {
    __kp_mask ranks = 0, bit = 1;
    for (__kp_mask rest = mask; rest != 0; rest &= rest - 1, bit <<= 1)
      ranks |= lanes & rest & -rest ? bit : 0;
    return ranks;
  }
};

__KP_INLINE thread_block this_thread_block() { return {}; }
__KP_INLINE grid_group this_grid() { return {}; }
__KP_INLINE coalesced_group coalesced_threads() { return {}; }
__KP_INLINE thread_block_tile<1> this_thread() { return {__kp_rank(), __kp_block_size()}; }
template <unsigned Size, class Parent>
__KP_INLINE thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
  return {(unsigned)parent.thread_rank(), (unsigned)parent.size()};
}
__KP_INLINE thread_group tiled_partition(const thread_group &, unsigned size) {
  return thread_group::__tile(size);
}
template <class Group, class Label>
__KP_INLINE coalesced_group labeled_partition(const Group &warp, Label label) {
  return __match_any_sync(warp.__lanes(), label);
}
template <class Group> __KP_INLINE coalesced_group binary_partition(const Group &warp, bool side) {
  return labeled_partition(warp, (int)side);
}
template <class Group> __KP_INLINE void sync(const Group &group) { group.sync(); }
template <class Group> __KP_INLINE void synchronize(const Group &group) { group.sync(); }

#define __KP_COMBINER(name, result) \
  template <class T> struct name { __device__ T operator()(T a, T b) const { return result; } };
__KP_COMBINER(plus, a + b) __KP_COMBINER(less, b < a ? b : a) __KP_COMBINER(greater, a < b ? b : a)
__KP_COMBINER(bit_and, a & b) __KP_COMBINER(bit_or, a | b) __KP_COMBINER(bit_xor, a ^ b)

/* The steps are unrolled, so that the kernel gains no loop that its source does not have. */
template <unsigned Step = 1, unsigned Size, class Parent, class T, class Combine>
__KP_INLINE T reduce(const thread_block_tile<Size, Parent> &tile, T value, Combine combine) {
  if constexpr (Step >= Size) return value;
  else
    return reduce<2 * Step>(tile, (T)combine(value, tile.shfl_xor(value, Size / 2 / Step)),
                            combine);
}
template <unsigned Step = 1, unsigned Size, class Parent, class T, class Combine = plus<T>>
__KP_INLINE T inclusive_scan(const thread_block_tile<Size, Parent> &tile, T value,
                             Combine combine = {}) {
  if constexpr (Step >= Size) return value;
  else {
    T before = tile.shfl_up(value, Step);
    return inclusive_scan<2 * Step>(
        tile, tile.thread_rank() < Step ? value : (T)combine(before, value), combine);
  }
}
template <class T, class Combine = plus<T>>
__KP_INLINE T inclusive_scan(const coalesced_group &group, T value, Combine combine = {}) {
  for (unsigned step = 1; step < group.size(); step *= 2) {
    T before = group.shfl_up(value, step);
    if (group.thread_rank() >= step) value = combine(before, value);
  }
  return value;
}
template <class T, class Combine>
__KP_INLINE T reduce(const coalesced_group &group, T value, Combine combine) {
  return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}
template <class Group, class T, class Combine = plus<T>>
__KP_INLINE T exclusive_scan(const Group &tile, T value, Combine combine = {}) {
  T before = tile.shfl_up(inclusive_scan(tile, value, combine), 1);
  return tile.thread_rank() == 0 ? T{} : before;
}

} // namespace cooperative_groups

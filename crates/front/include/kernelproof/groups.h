/* Cooperative groups: the grid, the block, tiles, and any lanes of a warp. */
#pragma once

__device__ void __kp_sync_grid() __KP_IS("sync_grid");
__device__ unsigned __kp_meta_group() __KP_IS("arbitrary.the.rank.of.a.labeled.partition");
__device__ void __kp_wide_tile() __KP_IS("unmodelled.a.tile.that.is.wider.than.a.warp");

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
  enum Kind { Lanes, Tile, WideTile, Block, Grid } kind;
  /* The threads of a group within a warp, or of a wide tile. The mask of a tile at the end of a
   * block also names lanes that do not exist, for which nobody waits. */
  __kp_mask mask;
  unsigned count;

public:
  __device__ thread_group(Kind kind, __kp_mask mask = 0, unsigned count = 0)
      : kind(kind), mask(mask), count(count) {}
  __device__ void sync() const {
    if (kind <= Tile) __syncwarp(mask);
    else if (kind == WideTile) __kp_wide_tile();
    else if (kind == Block) __syncthreads();
    else __kp_sync_grid();
  }
  __device__ unsigned long long size() const {
    if (kind <= WideTile) return count;
    return kind == Block ? __kp_block_size() : __kp_block_size() * blocks();
  }
  __device__ unsigned long long num_threads() const { return size(); }
  __device__ unsigned long long thread_rank() const {
    if (kind <= Tile) return __builtin_popcountll(mask & ((1ull << __kp_lane()) - 1));
    if (kind == WideTile) return __kp_rank() % count;
    return kind == Block ? __kp_rank() : __kp_block_size() * block() + __kp_rank();
  }
  __device__ __kp_mask __lanes() const { return mask; }

  /* This thread's run of `most` consecutive ranks. The last run may be shorter. */
  __device__ thread_group __tile(unsigned most) const {
    if (most == 0 || most > warpSize || (most & (most - 1)) != 0) __builtin_trap();
    unsigned rank = kind == Grid ? __kp_rank() : thread_rank(), first = rank / most * most;
    unsigned threads = min((kind == Grid ? __kp_block_size() : (unsigned)size()) - first, most);
    if (kind > Tile) return {Tile, __tile_mask(most), threads};
    if (kind == Tile) return {Tile, mask & __tile_mask(most), threads};
    __kp_mask from_first = __without_lowest(mask, first);
    return {Lanes, from_first ^ __without_lowest(from_first, threads), threads};
  }

protected:
  static __device__ unsigned long long blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static __device__ unsigned long long block() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __device__ __kp_mask __without_lowest(__kp_mask lanes, unsigned count) {
    for (unsigned skipped = 0; skipped < count; skipped++) lanes &= lanes - 1;
    return lanes;
  }
  static __device__ __kp_mask __tile_mask(unsigned size) {
    if (size >= warpSize) return __kp_all_lanes;
    return (((__kp_mask)1 << size) - 1) << (__kp_lane() / size * size);
  }
};

struct thread_block : thread_group {
  __device__ thread_block() : thread_group(Block) {}
  static __device__ void sync() { __syncthreads(); }
  struct arrival_token {};
  static __device__ arrival_token barrier_arrive() { return {}; }
  static __device__ void barrier_wait(arrival_token) { __syncthreads(); }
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
  static __device__ unsigned long long size() { return __kp_block_size() * blocks(); }
  static __device__ unsigned long long num_threads() { return size(); }
  static __device__ unsigned long long thread_rank() {
    return __kp_block_size() * block() + __kp_rank();
  }
  static __device__ unsigned long long num_blocks() { return blocks(); }
  static __device__ unsigned long long block_rank() { return block(); }
  static __device__ dim3 block_index() { return blockIdx; }
  static __device__ dim3 group_dim() { return gridDim; }
  static __device__ dim3 dim_blocks() { return gridDim; }
};

#define __KP_TILE_SHUFFLE(name, Lane)                                                              \
  template <class T> __device__ T name(T value, Lane lane) const {                                 \
    if (Size > warpSize) return __kp_wide_tile(), value;                                           \
    return __kp_shuffle_words(value,                                                               \
                              [=](auto word) { return __##name##_sync(mask, word, lane, Size); }); \
  }

template <unsigned Size, class Parent = void> class thread_block_tile : public thread_group {
  static_assert(Size > 0 && (Size & (Size - 1)) == 0, "the size of a tile is a power of two");
  template <unsigned, class> friend class thread_block_tile;
  unsigned rank_in_parent, parent_size;

public:
  __device__ thread_block_tile(unsigned rank, unsigned size)
      : thread_group(Size > warpSize ? WideTile : Tile, __tile_mask(Size), Size),
        rank_in_parent(rank), parent_size(size) {}
  template <class Other>
  __device__ thread_block_tile(const thread_block_tile<Size, Other> &tile)
      : thread_block_tile(tile.rank_in_parent, tile.parent_size) {}
  __device__ void sync() const { Size > warpSize ? __kp_wide_tile() : __syncwarp(mask); }
  static __host__ __device__ constexpr unsigned size() { return Size; }
  static __host__ __device__ constexpr unsigned num_threads() { return Size; }
  static __device__ unsigned thread_rank() { return __kp_rank() % Size; }
  __device__ unsigned meta_group_rank() const { return rank_in_parent / Size; }
  __device__ unsigned meta_group_size() const { return (parent_size + Size - 1) / Size; }
  __KP_TILE_SHUFFLE(shfl, int)
  __KP_TILE_SHUFFLE(shfl_up, unsigned)
  __KP_TILE_SHUFFLE(shfl_down, unsigned)
  __KP_TILE_SHUFFLE(shfl_xor, int)
  __device__ int any(int holds) const {
    return Size > warpSize ? (__kp_wide_tile(), 0) : __any_sync(mask, holds);
  }
  __device__ int all(int holds) const {
    return Size > warpSize ? (__kp_wide_tile(), 0) : __all_sync(mask, holds);
  }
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
  __device__ coalesced_group(__kp_mask lanes = __activemask())
      : thread_group(Lanes, lanes, __builtin_popcountll(lanes)) {}
  __device__ coalesced_group(const coalesced_group &parent, unsigned most)
      : thread_group(parent.__tile(most)), rank_in_parent(parent.thread_rank() / most),
        siblings((parent.size() + most - 1) / most) {}
  __device__ unsigned size() const { return count; }
  __device__ unsigned num_threads() const { return count; }
  __device__ unsigned thread_rank() const { return thread_group::thread_rank(); }
  __device__ unsigned meta_group_rank() const { return __meta(rank_in_parent); }
  __device__ unsigned meta_group_size() const { return __meta(siblings); }
  /* The part of `parent` with one label. Its place among the other parts has no model. */
  static __device__ coalesced_group __labeled(__kp_mask lanes) {
    coalesced_group part(lanes);
    part.siblings = 0;
    return part;
  }
  __device__ int any(int holds) const { return __any_sync(mask, holds); }
  __device__ int all(int holds) const { return __all_sync(mask, holds); }
  __device__ __kp_mask ballot(int holds) const { return __by_rank(__ballot_sync(mask, holds)); }
  template <class T> __device__ __kp_mask match_any(T value) const {
    return __by_rank(__match_any_sync(mask, value));
  }
  template <class T> __device__ __kp_mask match_all(T value, int &agrees) const {
    return __by_rank(__match_all_sync(mask, value, &agrees));
  }
  template <class T> __device__ T shfl(T value, unsigned rank) const {
    __kp_mask rest = __without_lowest(mask, count == warpSize ? rank % warpSize : rank);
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
  unsigned rank_in_parent = 0, siblings = 1;

  __device__ unsigned __meta(unsigned value) const { return siblings ? value : __kp_meta_group(); }
  __device__ __kp_mask __by_rank(__kp_mask lanes) const {
    __kp_mask ranks = 0, bit = 1;
    for (__kp_mask rest = mask; rest != 0; rest &= rest - 1, bit <<= 1)
      ranks |= lanes & rest & -rest ? bit : 0;
    return ranks;
  }
};

__KP_INLINE thread_block this_thread_block() { return {}; }
/* The scratch memory of wide tiles. */
template <unsigned MaxBlockSize = 1024> struct block_tile_memory {};
template <unsigned Size> __KP_INLINE thread_block this_thread_block(block_tile_memory<Size> &) {
  return {};
}
__KP_INLINE grid_group this_grid() { return {}; }
__KP_INLINE coalesced_group coalesced_threads() { return {}; }
__KP_INLINE thread_block_tile<1> this_thread() { return {__kp_rank(), __kp_block_size()}; }
template <unsigned Size, class Parent>
__KP_INLINE thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
  return {(unsigned)parent.thread_rank(), (unsigned)parent.size()};
}
__KP_INLINE thread_group tiled_partition(const thread_group &parent, unsigned size) {
  return parent.__tile(size);
}
__KP_INLINE coalesced_group tiled_partition(const coalesced_group &parent, unsigned size) {
  return {parent, size};
}
template <class Group, class Label>
__KP_INLINE coalesced_group labeled_partition(const Group &warp, Label label) {
  if constexpr (__is_pointer(Label)) return labeled_partition(warp, (size_t)label);
  else return coalesced_group::__labeled(__match_any_sync(warp.__lanes(), label));
}
template <class Group> __KP_INLINE coalesced_group binary_partition(const Group &warp, bool side) {
  return labeled_partition(warp, (int)side);
}
template <class Group> __KP_INLINE void sync(const Group &group) { group.sync(); }
template <class Group> __KP_INLINE void synchronize(const Group &group) { group.sync(); }

template <class Group> __KP_INLINE auto thread_rank(const Group &group) { return group.thread_rank(); }
template <class Group> __KP_INLINE auto group_size(const Group &group) { return group.size(); }

} // namespace cooperative_groups

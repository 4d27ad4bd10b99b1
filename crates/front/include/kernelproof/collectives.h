/* The reductions and scans of cooperative groups. */
#pragma once

namespace cooperative_groups {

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

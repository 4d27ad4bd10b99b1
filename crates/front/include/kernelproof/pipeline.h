/* Asynchronous copies: the primitives of one thread, and those of a cooperative group. */
#pragma once

#define __KP_COPY(bytes)                                                               \
  __device__ void __kp_start_copy(__kp_bytes<bytes> *, const void *, size_t read)      \
      __KP_IS("start_copy." #bytes);
template <int> struct __kp_bytes;
__KP_COPY(1) __KP_COPY(2) __KP_COPY(4) __KP_COPY(8) __KP_COPY(16)
__device__ void __pipeline_commit() __KP_IS("commit_copies");
__device__ void __kp_await_copies(unsigned newest) __KP_IS("await_copies");

__KP_INLINE void __pipeline_wait_prior(size_t newest) { __kp_await_copies(newest); }
__KP_INLINE void __pipeline_memcpy_async(void *to, const void *from, size_t bytes,
                                         size_t zeros = 0) {
  if (bytes == 4) __kp_start_copy((__kp_bytes<4> *)to, from, 4 - zeros);
  else if (bytes == 8) __kp_start_copy((__kp_bytes<8> *)to, from, 8 - zeros);
  else if (bytes == 16) __kp_start_copy((__kp_bytes<16> *)to, from, 16 - zeros);
  else __builtin_trap();
}

/* What a size of this type promises of the alignment, as `cuda::aligned_size_t` does. */
template <class Size, class = void> constexpr size_t __kp_promise = 0;
template <class Size>
constexpr size_t __kp_promise<Size, decltype((void)Size::align)> = Size::align;
template <class T> constexpr size_t __kp_alignment = alignof(T);
template <> inline constexpr size_t __kp_alignment<void> = 1;

__device__ void __kp_assume_split() __KP_IS("premise.memcpy_async_split");

/* As in NVIDIA's headers, the threads take turns at pieces as large as the known alignment. */
template <size_t Alignment>
__KP_INLINE void __kp_share_copy(unsigned rank, unsigned threads, void *to, const void *from,
                                 size_t bytes) {
  if (threads != 1) __kp_assume_split();
  constexpr int piece = Alignment < 16 ? Alignment : 16;
  for (int at = rank; at < (int)(bytes / piece); at += (int)threads)
    __kp_start_copy((__kp_bytes<piece> *)((char *)to + (long)at * piece),
                    (const char *)from + (long)at * piece, piece);
  if (size_t rest = bytes % piece; rest != 0)
    for (size_t at = bytes - rest + rank; at < bytes; at += threads)
      __kp_start_copy((__kp_bytes<1> *)((char *)to + at), (const char *)from + at, 1);
}

namespace cooperative_groups {

template <class Group, class T, class Size>
__KP_INLINE void __copy(const Group &group, T *to, const T *from, size_t bytes, Size) {
  constexpr size_t alignment = __kp_promise<Size> ? __kp_promise<Size> : __kp_alignment<T>;
  unsigned rank = group.thread_rank(), threads = group.size();
  /* Below four bytes the addresses decide the size of a piece, so no thread can count on copying
   * the elements of its rank. It takes those of the next. */
  if (alignment < 4) rank = rank + 1 == threads ? 0 : rank + 1;
  __kp_share_copy<alignment>(rank, threads, to, from, bytes);
  __pipeline_commit();
}
template <class Group, class T, class Size>
__KP_INLINE void memcpy_async(const Group &group, T *to, const T *from, Size bytes) {
  __copy(group, to, from, bytes, bytes);
}
template <class Group, class T, class Room, class Count>
__KP_INLINE void memcpy_async(const Group &group, T *to, Room room, const T *from, Count count) {
  size_t least = (size_t)room < (size_t)count ? (size_t)room : (size_t)count;
  __copy(group, to, from, least * sizeof(T), count);
}
template <unsigned Newest, class Group> __KP_INLINE void wait_prior(const Group &group) {
  __kp_await_copies(Newest);
  group.sync();
}
template <class Group> __KP_INLINE void wait(const Group &group) { wait_prior<0>(group); }

} // namespace cooperative_groups

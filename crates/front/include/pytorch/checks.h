/* PyTorch's checks, and its small macros. A failed check ends the path, and its message is not computed. */

#define TORCH_CHECK(condition, ...) if (!(condition)) { __builtin_unreachable(); }
#define TORCH_CHECK_INDEX TORCH_CHECK
#define TORCH_CHECK_TYPE TORCH_CHECK
#define TORCH_CHECK_VALUE TORCH_CHECK
#define TORCH_CHECK_NOT_IMPLEMENTED TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define STD_TORCH_CHECK TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define AT_ERROR(...) do { __builtin_unreachable(); } while (0)
#define C10_THROW_ERROR AT_ERROR
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY(...)
#define TORCH_WARN(...)
#define TORCH_WARN_ONCE(...)
#define RECORD_FUNCTION(...)

/* A message may be streamed into these. */
#define __KP_COMPARE(a, sign, b) while (!((a) sign (b))) (__builtin_unreachable(), std::cerr)
#define TORCH_CHECK_EQ(a, b) __KP_COMPARE(a, ==, b)
#define TORCH_CHECK_NE(a, b) __KP_COMPARE(a, !=, b)
#define TORCH_CHECK_LE(a, b) __KP_COMPARE(a, <=, b)
#define TORCH_CHECK_LT(a, b) __KP_COMPARE(a, <, b)
#define TORCH_CHECK_GE(a, b) __KP_COMPARE(a, >=, b)
#define TORCH_CHECK_GT(a, b) __KP_COMPARE(a, >, b)

#define CUDA_KERNEL_ASSERT(...) if (!(__VA_ARGS__)) { __builtin_trap(); }
#define CUDA_KERNEL_ASSERT_MSG(condition, message) CUDA_KERNEL_ASSERT(condition)
#define CUDA_KERNEL_LOOP_TYPE(i, n, Index)                                     \
  int64_t __kp_index = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;         \
  for (Index i = __kp_index; __kp_index < (n); __kp_index += blockDim.x * gridDim.x, i = __kp_index)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

#define C10_API
#define TORCH_API
#define C10_HOST __host__
#define C10_DEVICE __device__
#define C10_HOST_DEVICE __host__ __device__
#define C10_ALWAYS_INLINE inline
#define C10_RESTRICT __restrict__
#define C10_UNUSED [[maybe_unused]]
#define C10_LIKELY(...) (__VA_ARGS__)
#define C10_UNLIKELY(...) (__VA_ARGS__)
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1 __launch_bounds__
#define C10_LAUNCH_BOUNDS_2 __launch_bounds__
#define C10_CONCATENATE __KP_JOIN

namespace c10 {
struct Error : std::exception {};

template <class T> struct __kp_range {
  T at, last;
  __kp_range begin() const { return *this; }
  __kp_range end() const { return {last, last}; }
  T operator*() const { return at; }
  void operator++() { at++; }
  bool operator!=(__kp_range end) const { return at < end.at; }
};
template <class T> __kp_range<T> irange(T end) { return {0, end}; }
template <class S, class T> __kp_range<T> irange(S start, T end) { return {(T)start, end}; }

template <class T> C10_HOST_DEVICE T ceil_div(T a, T b) { return (a + b - 1) / b; }
template <class T> C10_HOST_DEVICE T round_up(T a, T b) { return ceil_div(a, b) * b; }

inline int64_t maybe_wrap_dim(int64_t dim, int64_t rank) {
  TORCH_CHECK(-rank <= dim && dim < rank);
  return dim < 0 ? dim + rank : dim;
}
} // namespace c10

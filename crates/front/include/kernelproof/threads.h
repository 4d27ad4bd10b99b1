/* A thread's place in the launch, barriers, fences, and what the lanes of a warp do together. */
#pragma once

#define __KP_AXIS(axis, reg)                                           \
  __declspec(property(get = __read_##axis)) unsigned axis;             \
  __KP_INLINE unsigned __read_##axis() { return __nvvm_read_ptx_sreg_##reg##_##axis(); }
#define __KP_COORDINATES(name, reg)                                    \
  struct __kp_##name {                                                 \
    __KP_AXIS(x, reg) __KP_AXIS(y, reg) __KP_AXIS(z, reg)              \
    __device__ operator uint3() const { return {x, y, z}; }            \
    __device__ operator dim3() const { return {x, y, z}; }             \
  };                                                                   \
  extern const __device__ __kp_##name name;
__KP_COORDINATES(threadIdx, tid)
__KP_COORDINATES(blockIdx, ctaid)
__KP_COORDINATES(blockDim, ntid)
__KP_COORDINATES(gridDim, nctaid)

#ifdef __HIPCC__
typedef unsigned long long __kp_mask;
constexpr int warpSize = __AMDGCN_WAVEFRONT_SIZE;
#else
typedef unsigned __kp_mask;
constexpr int warpSize = 32;
#endif
constexpr __kp_mask __kp_all_lanes = ~0ull >> (64 - warpSize);

__device__ unsigned __kp_lane() __KP_IS("get_sub_group_local_id");
__device__ unsigned __kp_rank() __KP_IS("get_local_linear_id");
__device__ unsigned __kp_block_size() __KP_IS("get_local_linear_size");

/* `__syncthreads` is built into clang. */
__KP_INLINE int __syncthreads_count(int holds) { return __nvvm_bar0_popc(holds); }
__KP_INLINE int __syncthreads_and(int holds) { return __nvvm_bar0_and(holds); }
__KP_INLINE int __syncthreads_or(int holds) { return __nvvm_bar0_or(holds); }
__KP_INLINE void __barrier_sync(unsigned name) { asm("bar.sync %0;" ::"r"(name)); }
__KP_INLINE void __barrier_sync_count(unsigned name, unsigned threads) {
  asm("bar.sync %0, %1;" ::"r"(name), "r"(threads));
}
__KP_INLINE void __threadfence_block() { __nvvm_membar_cta(); }
__KP_INLINE void __threadfence() { __nvvm_membar_gl(); }
__KP_INLINE void __threadfence_system() { __nvvm_membar_sys(); }

__device__ void __syncwarp(__kp_mask = __kp_all_lanes) __KP_IS("warp_barrier");
__device__ __kp_mask __activemask() __KP_IS("active_mask");
__device__ int __all_sync(__kp_mask, int) __KP_IS("warp_all");
__device__ int __any_sync(__kp_mask, int) __KP_IS("warp_any");
__device__ __kp_mask __ballot_sync(__kp_mask, int) __KP_IS("warp_ballot");
__KP_INLINE int __uni_sync(__kp_mask mask, int holds) {
  return __all_sync(mask, holds) | !__any_sync(mask, holds);
}
/* The forms without a mask involve whichever lanes happen to run together. */
__KP_INLINE int __all(int holds) { return __all_sync(__activemask(), holds); }
__KP_INLINE int __any(int holds) { return __any_sync(__activemask(), holds); }
__KP_INLINE __kp_mask __ballot(int holds) { return __ballot_sync(__activemask(), holds); }

#define __KP_SHUFFLE(T, name, Lane, mode)                                                      \
  __device__ T name##_sync(__kp_mask, T, Lane, int = warpSize) __KP_IS("shuffle_lanes." mode); \
  __KP_INLINE T name(T value, Lane lane, int width = warpSize) {                               \
    return name##_sync(__activemask(), value, lane, width);                                    \
  }
#define __KP_SHUFFLES(T)                                                                 \
  __KP_SHUFFLE(T, __shfl, int, "idx") __KP_SHUFFLE(T, __shfl_up, unsigned, "up")         \
  __KP_SHUFFLE(T, __shfl_down, unsigned, "down") __KP_SHUFFLE(T, __shfl_xor, int, "bfly")
#define __KP_EXCHANGES(T)                                                                      \
  __KP_SHUFFLES(T)                                                                             \
  __device__ __kp_mask __match_any_sync(__kp_mask, T) __KP_IS("warp_match");                   \
  __KP_INLINE __kp_mask __match_all_sync(__kp_mask mask, T value, int *agrees) {               \
    __kp_mask present = __ballot_sync(mask, 1);                                                \
    *agrees = __match_any_sync(mask, value) == present;                                        \
    return *agrees ? present : 0;                                                              \
  }
__KP_EXCHANGES(int) __KP_EXCHANGES(unsigned) __KP_EXCHANGES(long) __KP_EXCHANGES(unsigned long)
__KP_EXCHANGES(long long)
__KP_EXCHANGES(unsigned long long)
__KP_EXCHANGES(float)
__KP_EXCHANGES(double)

#define __KP_REDUCTION(op)                                                                 \
  __device__ int __reduce_##op##_sync(__kp_mask, int) __KP_IS("warp_reduce_" #op);         \
  __device__ unsigned __reduce_##op##_sync(__kp_mask, unsigned) __KP_IS("warp_reduce_" #op ".u");
__KP_REDUCTION(add) __KP_REDUCTION(min) __KP_REDUCTION(max)
#define __KP_BIT_REDUCTION(name, op) \
  __device__ unsigned name(__kp_mask, unsigned) __KP_IS("warp_reduce_" op);
__KP_BIT_REDUCTION(__reduce_and_sync, "and")
__KP_BIT_REDUCTION(__reduce_or_sync, "or")
__KP_BIT_REDUCTION(__reduce_xor_sync, "xor")

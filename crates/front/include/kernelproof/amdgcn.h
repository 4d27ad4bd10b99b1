/* The built-in functions of AMD's devices. */
#pragma once

__KP_INLINE unsigned __lane_id() { return __kp_lane(); }
__KP_INLINE int __builtin_amdgcn_readlane(int value, int lane) { return __shfl(value, lane); }
__KP_INLINE int __builtin_amdgcn_readfirstlane(int value) {
  return __shfl(value, __builtin_ctzll(__activemask()));
}

/* These two make threads wait, and order no memory: `__syncthreads` is `s_barrier` between two
 * fences. What a program's own fences add to them has no model. */
#ifdef __KP_HAS_OWN_FENCES
__device__ void __kp_fenced_by_hand() __KP_IS("unmodelled.a.bare.barrier.with.separate.fences");
__KP_INLINE void __builtin_amdgcn_s_barrier() { __kp_fenced_by_hand(); }
__KP_INLINE void __builtin_amdgcn_wave_barrier() { __kp_fenced_by_hand(); }
#else
__device__ void __kp_block_barrier(unsigned fences) __KP_IS("barrier");
__device__ void __kp_wave_barrier(unsigned fences) __KP_IS("sub_group_barrier");
__KP_INLINE void __builtin_amdgcn_s_barrier() { __kp_block_barrier(0); }
__KP_INLINE void __builtin_amdgcn_wave_barrier() { __kp_wave_barrier(0); }
#endif

/* The scope is "workgroup", "wavefront", "agent", or "" for the system. */
#define __builtin_amdgcn_fence(order, scope, ...)                                    \
  __kp_atomic_fence(order, (__kp_constant<                                           \
      !__builtin_strncmp(scope, "workgroup", 9)   ? __MEMORY_SCOPE_WRKGRP            \
      : !__builtin_strncmp(scope, "wavefront", 9) ? __MEMORY_SCOPE_WVFRNT            \
      : !__builtin_strncmp(scope, "single", 6)    ? __MEMORY_SCOPE_SINGLE            \
                                                  : __MEMORY_SCOPE_DEVICE>))
template <int Value> constexpr int __kp_constant = Value;

/* Hints to the scheduler. */
__KP_INLINE void __builtin_amdgcn_s_setprio(short) {}
__KP_INLINE void __builtin_amdgcn_s_sleep(int) {}
__KP_INLINE void __builtin_amdgcn_sched_barrier(int) {}
__KP_INLINE void __builtin_amdgcn_sched_group_barrier(int, int, int) {}

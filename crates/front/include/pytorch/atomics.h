/* PyTorch's atomics and loads for its own types. */
#pragma once
#pragma clang system_header

#include "model.h"

__KP_INLINE c10::Half atomicAdd(c10::Half *cell, c10::Half term) { return atomicAdd((__half *)cell, term); }
__KP_INLINE c10::BFloat16 atomicAdd(c10::BFloat16 *cell, c10::BFloat16 term) {
  return atomicAdd((__nv_bfloat16 *)cell, term);
}
__KP_INLINE int64_t atomicAdd(int64_t *cell, int64_t term) { return atomicAdd((unsigned long long *)cell, term); }
template <class T> __device__ T gpuAtomicAdd(T *cell, std::decay_t<T> term) { return atomicAdd(cell, term); }
#define gpuAtomicAddNoReturn gpuAtomicAdd

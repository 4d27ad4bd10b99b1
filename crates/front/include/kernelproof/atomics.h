/* Atomic functions, each for the device, the block and the system. */
#pragma once

#define __KP_SCOPES(T, name, op, ...)                                    \
  __device__ T name(T *, __VA_ARGS__) __KP_IS("atomic_" op);             \
  __device__ T name##_block(T *, __VA_ARGS__) __KP_IS("atomic_" op ".block"); \
  __device__ T name##_system(T *, __VA_ARGS__) __KP_IS("atomic_" op);
#define __KP_NUMBER_ATOMICS(T)           \
  __KP_SCOPES(T, atomicAdd, "add", T)          \
  __KP_SCOPES(T, atomicExch, "xchg", T)
#define __KP_ORDER_ATOMICS(T, sign)            \
  __KP_SCOPES(T, atomicMin, "min" sign, T)     \
  __KP_SCOPES(T, atomicMax, "max" sign, T)     \
  __KP_SCOPES(T, atomicCAS, "cmpxchg", T, T)
#define __KP_BIT_ATOMICS(T)                    \
  __KP_SCOPES(T, atomicAnd, "and", T)          \
  __KP_SCOPES(T, atomicOr, "or", T)            \
  __KP_SCOPES(T, atomicXor, "xor", T)
#define __KP_INTEGER_ATOMICS(T, sign) __KP_ORDER_ATOMICS(T, sign) __KP_BIT_ATOMICS(T)
#define __KP_SUBTRACTION(T) __KP_SCOPES(T, atomicSub, "sub", T)

/* A form that the vendor lacks stays undeclared, since programs define it themselves. */
__KP_NUMBER_ATOMICS(int) __KP_INTEGER_ATOMICS(int, "")
__KP_NUMBER_ATOMICS(unsigned) __KP_INTEGER_ATOMICS(unsigned, ".u")
__KP_NUMBER_ATOMICS(unsigned long long) __KP_INTEGER_ATOMICS(unsigned long long, ".u")
__KP_NUMBER_ATOMICS(float)
__KP_MAP(__KP_SUBTRACTION, int, unsigned)
__KP_SCOPES(long long, atomicMin, "min", long long)
__KP_SCOPES(long long, atomicMax, "max", long long)
__KP_SCOPES(unsigned short, atomicCAS, "cmpxchg", unsigned short, unsigned short)
__KP_SCOPES(unsigned, atomicInc, "wrapinc", unsigned)
__KP_SCOPES(unsigned, atomicDec, "wrapdec", unsigned)

/* Programs for early devices define the addition of doubles, which then is preferred. */
template <class = void> __device__ double atomicAdd(double *, double) __KP_IS("atomic_add");
__device__ double atomicAdd_block(double *, double) __KP_IS("atomic_add.block");
__device__ double atomicAdd_system(double *, double) __KP_IS("atomic_add");

#ifdef __HIPCC__
__KP_NUMBER_ATOMICS(unsigned long) __KP_INTEGER_ATOMICS(unsigned long, ".u")
__KP_MAP(__KP_SUBTRACTION, unsigned long, unsigned long long, float, double)
__KP_ORDER_ATOMICS(float, "")
__KP_ORDER_ATOMICS(double, "")
__KP_SCOPES(double, atomicExch, "xchg", double)
__device__ float unsafeAtomicAdd(float *, float) __KP_IS("atomic_add");
__device__ double unsafeAtomicAdd(double *, double) __KP_IS("atomic_add");
__device__ float safeAtomicAdd(float *, float) __KP_IS("atomic_add");
__device__ double safeAtomicAdd(double *, double) __KP_IS("atomic_add");
__KP_INLINE void atomicAddNoRet(float *cell, float term) { atomicAdd(cell, term); }
#else
__KP_BIT_ATOMICS(long long)

/* Each component is added atomically, and the vector is not. Devices before sm_90 lack these, so
 * a program's own are preferred. */
#define __KP_VECTOR_ADDITION(add)                                                            \
  template <class = void> __KP_INLINE float2 add(float2 *to, float2 a) {                     \
    return {add(&to->x, a.x), add(&to->y, a.y)};                                             \
  }                                                                                          \
  template <class = void> __KP_INLINE float4 add(float4 *to, float4 a) {                     \
    return {add(&to->x, a.x), add(&to->y, a.y), add(&to->z, a.z), add(&to->w, a.w)};         \
  }
__KP_MAP(__KP_VECTOR_ADDITION, atomicAdd, atomicAdd_block, atomicAdd_system)
#endif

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
  __KP_SCOPES(T, atomicSub, "sub", T)          \
  __KP_SCOPES(T, atomicMin, "min" sign, T)     \
  __KP_SCOPES(T, atomicMax, "max" sign, T)     \
  __KP_SCOPES(T, atomicCAS, "cmpxchg", T, T)
#define __KP_INTEGER_ATOMICS(T, sign)          \
  __KP_ORDER_ATOMICS(T, sign)                  \
  __KP_SCOPES(T, atomicAnd, "and", T)          \
  __KP_SCOPES(T, atomicOr, "or", T)            \
  __KP_SCOPES(T, atomicXor, "xor", T)

/* A form that the vendor lacks stays undeclared, since programs define it themselves. */
__KP_NUMBER_ATOMICS(int) __KP_INTEGER_ATOMICS(int, "")
__KP_NUMBER_ATOMICS(unsigned) __KP_INTEGER_ATOMICS(unsigned, ".u")
__KP_NUMBER_ATOMICS(unsigned long long) __KP_INTEGER_ATOMICS(unsigned long long, ".u")
__KP_NUMBER_ATOMICS(float)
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
__KP_ORDER_ATOMICS(float, "")
__KP_ORDER_ATOMICS(double, "")
__KP_SCOPES(double, atomicExch, "xchg", double)
__device__ float unsafeAtomicAdd(float *, float) __KP_IS("atomic_add");
__device__ double unsafeAtomicAdd(double *, double) __KP_IS("atomic_add");
#endif

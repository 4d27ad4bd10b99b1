/* The part of the C library that a device has. The lowering knows its mathematics by name. */
#pragma once

#include <stddef.h>

#define __KP_EACH_UNARY(X)                                                                      \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(ceil) X(cos) X(cosh) X(erf)      \
  X(erfc) X(exp) X(exp10) X(exp2) X(expm1) X(fabs) X(floor) X(j0) X(j1) X(lgamma) X(log)        \
  X(log10) X(log1p) X(log2) X(logb) X(nearbyint) X(rint) X(round) X(sin) X(sinh) X(sqrt) X(tan) \
  X(tanh) X(tgamma) X(trunc) X(y0) X(y1)
#define __KP_EACH_BINARY(X) \
  X(atan2) X(copysign) X(fdim) X(fmax) X(fmin) X(fmod) X(hypot) X(nextafter) X(pow) X(remainder)

#define __KP_UNARY(name) __device__ double name(double); __device__ float name##f(float);
#define __KP_BINARY(name) \
  __device__ double name(double, double); __device__ float name##f(float, float);
#define __KP_OTHERS(T, f)                                                                 \
  __device__ T fma##f(T, T, T);                                                           \
  __device__ T frexp##f(T, int *);                                                        \
  __device__ T ldexp##f(T, int);                                                          \
  __device__ T modf##f(T, T *);                                                           \
  __device__ T remquo##f(T, T, int *);                                                    \
  __device__ int ilogb##f(T);                                                             \
  __KP_INLINE T scalbn##f(T x, int n) { return ldexp##f(x, n); }                          \
  __KP_INLINE T nan##f(const char *) { return __builtin_nan##f(""); }                     \
  __KP_INLINE long lrint##f(T x) { return rint##f(x); }                                   \
  __KP_INLINE long lround##f(T x) { return round##f(x); }                                 \
  __KP_INLINE long long llrint##f(T x) { return rint##f(x); }                             \
  __KP_INLINE long long llround##f(T x) { return round##f(x); }                           \
  __KP_INLINE void sincos##f(T x, T *sine, T *cosine) { *sine = sin##f(x), *cosine = cos##f(x); }

extern "C" {
__KP_EACH_UNARY(__KP_UNARY)
__KP_EACH_BINARY(__KP_BINARY)
__KP_OTHERS(double, )
__KP_OTHERS(float, f)

__device__ int printf(const char *, ...);
__device__ void *malloc(size_t);
__device__ void free(void *);
__device__ long clock() __KP_IS("read_clock");
__KP_INLINE void __assert_fail(const char *, const char *, unsigned, const char *) {
  __builtin_trap();
}
__KP_INLINE void __assertfail(const void *, const void *, unsigned, const void *, size_t) {
  __builtin_trap();
}
__KP_INLINE int abs(int x) { return __builtin_abs(x); }
__KP_INLINE long labs(long x) { return __builtin_labs(x); }
__KP_INLINE long long llabs(long long x) { return __builtin_llabs(x); }
__KP_INLINE void *memcpy(void *to, const void *from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
__KP_INLINE void *memset(void *to, int byte, size_t bytes) {
  return __builtin_memset(to, byte, bytes);
}
}

/* The C++ library's own overloads of these are not `constexpr`, which leaves them to the host. */
__KP_INLINE long abs(long x) { return labs(x); }
__KP_INLINE long long abs(long long x) { return llabs(x); }
__KP_INLINE float frexp(float x, int *exponent) { return frexpf(x, exponent); }
__KP_INLINE float modf(float x, float *whole) { return modff(x, whole); }
__KP_INLINE float remquo(float x, float y, int *quotient) { return remquof(x, y, quotient); }

/* The standard headers come last, so that `std` takes in the overloads above too. */
/* Those for 32 bits are often not installed, and device code can do without them. */
#if __SIZEOF_POINTER__ == 8 || __has_include(<gnu/stubs-32.h>)
#define __KP_HAS_LIBC 1
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <new>
#endif
#include <assert.h>

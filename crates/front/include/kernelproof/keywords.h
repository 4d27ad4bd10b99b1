/* The keywords of CUDA and HIP, and the macros that our other headers are written with. */
#pragma once

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device, section("managed")))
#define __grid_constant__
#ifdef __CUDA_ARCH__
#define __cluster_dims__(...) __VA_OPT__(__attribute__((annotate("kp.cluster_dims", __VA_ARGS__))))
#else
#define __cluster_dims__(...)
#endif
#define __maxnreg__(...)
#define __inline_hint__
#define __nv_pure__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __KP_BOTH static inline __host__ __device__
#define __KP_JOIN(a, b) __KP_PASTE(a, b)
#define __KP_PASTE(a, b) a##b

/* Clang needs no wrapper to pass a lambda to a kernel, so none is an extended lambda. */
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

#ifdef __HIPCC__
#define __KP_API(name) hip##name
#else
#define __KP_API(name) cuda##name
#endif

/* Applies the macro `X` to each of up to 32 names. */
#define __KP_MAP(X, ...) \
  __KP_MAP_32(X, __VA_ARGS__, , , , , , , , , , , , , , , , , , , , , , , , , , , , , , , , )
#define __KP_MAP_32(X, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...) \
  __KP_MAP_16(X, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p) __KP_MAP_16(X, __VA_ARGS__)
#define __KP_MAP_16(X, a, b, c, d, e, f, g, h, ...) \
  __KP_MAP_8(X, a, b, c, d, e, f, g, h)             \
  __KP_MAP_8(X, __VA_ARGS__)
#define __KP_MAP_8(X, a, b, c, d, e, f, g, h, ...)                                       \
  __KP_IF(X, a) __KP_IF(X, b) __KP_IF(X, c) __KP_IF(X, d) __KP_IF(X, e) __KP_IF(X, f)    \
  __KP_IF(X, g) __KP_IF(X, h)
#define __KP_IF(X, ...) __VA_OPT__(X(__VA_ARGS__))

/* The families of vector types, each with the type of its components. */
#define __KP_EACH_ELEMENT(X)                                                                   \
  X(char, signed char) X(uchar, unsigned char) X(short, short) X(ushort, unsigned short)       \
  X(int, int) X(uint, unsigned) X(long, long) X(ulong, unsigned long) X(longlong, long long)   \
  X(ulonglong, unsigned long long) X(float, float) X(double, double)

/* The vector types: plain structs, each aligned to its size unless it has three components. */
#pragma once

/* CUDA aligns none to more than 16 bytes. */
#ifdef __HIPCC__
#define __KP_QUAD_ALIGNMENT(T) 4 * sizeof(T)
#else
#define __KP_QUAD_ALIGNMENT(T) sizeof(T) < 4 ? 4 * sizeof(T) : 16
#endif

#define __KP_VECTORS(name, T)                                                                  \
  struct name##1 { T x; };                                                                     \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                         \
  struct name##3 { T x, y, z; };                                                               \
  struct __align__(__KP_QUAD_ALIGNMENT(T)) name##4 { T x, y, z, w; };                          \
  __KP_BOTH constexpr name##1 make_##name##1(T x) { return {x}; }                              \
  __KP_BOTH constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                      \
  __KP_BOTH constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }              \
  __KP_BOTH constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__KP_EACH_ELEMENT(__KP_VECTORS)

struct dim3 {
  unsigned x, y, z;
  __host__ __device__ constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1)
      : x(x), y(y), z(z) {}
  __host__ __device__ constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  __host__ __device__ constexpr operator uint3() const { return {x, y, z}; }
};

#ifdef __HIPCC__
#include "vector_operators.h"
#endif

/* What CUDA sources written for GPUVerify use without including it: the vector arithmetic of
 * NVIDIA's samples. It takes names that programs use for their own ends, so it is only brought in
 * for a source that does not compile without it. */
#pragma once
#pragma clang system_header

#include "cuda.h"
#include "vector_operators.h"
#include <math_constants.h>

typedef unsigned char uchar;

#define __KP_COPIED(c, T) (T) a.c
#define __KP_REPEATED(c, T) a
#define __KP_APPLIED(c, function) function(a.c)
#define __KP_APPLIED_TO_BOTH(c, function) function(a.c, b.c)
#define __KP_MAKERS(V, T, each) \
  __KP_OVERLOAD V make_##V(T a) { return {each(__KP_REPEATED, T)}; }
#define __KP_FAMILY(name, T, other, another)                                              \
  __KP_EACH_WIDTH(__KP_MAKERS, name, T)                                                   \
  __KP_OVERLOAD name##2 make_##name##2(name##3 a) { return {a.x, a.y}; }                  \
  __KP_OVERLOAD name##3 make_##name##3(name##4 a) { return {a.x, a.y, a.z}; }             \
  __KP_OVERLOAD name##3 make_##name##3(name##2 a, T z = 0) { return {a.x, a.y, z}; }      \
  __KP_OVERLOAD name##4 make_##name##4(name##3 a, T w = 0) { return {a.x, a.y, a.z, w}; } \
  __KP_CASTS(name, T, other)                                                              \
  __KP_CASTS(name, T, another)                                                            \
  __KP_OVERLOAD T clamp(T x, T low, T high) { return max(low, min(x, high)); }            \
  __KP_OVERLOAD T dot(name##2 a, name##2 b) { return a.x * b.x + a.y * b.y; }             \
  __KP_OVERLOAD T dot(name##3 a, name##3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; } \
  __KP_OVERLOAD T dot(name##4 a, name##4 b) {                                             \
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;                                 \
  }                                                                                       \
  __KP_EACH_WIDTH(__KP_ORDERED, name, T)
#define __KP_CASTS(name, T, from)                                                               \
  __KP_OVERLOAD name##2 make_##name##2(from##2 a) { return {__KP_EACH_2(__KP_COPIED, T)}; }     \
  __KP_OVERLOAD name##3 make_##name##3(from##3 a) { return {__KP_EACH_3(__KP_COPIED, T)}; }     \
  __KP_OVERLOAD name##4 make_##name##4(from##4 a) { return {__KP_EACH_4(__KP_COPIED, T)}; }
#define __KP_ORDERED(V, T, each)                                                                \
  __KP_OVERLOAD V min(V a, V b) { return {each(__KP_APPLIED_TO_BOTH, min)}; }                   \
  __KP_OVERLOAD V max(V a, V b) { return {each(__KP_APPLIED_TO_BOTH, max)}; }                   \
  __KP_OVERLOAD V clamp(V x, V low, V high) { return max(low, min(x, high)); }                  \
  __KP_OVERLOAD V clamp(V x, T low, T high) { return clamp(x, make_##V(low), make_##V(high)); }
__KP_FAMILY(int, int, uint, float)
__KP_FAMILY(uint, unsigned, int, float)
__KP_FAMILY(float, float, int, uint)

__KP_OVERLOAD float lerp(float a, float b, float share) { return a + share * (b - a); }
__KP_OVERLOAD float saturate(float x) { return clamp(x, 0.0f, 1.0f); }
__KP_OVERLOAD float fracf(float x) { return x - floorf(x); }
#define __KP_GEOMETRY(V, T, each)                                                       \
  __KP_OVERLOAD V fminf(V a, V b) { return min(a, b); }                                 \
  __KP_OVERLOAD V fmaxf(V a, V b) { return max(a, b); }                                 \
  __KP_OVERLOAD V fabs(V a) { return {each(__KP_APPLIED, fabsf)}; }                     \
  __KP_OVERLOAD V floorf(V a) { return {each(__KP_APPLIED, floorf)}; }                  \
  __KP_OVERLOAD V fracf(V a) { return a - floorf(a); }                                  \
  __KP_OVERLOAD V lerp(V a, V b, T share) { return a + share * (b - a); }               \
  __KP_OVERLOAD T length(V a) { return sqrtf(dot(a, a)); }                              \
  __KP_OVERLOAD V normalize(V a) { return a / length(a); }
__KP_EACH_WIDTH(__KP_GEOMETRY, float, float)
__KP_OVERLOAD float3 reflect(float3 ray, float3 normal) {
  return ray - 2 * dot(normal, ray) * normal;
}
__KP_OVERLOAD float3 cross(float3 a, float3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

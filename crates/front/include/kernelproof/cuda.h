/* What precedes every CUDA and HIP source, in place of the vendor's runtime header. */
#pragma once
#pragma clang system_header

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __grid_constant__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __KP_BOTH static inline __host__ __device__
#define __KP_JOIN(a, b) __KP_PASTE(a, b)
#define __KP_PASTE(a, b) a##b

#ifndef __HIPCC__
#define __CUDACC__ 1
#define CUDA_VERSION 12060
#define CUDART_VERSION 12060
#endif

#include "annotations.h"
/* The standard headers must find the device's overloads already declared. */
#include "libc.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Each of these builds on those before it. */
#include "vectors.h"
#include "threads.h"
#include "math.h"
#include "intrinsics.h"
#include "atomics.h"
#include "groups.h"
#include "random.h"
#include "runtime.h"
#include "textures.h"

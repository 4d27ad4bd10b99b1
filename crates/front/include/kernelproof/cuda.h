/* What precedes every CUDA and HIP source, in place of the vendor's runtime header. */
#pragma once
#pragma clang system_header

#include "keywords.h"

#ifdef __HIPCC__
#include "hip_macros.h"
#else
#define __CUDACC__ 1
#define CUDART_VERSION __KP_CUDA_RELEASE
#define __CUDART_API_VERSION CUDART_VERSION
#include "release.h"

/* The include guards of what nvcc includes unasked. Helper headers test them. */
#define __CHANNEL_DESCRIPTOR_H__
#define __CUDA_RUNTIME_API_H__
#define __CUDA_RUNTIME_H__
#define __DEVICE_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__
#define __DEVICE_TYPES_H__
#define __DRIVER_FUNCTIONS_H__
#define __DRIVER_TYPES_H__
#define __HOST_DEFINES_H__
#define __MATH_FUNCTIONS_H__
#define __SURFACE_TYPES_H__
#define __TEXTURE_TYPES_H__
#define __VECTOR_FUNCTIONS_H__
#define __VECTOR_TYPES_H__
#endif

#include "annotations.h"
#include "libc.h"

/* Each of these builds on those before it. */
#include "vectors.h"
#include "runtime.h"
#include "device.h"

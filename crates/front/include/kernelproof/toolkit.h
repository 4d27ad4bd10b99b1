/* What precedes a CUDA source when the user names a toolkit. Types, the host's API and libraries
 * are the toolkit's. The device's built-in functions stay ours, since the toolkit only declares
 * them for a compiler that knows what they do. */
#pragma once
#pragma clang system_header

#define __KP_TOOLKIT
#include "keywords.h"
#include "annotations.h"
#include "libc.h"

/* Read without `__CUDACC__`, the first of these leaves our keywords alone. */
#include <builtin_types.h>
#define __CUDACC__ 1
/* The include guards of the toolkit's device functions, and of its check of the host compiler. */
#define __COMMON_FUNCTIONS_H__
#define __DEVICE_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__
#define __HOST_CONFIG_H__
#define __MATH_FUNCTIONS_H__
#include <cuda_runtime.h>
#include "release.h"
#include "device.h"

extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = 0);

/* These take a struct whose layout, or way of being passed, would otherwise have to be known. */
#ifdef __KP_NATIVE
#include "native.h"
#undef cudaGetDeviceProperties
#define cudaGetDeviceProperties __kp_properties<cudaError_t>
#define cudaMalloc3D(...) __kp_forward<cudaError_t>("cudaMalloc3D", __VA_ARGS__)
#define cudaMalloc3DArray(...) __kp_forward<cudaError_t>("cudaMalloc3DArray", __VA_ARGS__)
#define cudaMemset3D(...) __kp_forward<cudaError_t>("cudaMemset3D", __VA_ARGS__)
#define cudaMemset3DAsync(...) __kp_forward<cudaError_t>("cudaMemset3DAsync", __VA_ARGS__)
#endif

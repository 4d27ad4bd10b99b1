/* What precedes every OpenCL C source, after clang's own declarations. */
#pragma once
#pragma clang system_header

/* OpenCL C 1.1 has no `static` of its own. */
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable

#include "annotations.h"

#ifdef __KP_CLAIMS_OPENCL_1_2
#undef __OPENCL_C_VERSION__
#define __OPENCL_C_VERSION__ 120
#endif
/* The version of the device, which is not that of the language. */
#define __OPENCL_VERSION__ 300
#define cl_intel_required_subgroup_size 1

/* AMD's 32-bit atomic counters (cl_ext_atomic_counters_32). */
typedef volatile __global unsigned int *counter32_t;

/* A function, so that a program may define a macro or a function of its own by this name. */
__KP_DEVICE void assert(bool) __KP_IS("assert");

/* What precedes every OpenCL C source, after clang's own declarations. */
#pragma once
#pragma clang system_header

/* OpenCL C 1.1 has no `static` of its own. */
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable

#include "annotations.h"

#define __OPENCL_VERSION__ 300

/* AMD's 32-bit atomic counters (cl_ext_atomic_counters_32). */
typedef volatile __global unsigned int *counter32_t;

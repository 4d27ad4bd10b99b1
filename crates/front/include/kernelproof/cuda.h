/* What precedes every CUDA and HIP source, in place of the vendor's runtime header. */
#pragma once
#pragma clang system_header

#include "keywords.h"

#ifndef __HIPCC__
#define __CUDACC__ 1
#define CUDA_VERSION __KP_CUDA_RELEASE
#define CUDART_VERSION __KP_CUDA_RELEASE
#include "release.h"
#endif

#include "annotations.h"
#include "libc.h"

/* Each of these builds on those before it. */
#include "vectors.h"
#include "threads.h"
#include "math.h"
#include "intrinsics.h"
#include "atomics.h"
#include "ordered.h"
#include "groups.h"
#include "pipeline.h"
#include "random.h"
#include "runtime.h"
#include "textures.h"

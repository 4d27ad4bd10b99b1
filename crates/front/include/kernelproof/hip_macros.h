/* The macros of HIP's runtime header, as in ROCm 6.2. */
#pragma once

#define HIP_INCLUDE_HIP_HIP_RUNTIME_H
#define HIP_INCLUDE_HIP_HIP_RUNTIME_API_H
#define HIP_VERSION_MAJOR 6
#define HIP_VERSION_MINOR 2
#define HIP_VERSION_PATCH 0
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000 + HIP_VERSION_PATCH)

#ifdef __HIP_DEVICE_COMPILE__
#define __KP_ON_DEVICE 1
#else
#define __KP_ON_DEVICE 0
#endif
#define __HIP_ARCH_HAS_GLOBAL_INT32_ATOMICS__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_GLOBAL_FLOAT_ATOMIC_EXCH__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_SHARED_INT32_ATOMICS__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_SHARED_FLOAT_ATOMIC_EXCH__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_FLOAT_ATOMIC_ADD__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_GLOBAL_INT64_ATOMICS__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_SHARED_INT64_ATOMICS__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_DOUBLES__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_VOTE__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_BALLOT__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_SHUFFLE__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_THREAD_FENCE_SYSTEM__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_3DGRID__ __KP_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_FUNNEL_SHIFT__ 0
#define __HIP_ARCH_HAS_SYNC_THREAD_EXT__ 0
#define __HIP_ARCH_HAS_SURFACE_FUNCS__ 0
#define __HIP_ARCH_HAS_DYNAMIC_PARALLEL__ 0

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

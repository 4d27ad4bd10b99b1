/* The host's runtime API. Most functions take any arguments. Those whose arguments must be converted
 * for `verify` to follow them have their real parameters. */
#pragma once

#include "errors.h"

#define __KP_ENUMERATOR(name) __KP_API(name),
#define __KP_ENUM(name, ...) enum __KP_API(name) { __KP_MAP(__KP_ENUMERATOR, __VA_ARGS__) };
#ifdef __KP_NATIVE
#include "native.h"
#define __KP_FUNCTION(name) __KP_FORWARD(__KP_API(Error_t), __KP_API(name))
template <class T, class Number> __KP_API(Error_t) __KP_API(GetDeviceProperties)(T *all, Number device) {
  return __kp_properties<__KP_API(Error_t)>(all, device);
}
#else
#define __KP_FUNCTION(name) __KP_API(Error_t) __KP_API(name)(...);
#endif
#define __KP_HANDLE(name) typedef struct __kp_##name *__KP_API(name##_t);

__KP_ENUM(MemcpyKind, MemcpyHostToHost, MemcpyHostToDevice, MemcpyDeviceToHost,
          MemcpyDeviceToDevice, MemcpyDefault)
__KP_ENUM(Flag, StreamDefault = 0, StreamNonBlocking, EventDefault = 0, EventBlockingSync,
          EventDisableTiming, EventInterprocess = 4, HostMallocDefault = 0, HostAllocDefault = 0,
          HostAllocPortable, HostAllocMapped, HostAllocWriteCombined = 4, HostRegisterDefault = 0,
          HostRegisterPortable, HostRegisterMapped, HostRegisterReadOnly = 8, MemAttachGlobal = 1,
          MemAttachHost, MemAttachSingle = 4, DeviceScheduleAuto = 0, DeviceScheduleSpin,
          DeviceScheduleYield, DeviceScheduleBlockingSync = 4, DeviceMapHost = 8,
          DeviceLmemResizeToMax = 16, ArrayDefault = 0, ArrayLayered, ArraySurfaceLoadStore,
          ArrayCubemap = 4, IpcMemLazyEnablePeerAccess = 1, CpuDeviceId = -1, InvalidDeviceId = -2)
__KP_ENUM(MemoryAdvise, MemAdviseSetReadMostly = 1, MemAdviseUnsetReadMostly,
          MemAdviseSetPreferredLocation, MemAdviseUnsetPreferredLocation, MemAdviseSetAccessedBy,
          MemAdviseUnsetAccessedBy)
__KP_ENUM(Limit, LimitStackSize, LimitPrintfFifoSize, LimitMallocHeapSize, LimitDevRuntimeSyncDepth,
          LimitDevRuntimePendingLaunchCount, LimitMaxL2FetchGranularity, LimitPersistingL2CacheSize)
__KP_ENUM(MemoryType, MemoryTypeUnregistered, MemoryTypeHost, MemoryTypeDevice, MemoryTypeManaged)
__KP_ENUM(MemPoolAttr, MemPoolAttrReleaseThreshold = 4)
__KP_ENUM(FuncAttribute, FuncAttributeMaxDynamicSharedMemorySize = 8,
          FuncAttributePreferredSharedMemoryCarveout, FuncAttributeNonPortableClusterSizeAllowed = 14)
__KP_ENUM(SharedCarveout, SharedmemCarveoutDefault, SharedmemCarveoutMaxShared, SharedmemCarveoutMaxL1)
__KP_ENUM(LaunchAttributeID, LaunchAttributeIgnore, LaunchAttributeCooperative = 2,
          LaunchAttributeClusterDimension = 4, LaunchAttributeProgrammaticStreamSerialization = 6,
          LaunchAttributePriority = 8)
__KP_ENUM(FuncCache, FuncCachePreferNone, FuncCachePreferShared, FuncCachePreferL1,
          FuncCachePreferEqual)
__KP_ENUM(DeviceAttr, DevAttrMaxThreadsPerBlock = 1, DevAttrMaxBlockDimX, DevAttrMaxBlockDimY,
          DevAttrMaxBlockDimZ, DevAttrMaxGridDimX, DevAttrMaxGridDimY, DevAttrMaxGridDimZ,
          DevAttrMaxSharedMemoryPerBlock, DevAttrWarpSize = 10, DeviceAttributeWarpSize = 10,
          DevAttrMaxRegistersPerBlock = 12, DevAttrClockRate, DevAttrMultiProcessorCount = 16,
          DeviceAttributeMultiprocessorCount = 16, DevAttrIntegrated = 18, DevAttrCanMapHostMemory,
          DevAttrComputeMode, DevAttrMemoryClockRate = 36, DevAttrGlobalMemoryBusWidth,
          DevAttrL2CacheSize, DevAttrMaxThreadsPerMultiProcessor, DevAttrComputeCapabilityMajor = 75,
          DevAttrComputeCapabilityMinor, DevAttrMaxSharedMemoryPerMultiprocessor = 81,
          DevAttrManagedMemory = 83, DevAttrConcurrentManagedAccess = 89,
          DevAttrCooperativeLaunch = 95, DevAttrMaxSharedMemoryPerBlockOptin = 97,
          DevAttrMaxBlocksPerMultiprocessor = 106, DevAttrMemoryPoolsSupported = 115)
__KP_ENUM(ComputeMode, ComputeModeDefault, ComputeModeExclusive, ComputeModeProhibited)
__KP_ENUM(SharedMemConfig, SharedMemBankSizeDefault, SharedMemBankSizeFourByte,
          SharedMemBankSizeEightByte)
__KP_ENUM(AccessProperty, AccessPropertyNormal, AccessPropertyStreaming, AccessPropertyPersisting)
__KP_ENUM(StreamCaptureStatus, StreamCaptureStatusNone, StreamCaptureStatusActive)
__KP_ENUM(StreamCaptureMode, StreamCaptureModeGlobal, StreamCaptureModeThreadLocal,
          StreamCaptureModeRelaxed)
__KP_ENUM(TextureReadMode, ReadModeElementType, ReadModeNormalizedFloat)
__KP_ENUM(TextureFilterMode, FilterModePoint, FilterModeLinear)
__KP_ENUM(TextureAddressMode, AddressModeWrap, AddressModeClamp, AddressModeMirror,
          AddressModeBorder)
__KP_ENUM(SurfaceBoundaryMode, BoundaryModeZero, BoundaryModeClamp, BoundaryModeTrap)
__KP_ENUM(ChannelFormatKind, ChannelFormatKindSigned, ChannelFormatKindUnsigned,
          ChannelFormatKindFloat)
__KP_ENUM(ResourceType, ResourceTypeArray, ResourceTypeMipmappedArray, ResourceTypeLinear,
          ResourceTypePitch2D)
enum __KP_API(TextureType) {
  __KP_API(TextureType1D) = 1, __KP_API(TextureType2D), __KP_API(TextureType3D),
  __KP_API(TextureTypeCubemap) = 0x0c, __KP_API(TextureType1DLayered) = 0xf1,
  __KP_API(TextureType2DLayered), __KP_API(TextureTypeCubemapLayered) = 0xfc,
  __KP_API(SurfaceType1D) = 1, __KP_API(SurfaceType2D), __KP_API(SurfaceType3D),
};

typedef struct CUstream_st *__KP_API(Stream_t);
typedef struct CUevent_st *__KP_API(Event_t);
__KP_MAP(__KP_HANDLE, Graph, GraphExec, GraphNode, MemPool)
typedef struct __KP_API(Array) *__KP_API(Array_t);
typedef unsigned long long __KP_API(TextureObject_t), __KP_API(SurfaceObject_t);
static const __KP_API(Stream_t) __KP_API(StreamLegacy) = (__KP_API(Stream_t))1,
                                __KP_API(StreamPerThread) = (__KP_API(Stream_t))2;

struct __KP_API(DeviceProp) {
  char name[256], gcnArchName[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerBlockOptin,
      sharedMemPerMultiprocessor, memPitch, textureAlignment;
  int major, minor, multiProcessorCount, warpSize, regsPerBlock, regsPerMultiprocessor,
      maxThreadsPerBlock, maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor, maxThreadsDim[3],
      maxGridSize[3], clockRate, memoryClockRate, memoryBusWidth, l2CacheSize, integrated,
      canMapHostMemory, computeMode, concurrentKernels, cooperativeLaunch, managedMemory,
      unifiedAddressing, asyncEngineCount, ECCEnabled, pciBusID, pciDeviceID, pciDomainID,
      deviceOverlap, kernelExecTimeoutEnabled, concurrentManagedAccess, streamPrioritiesSupported;
};
struct __KP_API(PointerAttributes) {
  __KP_API(MemoryType) type;
  int device;
  void *devicePointer, *hostPointer;
};
struct __KP_API(IpcMemHandle_t) { char reserved[64]; };
struct __KP_API(FuncAttributes) {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA, maxDynamicSharedSizeBytes;
};
struct __KP_API(LaunchAttribute) {
  __KP_API(LaunchAttributeID) id;
  union alignas(8) {
    char pad[64];
    int cooperative, priority, programmaticStreamSerializationAllowed;
    struct { unsigned x, y, z; } clusterDim;
  } val;
};
struct __KP_API(LaunchConfig_t) {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  __KP_API(Stream_t) stream;
  __KP_API(LaunchAttribute) *attrs;
  unsigned numAttrs;
};
struct __KP_API(GraphExecUpdateResultInfo) { int result; };
struct __KP_API(Extent) { size_t width, height, depth; };
struct __KP_API(Pos) { size_t x, y, z; };
struct __KP_API(PitchedPtr) { void *ptr; size_t pitch, xsize, ysize; };
#define __KP_MAKE(name) inline __KP_API(name) __KP_JOIN(make_, __KP_API(name))
__KP_MAKE(Extent)(size_t width, size_t height, size_t depth) { return {width, height, depth}; }
__KP_MAKE(Pos)(size_t x, size_t y, size_t z) { return {x, y, z}; }
__KP_MAKE(PitchedPtr)(void *ptr, size_t pitch, size_t x, size_t y) { return {ptr, pitch, x, y}; }
struct __KP_API(Memcpy3DParms) {
  __KP_API(Array_t) srcArray;
  __KP_API(Pos) srcPos;
  __KP_API(PitchedPtr) srcPtr;
  __KP_API(Array_t) dstArray;
  __KP_API(Pos) dstPos;
  __KP_API(PitchedPtr) dstPtr;
  __KP_API(Extent) extent;
  __KP_API(MemcpyKind) kind;
};
struct __KP_API(ChannelFormatDesc) { int x, y, z, w; __KP_API(ChannelFormatKind) f; };
struct __KP_API(TextureDesc) {
  __KP_API(TextureAddressMode) addressMode[3];
  __KP_API(TextureFilterMode) filterMode;
  __KP_API(TextureReadMode) readMode;
  int sRGB;
  float borderColor[4];
  int normalizedCoords;
};
struct __KP_API(ResourceDesc) {
  __KP_API(ResourceType) resType;
  union {
    struct { __KP_API(Array_t) array; } array;
    struct {
      void *devPtr;
      __KP_API(ChannelFormatDesc) desc;
      union { size_t sizeInBytes, width; };
      size_t height, pitchInBytes;
    } linear, pitch2D;
  } res;
};

__KP_MAP(__KP_FUNCTION, Malloc, MallocHost, MallocManaged, MallocPitch, MallocArray, MallocAsync,
         Malloc3D, HostAlloc, HostMalloc, HostRegister, HostUnregister, HostGetDevicePointer,
         MemGetInfo, MemPrefetchAsync, MemAdvise)
__KP_MAP(__KP_FUNCTION, Free, FreeHost, FreeArray, FreeAsync, HostFree, Memset, MemsetAsync,
         Memset2D, Memset2DAsync, Memset3D, Memset3DAsync, Memcpy3DAsync)
__KP_MAP(__KP_FUNCTION, Memcpy, MemcpyAsync, Memcpy2D, Memcpy2DAsync, Memcpy3D, MemcpyPeer,
         MemcpyPeerAsync, MemcpyToArray, Memcpy2DToArray)
__KP_MAP(__KP_FUNCTION, GetDevice, SetDevice, GetDeviceCount, GetDeviceProperties, SetDeviceFlags,
         DeviceGetAttribute, DeviceSynchronize, ThreadSynchronize, DeviceReset, DeviceSetLimit,
         DeviceSetCacheConfig, DeviceCanAccessPeer, DeviceEnablePeerAccess, DeviceDisablePeerAccess,
         DriverGetVersion, RuntimeGetVersion)
__KP_MAP(__KP_FUNCTION, StreamCreate, StreamCreateWithFlags, StreamCreateWithPriority,
         StreamDestroy, StreamSynchronize, StreamQuery, StreamWaitEvent, StreamIsCapturing,
         StreamBeginCapture, StreamEndCapture, GraphInstantiate, GraphLaunch, GraphDestroy,
         GraphExecDestroy, GraphExecUpdate)
__KP_MAP(__KP_FUNCTION, EventCreate, EventCreateWithFlags, EventRecord, EventSynchronize,
         EventQuery, EventElapsedTime, EventDestroy, GetLastError, PeekAtLastError, ProfilerStart,
         ProfilerStop)
__KP_MAP(__KP_FUNCTION, FuncSetAttribute, FuncGetAttributes, FuncSetCacheConfig,
         OccupancyMaxActiveBlocksPerMultiprocessor,
         OccupancyMaxPotentialBlockSize, CreateTextureObject, DestroyTextureObject, CreateSurfaceObject,
         DestroySurfaceObject)
__KP_MAP(__KP_FUNCTION, LaunchHostFunc, DeviceGetPCIBusId, DeviceGetLimit, ThreadExit,
         Malloc3DArray, DeviceGetStreamPriorityRange, DeviceGetCacheConfig, GetDeviceFlags,
         DeviceSetSharedMemConfig, DeviceGetSharedMemConfig, FuncSetSharedMemConfig, ChooseDevice,
         PointerGetAttributes, GetSymbolSize, OccupancyMaxActiveBlocksPerMultiprocessorWithFlags)
__KP_MAP(__KP_FUNCTION, StreamAddCallback, StreamAttachMemAsync, StreamGetPriority, StreamGetFlags,
         EventRecordWithFlags, GraphCreate, GraphInstantiateWithFlags, GraphGetNodes, GraphUpload,
         IpcGetMemHandle, IpcOpenMemHandle, IpcCloseMemHandle)
__KP_MAP(__KP_FUNCTION, DeviceGetDefaultMemPool, MemPoolSetAttribute, MemPoolTrimTo,
         MallocFromPoolAsync, Memcpy2DFromArray, Memcpy2DToArrayAsync, MemcpyFromArray)
/* CUB and Thrust name these in code for the device, which the host's half also parses. */
#define __KP_FROM_DEVICE __KP_IS("unmodelled.a.launch.from.device.code")
__device__ void *cudaGetParameterBuffer(size_t, size_t) __KP_FROM_DEVICE;
__device__ __KP_API(Error_t) cudaLaunchDevice(void *, void *, dim3, dim3, unsigned,
                                              __KP_API(Stream_t)) __KP_FROM_DEVICE;
__host__ __device__ __KP_API(Error_t) __cudaDeviceSynchronizeDeprecationAvoidance() __KP_FROM_DEVICE;
extern "C" {
/* Thrust takes the addresses of these. */
__KP_API(Error_t) __KP_API(Malloc)(void **, size_t), __KP_API(MallocHost)(void **, size_t),
    __KP_API(Free)(void *), __KP_API(FreeHost)(void *);
const char *__KP_API(GetErrorString)(__KP_API(Error_t));
const char *__KP_API(GetErrorName)(__KP_API(Error_t));
}

/* Each takes an address, and has a form that takes the kernel or the variable itself. */
#define __KP_LAUNCH(name)                                                                       \
  extern "C" __KP_API(Error_t) __KP_API(name)(const void *, dim3, dim3, void **, size_t = 0,    \
                                              __KP_API(Stream_t) = 0);                          \
  template <class T>                                                                            \
  __KP_API(Error_t) __KP_API(name)(T *kernel, dim3 grid, dim3 block, void **arguments,          \
                                   size_t bytes = 0, __KP_API(Stream_t) stream = 0) {           \
    return __KP_API(name)((const void *)kernel, grid, block, arguments, bytes, stream);         \
  }
#define __KP_COPY(name, To, From, to, from)                                                     \
  extern "C" __KP_API(Error_t) __KP_API(name)(const void *, const void *, size_t, size_t = 0,   \
                                              int = 0, __KP_API(Stream_t) = 0);                 \
  template <class T>                                                                            \
  __KP_API(Error_t) __KP_API(name)(To a, From b, size_t bytes, size_t offset = 0, int kind = 0, \
                                   __KP_API(Stream_t) stream = 0) {                             \
    return __KP_API(name)((const void *)to, (const void *)from, bytes, offset, kind, stream);   \
  }
#define __KP_COPY_TO(name) __KP_COPY(name, const T &, const void *, __builtin_addressof(a), b)
#define __KP_COPY_FROM(name) __KP_COPY(name, void *, const T &, a, __builtin_addressof(b))
__KP_MAP(__KP_LAUNCH, LaunchKernel, LaunchCooperativeKernel)
__KP_MAP(__KP_COPY_TO, MemcpyToSymbol, MemcpyToSymbolAsync)
__KP_MAP(__KP_COPY_FROM, MemcpyFromSymbol, MemcpyFromSymbolAsync)
extern "C" __KP_API(Error_t) __KP_API(GetSymbolAddress)(void **, const void *);
template <class T> __KP_API(Error_t) __KP_API(GetSymbolAddress)(void **address, const T &variable) {
  return __KP_API(GetSymbolAddress)(address, (const void *)__builtin_addressof(variable));
}
extern "C" __KP_API(Error_t) __KP_API(LaunchKernelExC)(const __KP_API(LaunchConfig_t) *,
                                                       const void *, void **);
template <class... Params, class... Given>
__KP_API(Error_t) __KP_API(LaunchKernelEx)(const __KP_API(LaunchConfig_t) *config,
                                           void (*kernel)(Params...), Given &&...given) {
  return [&](Params... converted) {
    void *arguments[] = {(void *)__builtin_addressof(converted)..., 0};
    return __KP_API(LaunchKernelExC)(config, (const void *)kernel, arguments);
  }(static_cast<Given &&>(given)...);
}
#ifndef __KP_NATIVE
template <class T = void> __KP_API(ChannelFormatDesc) __KP_API(CreateChannelDesc)(...);
#endif

/* Clang turns `<<<...>>>` into a call of one of these. */
extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, __KP_API(Stream_t) = 0);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, __KP_API(Stream_t) = 0);

#define CUDARTAPI
#define CUDART_CB

#ifdef __HIPCC__
typedef hipDeviceProp hipDeviceProp_t;
#define hipMemcpyHtoD(to, from, bytes) hipMemcpy(to, from, bytes, hipMemcpyHostToDevice)
#define hipMemcpyDtoH(to, from, bytes) hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost)
#define hipMemcpyDtoD(to, from, bytes) hipMemcpy(to, from, bytes, hipMemcpyDeviceToDevice)
#define HIP_SYMBOL(symbol) symbol
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, blocks, threads, bytes, stream, ...) \
  kernel<<<(blocks), (threads), (bytes), (stream)>>>(__VA_ARGS__)
#endif

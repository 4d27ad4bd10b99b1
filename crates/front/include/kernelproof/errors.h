/* The errors of the host's runtime API, with CUDA's numbers. Thrust names most of them. */
#pragma once

#define __KP_ERROR(name) __KP_API(Error##name),
typedef enum __KP_API(Error) {
  __KP_API(Success),
  __KP_MAP(__KP_ERROR, InvalidValue = 1, MemoryAllocation = 2, OutOfMemory = 2,
           InitializationError = 3, CudartUnloading = 4, ProfilerDisabled = 5,
           InvalidConfiguration = 9, InvalidPitchValue = 12, InvalidSymbol = 13,
           InvalidHostPointer = 16, InvalidDevicePointer = 17, InvalidTexture = 18,
           InvalidTextureBinding = 19, InvalidChannelDescriptor = 20, InvalidMemcpyDirection = 21,
           AddressOfConstant = 22)
  __KP_MAP(__KP_ERROR, TextureFetchFailed = 23, TextureNotBound = 24, SynchronizationError = 25,
           InvalidFilterSetting = 26, InvalidNormSetting = 27, MixedDeviceExecution = 28,
           NotYetImplemented = 31, MemoryValueTooLarge = 32, InsufficientDriver = 35,
           InvalidSurface = 37, DuplicateVariableName = 43, DuplicateTextureName = 44,
           DuplicateSurfaceName = 45, DevicesUnavailable = 46, IncompatibleDriverContext = 49,
           MissingConfiguration = 52)
  __KP_MAP(__KP_ERROR, PriorLaunchFailure = 53, LaunchMaxDepthExceeded = 65,
           LaunchFileScopedTex = 66, LaunchFileScopedSurf = 67, SyncDepthExceeded = 68,
           LaunchPendingCountExceeded = 69, InvalidDeviceFunction = 98, NoDevice = 100,
           InvalidDevice = 101, StartupFailure = 127, InvalidKernelImage = 200,
           MapBufferObjectFailed = 205, UnmapBufferObjectFailed = 206, AlreadyMapped = 208,
           NoKernelImageForDevice = 209, ECCUncorrectable = 214)
  __KP_MAP(__KP_ERROR, UnsupportedLimit = 215, DeviceAlreadyInUse = 216,
           PeerAccessUnsupported = 217, SharedObjectSymbolNotFound = 302,
           SharedObjectInitFailed = 303, OperatingSystem = 304, InvalidResourceHandle = 400,
           NotReady = 600, IllegalAddress = 700, LaunchOutOfResources = 701, LaunchTimeout = 702,
           PeerAccessAlreadyEnabled = 704, PeerAccessNotEnabled = 705, SetOnActiveProcess = 708,
           Assert = 710, TooManyPeers = 711)
  __KP_MAP(__KP_ERROR, HostMemoryAlreadyRegistered = 712, HostMemoryNotRegistered = 713,
           MisalignedAddress = 716, LaunchFailure = 719, CooperativeLaunchTooLarge = 720,
           NotPermitted = 800, NotSupported = 801, GraphExecUpdateFailure = 910, Unknown = 999,
           ApiFailureBase = 10000, ProfilerNotInitialized = 6, ProfilerAlreadyStarted = 7,
           ProfilerAlreadyStopped = 8)
} __KP_API(Error_t);

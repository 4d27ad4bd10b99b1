/* PyTorch's streams, guards and checks for CUDA. With one device, and work that is done in order,
 * they need none of PyTorch's CUDA libraries. This serves our model and an installed PyTorch alike. */
#pragma once

#include <c10/core/Device.h>
#include <c10/util/Exception.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cublas_v2.h>
#include <optional>

#define C10_CUDA_API
#define C10_CUDA_CHECK(...)                                                            \
  do {                                                                                 \
    cudaError_t __kp_error = (__VA_ARGS__);                                            \
    TORCH_CHECK(__kp_error == cudaSuccess, "CUDA error: ", cudaGetErrorString(__kp_error)); \
  } while (0)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define C10_CUDA_CHECK_WARN(...) (void)(__VA_ARGS__)
#define C10_CUDA_IGNORE_ERROR C10_CUDA_CHECK_WARN
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define AT_CUDA_DRIVER_CHECK(...) TORCH_CHECK((__VA_ARGS__) == CUDA_SUCCESS)
#define TORCH_CUDABLAS_CHECK(...) TORCH_CHECK((__VA_ARGS__) == CUBLAS_STATUS_SUCCESS)

namespace c10::cuda {
struct CUDAStream {
  cudaStream_t handle = 0;
  operator cudaStream_t() const { return handle; }
  cudaStream_t stream() const { return handle; }
  long id() const { return (long)handle; }
  Device device() const { return Device(DeviceType::CUDA, 0); }
  DeviceIndex device_index() const { return 0; }
  void synchronize() const { C10_CUDA_CHECK(cudaStreamSynchronize(handle)); }
  bool query() const { return cudaStreamQuery(handle) == cudaSuccess; }
};

inline thread_local CUDAStream __kp_current_stream;
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return __kp_current_stream; }
inline void setCurrentCUDAStream(CUDAStream stream) { __kp_current_stream = stream; }
inline CUDAStream getStreamFromExternal(cudaStream_t handle, DeviceIndex) { return {handle}; }
inline CUDAStream getStreamFromPool(int = 0, DeviceIndex = -1) {
  CUDAStream made;
  C10_CUDA_CHECK(cudaStreamCreateWithFlags(&made.handle, cudaStreamNonBlocking));
  return made;
}

struct CUDAStreamGuard {
  CUDAStream outer = getCurrentCUDAStream();
  explicit CUDAStreamGuard(CUDAStream stream) { setCurrentCUDAStream(stream); }
  ~CUDAStreamGuard() { setCurrentCUDAStream(outer); }
};

struct CUDAGuard {
  template <class... Given> CUDAGuard(const Given &...) {}
  void set_device(Device) {}
  void set_index(DeviceIndex) {}
};
using OptionalCUDAGuard = CUDAGuard;

inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex) {}
inline void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }
inline void stream_synchronize(cudaStream_t stream) { CUDAStream{stream}.synchronize(); }
} // namespace c10::cuda

namespace at::cuda {
using namespace c10::cuda;

inline bool is_available() { return true; }
inline int64_t getNumGPUs() { return 1; }
inline cudaDeviceProp *getDeviceProperties(c10::DeviceIndex) {
  static cudaDeviceProp all;
  cudaGetDeviceProperties(&all, 0);
  return &all;
}
inline cudaDeviceProp *getCurrentDeviceProperties() { return getDeviceProperties(0); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }
inline cublasHandle_t getCurrentCUDABlasHandle() {
  static cublasHandle_t handle;
  if (!handle) cublasCreate(&handle);
  cublasSetStream(handle, getCurrentCUDAStream());
  return handle;
}
} // namespace at::cuda

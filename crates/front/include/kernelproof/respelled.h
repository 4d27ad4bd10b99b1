/* What the respelling of nvcc's dialect refers to. */
#pragma once

/* Room for a `T` whose constructor does not run. */
template <class T> union __kp_unconstructed {
  T value;
  __device__ __kp_unconstructed() {}
  __device__ ~__kp_unconstructed() {}
};

__host__ __device__ void __kp_child_grid() __KP_IS("unmodelled.a.launch.from.device.code");
struct __kp_launch {
  template <class... Arguments> __host__ __device__ void operator()(const Arguments &...) const {
    __kp_child_grid();
  }
};
template <class... Sizes> __KP_BOTH __kp_launch __kp_launch_from_device(const Sizes &...) {
  return {};
}

#include <cuda_runtime.h>
#define BLOCK 64

namespace detail {
template <typename T> __device__ T clamp_to(T x, T low, T high) { return x < low ? low : x > high ? high : x; }
}

struct Range {
  float low, high;
  __device__ float width() const { return high - low; }
};

__global__ void scale(float *data, int n) {
  __shared__ float tile[BLOCK];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Range range{0.f, 2.f};
  tile[threadIdx.x] = i < n ? data[i] : 0.f;
  __syncthreads();
  if (i < n) data[i] = detail::clamp_to(tile[threadIdx.x], range.low, range.high) * __popc(i) / range.width();
}

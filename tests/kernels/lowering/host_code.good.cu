// expect: pass
// flags: --local-size 64 --num-groups 2 --kernel scale::fill<__half,2>
// Host code, standard headers and a template that only its launch instantiates.
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <vector>
namespace scale {
template <class T, unsigned Step> __global__ void fill(T *out, float value) {
  __device__ __shared__ T staged[64];
  staged[threadIdx.x] = std::sqrt(value);
  out[(blockIdx.x * blockDim.x + threadIdx.x) * Step] = staged[threadIdx.x];
}
}
int main() {
  std::vector<half> host(256);
  half *device;
  if (cudaMalloc(&device, host.size() * sizeof(half)) != cudaSuccess) return printf("no memory\n");
  scale::fill<half, 2><<<2, 64>>>(device, sqrtf(2));
  return cudaMemcpy(host.data(), device, 512, cudaMemcpyDeviceToHost);
}

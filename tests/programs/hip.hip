// expect: pass
#include <hip/hip_runtime.h>
__global__ void lanes(int *x) { x[threadIdx.x] = __shfl_xor((int)threadIdx.x, 33) + warpSize; }
int main() {
  int *x, got[64];
  hipDeviceProp_t device;
  hipGetDeviceProperties(&device, 0);
  hipMalloc(&x, sizeof got);
  hipLaunchKernelGGL(lanes, 1, 64, 0, 0, x);
  hipMemcpy(got, x, sizeof got, hipMemcpyDeviceToHost);
  assert(device.warpSize == 64 && got[0] == 33 + 64);
}

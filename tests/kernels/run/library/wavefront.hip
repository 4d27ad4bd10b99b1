// expect: pass
// flags: --local-size 128 --num-groups 1
#include <hip/hip_runtime.h>
__global__ void wavefront() {
  int t = hipThreadIdx_x;
  assert(warpSize == 64 && __shfl_xor(t, 32) == (t ^ 32) && __ballot(t % 64 == 63) == 1ull << 63);
  assert((make_float2(t, 1) * 2).x == 2 * t);
}
void launch() { hipLaunchKernelGGL(wavefront, dim3(1), dim3(128), 0, 0); }

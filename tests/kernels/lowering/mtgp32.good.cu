// expect: pass
// flags: --local-size 256 --num-groups 2
// One MTGP32 state serves a block of at most 256 threads.
#include <curand_kernel.h>
__global__ void mtgp32(curandStateMtgp32 *states, float *out) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = curand_uniform(states + blockIdx.x);
}

// verify assert.hip --local-size 64 --num-groups 1 --arch gfx1100
#include <hip/hip_runtime.h>
__global__ void one_wave() { assert(threadIdx.x < warpSize); }

// expect: pass
// flags: --local-size 64 --num-groups 1
// A function that makes a number of numbers is taken to do no more, and the result lists that.
extern __device__ float blend(float a, float b);
__global__ void mix(float *x) { x[threadIdx.x] = blend(x[threadIdx.x], 0.5f); }

// expect: unknown (too-large)
// flags: --local-size 2 --num-groups 1 --buffer out=8
__device__ unsigned deeper(unsigned n) { return deeper(n + 1) + 1; }
__global__ void endless_recursion(unsigned *out) { out[threadIdx.x] = deeper(0); }

// expect: race
// flags: --local-size 64 --num-groups 1
// Only cuda.h defines CUDA_VERSION, and nvcc does not include it unasked.
__global__ void mark(int *x) {
#if CUDA_VERSION >= 11000
  x[threadIdx.x] = 1;
#else
  x[0] = threadIdx.x;
#endif
}

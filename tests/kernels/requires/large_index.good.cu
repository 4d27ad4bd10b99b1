// expect: pass
// flags: --large --local-size 256 --num-groups *
// With --large, nothing keeps the index of a thread within an `int`.
__global__ void fill(char *x, long n) {
  long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = 1;
}

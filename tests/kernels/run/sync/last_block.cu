// expect: pass
// flags: --local-size 32 --num-groups 9 --buffer parts=1152 --buffer done=4
// The block that finishes last adds up what all have stored, and resets the counter.
__global__ void last_block(volatile int *parts, unsigned *done) {
  __shared__ bool is_last;
  parts[blockIdx.x * 32 + threadIdx.x] = 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0)
    is_last = atomicInc(done, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  if (is_last && threadIdx.x == 1) {
    int sum = 0;
    for (int i = 0; i < 288; i++)
      sum += parts[i];
    printf("%d\n", sum);
    *done = 0;
  }
}

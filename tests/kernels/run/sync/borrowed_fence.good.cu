// expect: pass
// flags: --local-size 2 --num-groups 2 --buffer data=8 --buffer flag=4 --strict
// A fence after the barrier covers what the whole block wrote.
__global__ void borrowed_fence(int *data, int *flag) {
  if (blockIdx.x == 0) {
    if (threadIdx.x == 1) data[0] = 7;
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicExch(flag, 1);
    }
  } else if (threadIdx.x == 0) {
    while (atomicAdd(flag, 0) == 0) {}
    __threadfence();
    data[1] = data[0];
  }
}

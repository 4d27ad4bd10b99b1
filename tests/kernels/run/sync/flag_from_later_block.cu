// expect: pass
// flags: --local-size 4 --num-groups 5 --buffer flag=4 --buffer data=4
// The first block waits for the last.
__global__ void flag_from_later_block(int *flag, int *data) {
  if (blockIdx.x == 4 && threadIdx.x == 3) {
    *data = 42;
    __threadfence();
    atomicExch(flag, 1);
  } else if (blockIdx.x == 0) {
    if (threadIdx.x == 0) {
      while (atomicAdd(flag, 0) == 0) {}
      __threadfence();
    }
    __syncthreads();
    assert(*data == 42);
  }
}

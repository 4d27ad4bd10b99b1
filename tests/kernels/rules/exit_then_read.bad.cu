// expect: assert
// flags: --local-size 64 --num-groups 1
// A thread that exits has arrived at the barrier, so its write is seen after it.
__global__ void exit_then_read(int *flag, int *other) {
  __requires(flag[0] == 0);
  if (threadIdx.x > 0) {
    __syncthreads();
    assert(flag[0] == 0);
  } else {
    flag[0] = 1;
  }
}

// expect: race
// flags: --local-size 1 --num-groups 2 --buffer flag=4 --buffer data=4
__global__ void flag_with_block_fence(int *flag, int *data) {
  if (blockIdx.x == 0) {
    *data = 42;
    __threadfence_block();
    atomicExch(flag, 1);
  } else {
    while (atomicAdd(flag, 0) == 0) {}
    __threadfence();
    assert(*data == 42);
  }
}

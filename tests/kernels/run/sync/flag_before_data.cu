// expect: race
// flags: --local-size 1 --num-groups 2 --buffer flag=4 --buffer data=4
// The fence comes before the store that it should follow.
__global__ void flag_before_data(int *flag, int *data) {
  if (blockIdx.x == 0) {
    __threadfence();
    *data = 42;
    atomicExch(flag, 1);
  } else {
    while (atomicAdd(flag, 0) == 0) {}
    __threadfence();
    assert(*data == 42);
  }
}

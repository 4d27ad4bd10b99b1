// expect: race
// flags: --local-size 1 --num-groups 2 --buffer count=8 --buffer flag=4
// The flag publishes what precedes the fence, and the addition follows it.
__global__ void atomic_after_flag(int *count, int *flag) {
  if (blockIdx.x == 0) {
    __threadfence();
    atomicExch(flag, 1);
    atomicAdd(count, 1);
  } else {
    while (atomicAdd(flag, 0) == 0) {}
    __threadfence();
    count[1] = count[0];
  }
}

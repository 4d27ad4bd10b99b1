// expect: race
// flags: --local-size 1 --num-groups 3 --buffer data=8 --buffer flag=4
// In C++20, even the releasing thread's own store ends the release sequence.
__global__ void own_store(int *data, int *flag) {
  if (blockIdx.x == 0) {
    data[0] = 7;
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    __atomic_store_n(flag, 2, __ATOMIC_RELAXED);
  } else if (blockIdx.x == 1) {
    while (__atomic_load_n(flag, __ATOMIC_RELAXED) != 2) {}
    if (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 2) data[1] = data[0];
  }
}

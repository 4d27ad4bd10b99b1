// expect: pass
// flags: --local-size 1 --num-groups 2 --buffer data=8 --buffer flag=4 --strict
// A compare-and-swap that fails reads with its second memory order.
__global__ void failed_swap(int *data, int *flag) {
  if (blockIdx.x == 0) {
    data[0] = 7;
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  } else {
    int expected = 0;
    while (__atomic_compare_exchange_n(flag, &expected, 0, false, __ATOMIC_ACQUIRE,
                                       __ATOMIC_ACQUIRE)) {}
    data[1] = data[0];
  }
}

// expect: race
// flags: --local-size 1 --num-groups 2 --buffer data=8 --buffer flag=4 --strict
// A compare-and-swap that fails reads with its second memory order.
kernel void failed_swap(global int *data, global atomic_int *flag) {
  if (get_group_id(0) == 0) {
    data[0] = 7;
    atomic_store_explicit(flag, 1, memory_order_release);
  } else {
    int expected = 0;
    while (atomic_compare_exchange_strong_explicit(flag, &expected, 0, memory_order_acquire,
                                                   memory_order_relaxed)) {}
    data[1] = data[0];
  }
}

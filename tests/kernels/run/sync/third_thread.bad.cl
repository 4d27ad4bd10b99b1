// expect: race
// flags: --local-size 1 --num-groups 3 --buffer data=8 --buffer flag=4
// Another thread's store ends the release sequence.
kernel void third_thread(global int *data, global atomic_int *flag) {
  int g = get_group_id(0);
  if (g == 0) {
    data[0] = 7;
    atomic_store_explicit(flag, 1, memory_order_release);
  } else if (g == 1) {
    while (atomic_load_explicit(flag, memory_order_relaxed) != 1) {}
    atomic_store_explicit(flag, 2, memory_order_relaxed);
  } else {
    while (atomic_load_explicit(flag, memory_order_relaxed) != 2) {}
    if (atomic_load_explicit(flag, memory_order_acquire) == 2) data[1] = data[0];
  }
}

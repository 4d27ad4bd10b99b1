// expect: pass
// flags: --local-size 1 --num-groups 3 --buffer data=8 --buffer flag=4
// In OpenCL, the releasing thread's own store continues the release sequence.
kernel void own_store(global int *data, global atomic_int *flag) {
  if (get_group_id(0) == 0) {
    data[0] = 7;
    atomic_store_explicit(flag, 1, memory_order_release);
    atomic_store_explicit(flag, 2, memory_order_relaxed);
  } else if (get_group_id(0) == 1) {
    while (atomic_load_explicit(flag, memory_order_relaxed) != 2) {}
    if (atomic_load_explicit(flag, memory_order_acquire) == 2) data[1] = data[0];
  }
}

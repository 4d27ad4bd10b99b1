// expect: race
// flags: --local-size 2 --num-groups 1 --buffer flag=4 --buffer data=4 --clang-opt=-cl-std=CL2.0
kernel void release_relaxed(global atomic_int *flag, global int *data) {
  if (get_local_id(0) == 0) {
    while (atomic_load_explicit(flag, memory_order_relaxed) == 0) {}
    __assert(*data == 7);
  } else {
    *data = 7;
    atomic_store_explicit(flag, 1, memory_order_release);
  }
}

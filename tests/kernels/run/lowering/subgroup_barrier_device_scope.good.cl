// expect: pass
// flags: --local-size 2 --num-groups 2 --clang-opt=-cl-std=CL2.0 --buffer flag=4 --buffer data=8 --buffer out=8
kernel void hand_over(global atomic_int *flag, global int *data, global int *out) {
  local int ready;
  size_t i = get_local_id(0);
  if (get_group_id(0) == 0) {
    data[i] = 7;
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
    if (i == 0) atomic_store_explicit(flag, 1, memory_order_relaxed, memory_scope_device);
  } else {
    if (i == 0) ready = atomic_load_explicit(flag, memory_order_relaxed, memory_scope_device);
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE, memory_scope_device);
    if (ready) out[i] = data[i];
  }
}

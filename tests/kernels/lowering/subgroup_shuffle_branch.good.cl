// expect: pass
// flags: --local-size 32 --num-groups 1
// These concern the active work-items, so the others need not come.
kernel void some(global uint *x) {
  uint i = get_local_id(0);
  if (i < 16) {
    uint v = sub_group_shuffle(x[i], 3) + sub_group_shuffle_xor(x[i], 1);
    x[i] = sub_group_non_uniform_reduce_add(v) + sub_group_broadcast_first(v);
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
}

// expect: divergence
// flags: --local-size 32 --num-groups 1
kernel void some(global uint *x) {
  uint i = get_local_id(0);
  if (i < 16) x[i] = sub_group_reduce_add(x[i]);
  barrier(CLK_GLOBAL_MEM_FENCE);
}

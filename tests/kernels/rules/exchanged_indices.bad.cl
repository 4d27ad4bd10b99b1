// expect: race
// flags: --local-size 16 --num-groups 2
// Indices that pass through local memory are followed by executing the launch.
kernel void exchanged_indices(global int *out) {
  local int at[16];
  int t = get_local_id(0);
  at[t] = t * 6 % 16;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[16 * get_group_id(0) + at[15 - t]] = t;
}

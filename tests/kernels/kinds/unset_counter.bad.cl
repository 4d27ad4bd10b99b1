// expect: uninitialized
// flags: --local-size 64 --num-groups 2
kernel void count(global int *out, local int *bins) {
  int t = get_local_id(0);
  if (t < 7) atomic_xchg(&bins[t], 0);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_inc(&bins[t % 8]);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (t < 8) out[get_group_id(0) * 8 + t] = bins[t];
}

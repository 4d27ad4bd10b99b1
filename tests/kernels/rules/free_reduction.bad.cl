// expect: race
// flags: --local-size '*' --num-groups '*'
// A halving stride is enumerated even when the group size is free.
kernel void free_reduction(local int *part) {
  uint t = get_local_id(0);
  for (uint s = get_local_size(0) / 2; s > 0; s /= 2) {
    if (t <= s)
      part[t] += part[t + s];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

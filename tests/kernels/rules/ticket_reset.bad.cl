// expect: race
// flags: --local-size 8 --num-groups 1
// A counter that is reset hands out an index again.
kernel void ticket_reset(global int *out) {
  local uint next;
  for (int round = 0; round < 2; round++) {
    if (get_local_id(0) == 0)
      next = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) >= round)
      out[atomic_inc(&next)] = round;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

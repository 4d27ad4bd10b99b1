// expect: race
// flags: --local-size 2 --num-groups 1 --buffer data=8
// The plain store ends the release sequence, and the barrier leaves global memory unordered.
kernel void flag_reset(global int *data) {
  local atomic_int flag;
  if (get_local_id(0) == 0) {
    data[0] = 7;
    atomic_store(&flag, 1);
    atomic_init(&flag, 2);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 1 && atomic_load(&flag) == 2) data[1] = data[0];
}

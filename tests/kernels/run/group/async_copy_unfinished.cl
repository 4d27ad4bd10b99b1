// expect: race
// flags: --local-size 4 --num-groups 1 --buffer in=16 --buffer out=16
// A barrier does not end a copy.
kernel void async_copy_unfinished(global const int *in, global int *out) {
  local int tile[4];
  event_t event = async_work_group_copy(tile, in, 4, 0);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_local_id(0)] = tile[get_local_id(0)];
  wait_group_events(1, &event);
}
